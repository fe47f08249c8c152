"""The fuzz targets hold on their seeds, and on what fuzzing has found."""

import json

import pytest

from counterfoil import CannotCheck, Trust
from fuzz import targets
from tests.core.test_trust import JWK
from tests.support import trust_dict


@pytest.mark.parametrize("name", ["evidence", "settings"])
def test_the_seeds(name):
    seeds = list(targets.seeds(name))
    assert len(seeds) > 20
    for seed in seeds:
        getattr(targets, name)(seed)


def test_a_jwk_whose_validity_ends_before_it_starts():
    key = json.dumps({**JWK, "valid_from": "2026-02-01T00:00:00Z", "valid_until": "2026-01-01T00:00:00Z"})
    with pytest.raises(CannotCheck, match="must be earlier"):
        Trust.from_dict(trust_dict(shop={"key": key}))
