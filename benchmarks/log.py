"""What the log costs at ten thousand entries, and at a million.

    python -m benchmarks.log [--entries N] [--store postgresql://...  --small-store postgresql://...]

Only the receipts whose appending is timed are really signed and checked. The bulk of each log is
written straight into its store, with real ids, hashes and sizes but one borrowed signature, since
signing and checking a million would take minutes. The two logs take turns, so that both see the same noise.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.support import KEYS, ORIGIN, SHOP, TRUST, floor, seconds
from counterfoil import Effect, Log
from counterfoil.attest.log import intake
from counterfoil.schema.encoding import digest

SMALL, BATCH, ROUNDS = 10_000, 20_000, 2
NUMBERS = itertools.count()


def receipt(run_id=None, task_id=None):
    number = next(NUMBERS)
    return SHOP.confirm(
        run_id=run_id or f"timed-{number // 10}",
        task_id=task_id or f"refund-{number}",
        target=f"shop://refunds/{number}",
        key=f"refund-{number}",
        effect=Effect("refund", {"order": f"A-{number}", "amount": "12.50"}),
    )


def filled(store, size, memory):
    """A log of `size` entries in runs of ten, and the ids of some of them."""
    log = Log.create(store, origin=ORIGIN, key=KEYS["log"], trust=TRUST, memory=memory)
    model = receipt("run-%(run)d", "task-%(task)d")
    body, entry, ids = model.body, model.to_json(), []
    for start in range(0, size, 50_000):
        values = [{b"task": n, b"run": n // 10} for n in range(start, min(size, start + 50_000))]
        batch = [intake.Admitted(digest(body % value), entry % value) for value in values]
        log._store(batch, intake.Appended())
        ids += [admitted.id for admitted in batch[::50]]
    return log, ids


def drain(lines):
    for _ in lines:
        pass


def export_peak(store):
    """The peak memory in MB of a new process that exports the whole log. It needs Linux."""
    code = (
        "import counterfoil, sys; assert sum(1 for _ in counterfoil.Log(sys.argv[1]).export()) > 1;"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    return int(subprocess.check_output([sys.executable, "-c", code, store])) / 1024


def wall_and_cpu(work):
    started = time.process_time()
    return seconds(work), time.process_time() - started


def total(pairs, which):
    return sum(pair[which] for pair in pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--store", help="an empty STORE for the large log; by default a temporary SQLite file")
    parser.add_argument("--small-store", help="the same for the small log")
    options = parser.parse_args()
    sizes, random = (SMALL, options.entries), Random(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        stores = options.small_store or folder / "small.db", options.store or folder / "large.db"
        logs, ids = zip(*map(filled, stores, sizes, (folder / "small", folder / "large")), strict=True)

        def row(label, values):
            print(f"{label:<52}{values[0]:>10,.2f}{values[1]:>12,.2f}{values[1] / values[0]:>8.2f}", flush=True)

        def median_ms(measure, times):
            turns = [[measure(which) for which in (0, 1)] for _ in range(times)]
            return [1000 * statistics.median(column) for column in zip(*turns, strict=True)]

        def checkpoint(which):
            logs[which].append([receipt() for _ in range(10)])
            return seconds(logs[which].checkpoint)

        def run_export(which):
            return seconds(lambda: drain(logs[which].export(f"run-{random.randrange(sizes[which] // 10)}")))

        def per_entry(work):
            return [1e6 * seconds(partial(work, log)) / log.size for log in logs]

        print(f"{'Entries in the log':<52}{sizes[0]:>10,}{sizes[1]:>12,}{'ratio':>8}")
        row("First checkpoint, us for each new entry", per_entry(Log.checkpoint))
        row("Checkpoint after 10 new entries, ms", median_ms(checkpoint, 40))
        row("Whole export, peak MB of the process", list(map(export_peak, stores)))
        row(
            "Proof file, ms",
            median_ms(lambda which: seconds(partial(logs[which].prove, random.choice(ids[which]))), 300),
        )
        row("One durable append, ms", median_ms(lambda which: seconds(partial(logs[which].append, receipt())), 100))
        row("First run export, us for each entry in the log", per_entry(lambda log: drain(log.export("run-0"))))
        row("Later run export, ms", median_ms(run_export, 5))

        bare, taken = [], ([], [])
        for _ in range(ROUNDS):
            receipts = [receipt() for _ in range(BATCH)]
            tokens = [one.token for one in receipts]
            bare.append(wall_and_cpu(floor(receipts)))
            for log, times in zip(logs, taken, strict=True):
                times.append(wall_and_cpu(partial(log.append, tokens)))
        thousands = [ROUNDS * BATCH / total(times, 0) / 1000 for times in taken]
        row(f"Appends in batches of {BATCH:,}, thousands a second", thousands)
        row("  as a share of the bare signature-check rate", [total(bare, 0) / total(times, 0) for times in taken])
        row("  the same, by this process's CPU time", [total(bare, 1) / total(times, 1) for times in taken])
        for log in logs:
            log.close()


if __name__ == "__main__":
    main()
