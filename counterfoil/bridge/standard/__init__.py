"""Standard envelopes, payment proofs and inclusion proofs."""

MODULES = ("dsse", "scitt", "cose", "x402", "l402", "erc8004", "merkletools")
