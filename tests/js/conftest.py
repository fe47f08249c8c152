import os
from pathlib import Path

import pytest


@pytest.fixture
def root() -> Path:
    """The repository, once Node, the type checker and Chromium are known to be there."""
    if not os.environ.get("COUNTERFOIL_JS"):
        pytest.skip("COUNTERFOIL_JS is not set: see .ci/setup/js.sh")
    return Path(__file__).resolve().parents[2]
