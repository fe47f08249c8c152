"""The cases of vectors/. Each expectation is worked out from docs/profile.md, never recorded from a verifier."""

from tools.cases import (
    bundles,
    bytes_and_forms,
    checkpoints,
    contracts,
    members,
    results,
    signatures,
    stories,
    trust,
    verdicts,
)
from tools.kit.keys import cast
from tools.kit.logs import log_entry, trusting

# For each level: the trust file that its cases share, and the modules whose `cases()` it holds.
LEVELS = {
    "core": (cast(), [members, bytes_and_forms, signatures, trust, verdicts, results, stories]),
    "log": (trusting(log_entry()), [bundles, checkpoints]),
    "contract": (cast(), [contracts]),
}
