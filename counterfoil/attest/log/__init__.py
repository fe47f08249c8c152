"""A Merkle log of receipts (rules L1 to L7), so that none can be dropped unseen."""

from counterfoil.attest.log.intake import Appended, Refusal, Refused
from counterfoil.attest.log.log import Log

__all__ = ["Appended", "Log", "Refusal", "Refused"]
