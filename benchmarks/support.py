"""What the benchmarks share: a realistic workload, the libsodium floor, and fair timing."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from nacl.bindings import crypto_sign_open

from counterfoil import Effect, Issuer, Key, Receipt, Trust
from counterfoil.schema.encoding import b64u_decode

KEYS = {"agent": Key(b"a" * 32), "shop": Key(b"s" * 32), "log": Key(b"l" * 32)}
ORIGIN = "example.com/benchmark"
TRUST_FILE = {
    "issuer": [
        {"name": "agent", "key": KEYS["agent"].did},
        {"name": "shop", "key": KEYS["shop"].did, "sources": ["target_system"], "targets": ["shop://"]},
    ],
    "log": [{"origin": ORIGIN, "key": KEYS["log"].did}],
}
TRUST = Trust.from_dict(TRUST_FILE)
AGENT, SHOP = Issuer("agent", KEYS["agent"]), Issuer("shop", KEYS["shop"], source="target_system")


def workload(count: int, start: int = 0) -> Iterator[Receipt]:
    """Tasks of three receipts each (an attempt, the shop's confirmation and a claim), ten tasks to a run."""
    for number in range(start // 3, (start + count) // 3):
        order = f"A-{number}"
        where = {"run_id": f"run-{number // 10}", "task_id": f"refund-{order}"}
        effect = Effect("refund", {"order": order, "amount": "12.50"})
        attempt = AGENT.attempt(**where, key=f"refund-{order}", effect=effect)
        yield attempt
        yield SHOP.confirm(attempt, target=f"shop://refunds/{number}", effect=effect)
        yield AGENT.claim(**where, claim=f"Refunded 12.50 EUR on order {order}")


def floor(receipts: list[Receipt]) -> Callable[[], None]:
    """One bare libsodium check of each receipt's signature, with the bytes made ready beforehand."""
    prepared = []
    for receipt in receipts:
        message, _, signature = receipt.token.rpartition(".")
        prepared.append((b64u_decode(signature) + message.encode(), KEYS[receipt.issuer].public_key.raw))

    def check() -> None:
        for signed, key in prepared:
            crypto_sign_open(signed, key)

    return check


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def ratio(baseline: Callable[[], object], work: Callable[[], object], rounds: int) -> tuple[float, float, float]:
    """Time the two in turn, so that both meet the same noise. Returns the median ratio of rates, and both times."""
    pairs = [(seconds(baseline), seconds(work)) for _ in range(rounds)]
    median = statistics.median
    return median(a / b for a, b in pairs), median(a for a, _ in pairs), median(b for _, b in pairs)


def write_trust(folder: Path) -> Path:
    (folder / "trust.json").write_text(json.dumps(TRUST_FILE))
    return folder / "trust.json"


def row(name: str, figure: str, detail: str = "") -> None:
    print(f"{name:<58} {figure:>8}  {detail}", flush=True)
