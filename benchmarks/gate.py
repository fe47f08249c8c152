"""What a gated call and a resume cost, as other runs fill the ledger.

    python benchmarks/gate.py [--store STORE] [--calls N] [--others N]...

A call is one effect at a target in this process that signs a receipt. A resume opens a new Gate on
a run of ten confirmed effects, checks every entry and builds the context. Times are medians. The
other runs are copies of one real run's rows. STORE must hold no ledger yet, and is left full.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from counterfoil import Effect, Gate, Issuer, Key, Trust
from counterfoil.attest.database import Database
from counterfoil.gate.store import LAYOUT

AGENT, SHOP = Issuer("agent", Key.generate()), Issuer("shop", Key.generate(), source="target_system")
TRUST = Trust.from_dict(
    {
        "issuer": [
            {"name": "agent", "key": AGENT.key.did},
            {"name": "shop", "key": SHOP.key.did, "sources": [SHOP.source]},
        ]
    }
)


def open_gate(store, run_id, **options):
    return Gate(store, run_id=run_id, trust=TRUST, issuer=AGENT, **options)


def call(gate, number):
    effect = Effect("refund", {"order": number})
    gate.run(task_id="t", effect=effect, do=lambda a: SHOP.confirm(a, target=f"shop://{number}", effect=effect))


def resume(store):
    with open_gate(store, "resumed") as gate:
        assert len(gate.context().confirmed) == 10


def median_ms(work, times):
    seconds = []
    for number in range(times):
        start = time.perf_counter()
        work(number)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds) * 1000


def fill(database, start, stop):
    with database.write() as tx:
        rows = tx.rows("SELECT seq, key_digest, record, attached FROM gate_entries WHERE run_id = 'model'")
        copies = (
            (f"other-{n}", seq, key and f"{key}-{n}", record, attached)
            for n in range(start, stop)
            for seq, key, record, attached in rows
        )
        tx.execute_many("INSERT INTO gate_entries VALUES (?, ?, ?, ?, ?)", copies)


def measure(store, calls, others):
    with Database(store, LAYOUT, create=True) as database:
        with database.read() as tx:
            if tx.value("SELECT count(*) FROM gate_entries"):
                sys.exit(f"{database.name} already holds runs; give an empty store")
        for run_id, effects in (("model", 1), ("resumed", 10)):
            with open_gate(store, run_id) as gate:
                for number in range(effects):
                    call(gate, number)
        print(f"{'other runs':>10}{'call, ms':>10}{'commits':>9}{'repeat, ms':>12}{'resume, ms':>12}")
        for before, size in zip([0, *others], others, strict=False):
            fill(database, before, size)
            commits = []  # each entry is one commit
            with open_gate(store, f"timed-{size}", on_entry=commits.append) as gate:
                commits.clear()
                first = median_ms(lambda number, gate=gate: call(gate, number), calls)
                again = median_ms(lambda number, gate=gate: call(gate, number), calls)
            resumed = median_ms(lambda _: resume(store), max(calls // 5, 1))
            print(f"{size:>10,}{first:>10.2f}{len(commits) / calls:>9.1f}{again:>12.2f}{resumed:>12.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--store", help="an SQLite file or a postgresql:// URL; by default, a temporary file")
    parser.add_argument("--calls", type=int, default=300)
    parser.add_argument("--others", type=int, action="append", help="by default 0, 1,000 and 100,000")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(
            options.store or Path(folder, "gate.db"), options.calls, sorted(set(options.others or [0, 1_000, 100_000]))
        )


if __name__ == "__main__":
    main()
