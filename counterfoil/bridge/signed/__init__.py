"""Signed receipts of other agent tools."""

MODULES = (
    "agent_receipts",
    "acta",
    "aerf",
    "sahu",
    "aps",
    "aer1",
    "agt_mcp",
    "security_harness",
    "receipt_claim",
)
