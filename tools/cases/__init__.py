"""The cases of vectors/. Each expectation is worked out from docs/profile.md, never recorded from a verifier."""

from tools.cases import (
    anchoring,
    bridges,
    bundles,
    canonical,
    checkpoints,
    closing,
    contracts,
    excerpts,
    forms,
    inputs,
    joining,
    matching,
    members,
    results,
    signatures,
    standing,
    stories,
    trust,
    verdicts,
)
from tools.kit.keys import cast
from tools.kit.logs import log_entry, trusting

# For each level: the trust file that its cases share, and the modules whose `cases()` it holds.
LEVELS = {
    "core": (cast(), [members, canonical, forms, signatures, trust, standing, verdicts, inputs, results, stories]),
    "log": (trusting(log_entry()), [bundles, excerpts, checkpoints, anchoring]),
    "contract": (cast(), [contracts, matching, closing]),
    "bridge": (cast(), [bridges, joining]),
}
