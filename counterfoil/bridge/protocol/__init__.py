"""Transcripts of protocols and agent frameworks, which may carry our tokens."""

MODULES = ("mcp", "a2a", "autogen", "otel")
