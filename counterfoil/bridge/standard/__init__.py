"""Standard envelopes, payment proofs and inclusion proofs."""

MODULES: tuple[str, ...] = ()
