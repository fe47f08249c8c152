"""The published cases, and their arguments taken apart for the doors that have no command line."""

from collections import defaultdict
from pathlib import Path

import pytest

from counterfoil.conformance.manifest import load_cases
from tools.make_vectors import VECTORS

CASES = load_cases(VECTORS)
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)

_SWITCHES = ("--accept-unsigned", "--partial")


def split_args(args):
    """The paths, and each flag's values by its name in Python: {"pass_at": ["0.7"], "partial": ["true"]}."""
    paths, flags, words = [], defaultdict(list), iter(args)
    for word in words:
        if word.startswith("--"):
            flags[word[2:].replace("-", "_")].append("true" if word in _SWITCHES else next(words))
        else:
            paths.append(Path(word))
    return paths, dict(flags)
