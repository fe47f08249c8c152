"""Get receipts from systems that never sign, by reading the effect back."""

from counterfoil.attest.observe.file import file
from counterfoil.attest.observe.function import function
from counterfoil.attest.observe.git import git
from counterfoil.attest.observe.http import http
from counterfoil.attest.observe.observer import Observer
from counterfoil.attest.observe.sql import sql
from counterfoil.attest.observe.webhook import Webhook

__all__ = ["Observer", "Webhook", "file", "function", "git", "http", "sql"]
