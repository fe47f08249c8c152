import pytest

from tests.log.support import create
from tests.stores import store  # noqa: F401


@pytest.fixture
def log(store):  # noqa: F811
    with create(store) as opened:
        yield opened


@pytest.fixture
def small_blocks(monkeypatch):
    """Blocks of four entries, so that a small log has several."""
    monkeypatch.setattr("counterfoil.attest.log.runs.BLOCK_LEVEL", 2)
