"""pytest: the fixture `counterfoil` fails a test whose agent claimed completion without a receipt.

Every pytest run loads this module once Counterfoil is installed, so it imports nothing else of
ours until a test asks for the fixture.
"""

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from counterfoil.adapters.claims import Claims

_CLAIMS = pytest.StashKey["Claims"]()


@pytest.fixture
def counterfoil(request: pytest.FixtureRequest) -> "Claims":
    """Fails the test unless every task that its agent claimed is confirmed by a receipt."""
    from counterfoil.adapters.claims import Claims

    claims = request.node.stash[_CLAIMS] = Claims()
    return claims


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    # Not in the fixture's teardown, where the test would be reported as passed, with an error beside it.
    yield
    if (claims := item.stash.get(_CLAIMS, None)) is not None:
        from counterfoil.adapters.claims import judge

        properties, complaint = judge(claims)
        item.user_properties += properties
        if complaint:
            pytest.fail(complaint, pytrace=False)
