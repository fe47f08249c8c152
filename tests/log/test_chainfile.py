import json
import time

import pytest

from counterfoil import Receipt
from tests.support import at, cli, key_of, say, states, verify

FLAGS = ["--source", "target_system", "--run", "run-1", "--task", "refund", "--target", "shop://refunds/1"]


@pytest.fixture
def attest(tmp_path):
    key_of("shop").save(tmp_path / "shop.key")

    def attest(*args, **options):
        result = cli("attest", "--key", tmp_path / "shop.key", "--chain", tmp_path / "chain.jsonl", *args, **options)
        return Receipt.from_json(result.stdout).to_dict()["timestamp"]

    return attest


@pytest.mark.parametrize("by_flags", [True, False])
def test_a_failure_stays_the_last_word_when_the_clock_steps_back(attest, by_flags, tmp_path, monkeypatch):
    attest(*FLAGS, "--state", "confirmed")
    with monkeypatch.context() as patch:
        an_hour_ago = time.time_ns() - 3600 * 10**9
        patch.setattr(time, "time_ns", lambda: an_hour_ago)
        body = {n: value for n, value in say("shop", "fail").to_dict().items() if n not in ("signature", "timestamp")}
        attest(*FLAGS, "--state", "failed") if by_flags else attest("-", stdin=json.dumps(body))
    assert states(verify([tmp_path / "chain.jsonl"], at=None)) == {"refund": "failed"}


def test_a_time_that_was_given_is_kept(attest):
    attest(*FLAGS, "--state", "confirmed")
    body = {name: value for name, value in say("shop", "fail", 2).to_dict().items() if name != "signature"}
    assert attest(*FLAGS, "--state", "failed", "--at", at(1)) == at(1)
    assert attest("-", stdin=json.dumps(body)) == at(2)
