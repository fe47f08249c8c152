"""What `counterfoil.Log.append` returns and raises."""

from counterfoil.attest.log.intake import Appended, Refusal, Refused

__all__ = ["Appended", "Refusal", "Refused"]
