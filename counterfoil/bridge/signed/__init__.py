"""Signed receipts of other agent tools."""

MODULES: tuple[str, ...] = ()
