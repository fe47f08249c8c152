"""Transcripts of protocols and agent frameworks, which may carry our tokens."""

MODULES: tuple[str, ...] = ()
