"""Requests a second under wrk: verifying one receipt, against an empty FastAPI route in the same run.

Each server is one process under uvicorn, with the same uvicorn settings. Both get the same POSTs, which
cycle through 1,000 different receipts, on 200 connections. Rounds alternate, and the medians are shown. The server's
processor time is shown too, since other work on the machine disturbs it less. Needs Linux and wrk.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from counterfoil import Effect, Issuer, Key

CONNECTIONS, ROUNDS, SECONDS, RECEIPTS = 200, 7, 4, 1000

EMPTY_SERVER = """
import fastapi, uvicorn
from counterfoil.service.server import listen

app = fastapi.FastAPI()

@app.post("/v1/verify")
async def empty():
    return {}

listener = listen("127.0.0.1", 0)
print(f"Serving on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
quick = {"access_log": False, "proxy_headers": False, "server_header": False, "log_level": "warning"}
uvicorn.Server(uvicorn.Config(app, loop="asyncio", **quick)).run([listener])
"""
SCRIPT = """
local requests, turn = {}, 0
function init(args)
  for line in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", "/v1/verify", {["Content-Type"] = "application/json"}, line)
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
"""


class Round(NamedTuple):
    requests: int
    rate: float
    cpu_microseconds: float
    errors: int
    resident_mib: float


def write_inputs(folder: Path) -> None:
    key = Key.generate()
    shop = Issuer("shop", key, source="target_system")
    trust = {"issuer": [{"name": "shop", "key": key.did, "sources": ["target_system"]}]}
    (folder / "trust.json").write_text(json.dumps(trust))
    (folder / "load.lua").write_text(SCRIPT)
    with (folder / "receipts.jsonl").open("wb") as file:
        for n in range(RECEIPTS):
            effect = Effect("refund", {"order": f"A-{n}", "amount": "12.50"})
            receipt = shop.confirm(run_id="run-7", task_id=f"refund-{n}", target=f"shop://refunds/{n}", effect=effect)
            file.write(receipt.to_json() + b"\n")


@contextmanager
def serving(*arguments: str) -> Iterator[tuple[int, str]]:
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.pid, process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def usage(pid: int) -> tuple[float, float]:
    """Seconds of processor time so far, and resident MiB now."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def load(pid: int, url: str, folder: Path) -> Round:
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "-s", "load.lua", url, "--", "receipts.jsonl"]
    before = usage(pid)[0]
    text = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    after, resident = usage(pid)
    requests = int(re.findall(r"(\d+) requests in", text)[0])
    failures = " ".join(re.findall(r"(?:Socket errors|Non-2xx or 3xx responses):(.*)", text))
    errors = sum(map(int, re.findall(r"\d+", failures)))
    rate = float(re.findall(r"Requests/sec:\s*([\d.]+)", text)[0])
    return Round(requests, rate, (after - before) / max(requests, 1) * 1e6, errors, resident)


def main() -> None:
    if not shutil.which("wrk"):
        sys.exit("this benchmark needs wrk")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder)
        serve = ("-m", "counterfoil", "serve", "--trust", str(folder / "trust.json"), "--port", "0")
        with serving("-c", EMPTY_SERVER) as baseline, serving(*serve) as ours:
            pairs = [(load(*baseline, folder), load(*ours, folder)) for _ in range(ROUNDS + 1)][1:]  # one to warm up

    print(f"{'route':<20}{'requests/s':>11}{'CPU us each':>13}{'requests':>10}{'errors':>8}  MiB, first and last round")
    for label, rounds in zip(("empty FastAPI route", "verify one receipt"), zip(*pairs, strict=True), strict=True):
        print(
            f"{label:<20}{median(r.rate for r in rounds):>11,.0f}{median(r.cpu_microseconds for r in rounds):>13.0f}"
            f"{sum(r.requests for r in rounds):>10,}{sum(r.errors for r in rounds):>8}"
            f"  {rounds[0].resident_mib:.1f}, {rounds[-1].resident_mib:.1f}"
        )
    by_rate = median(verify.rate / empty.rate for empty, verify in pairs)
    by_cpu = median(empty.cpu_microseconds / verify.cpu_microseconds for empty, verify in pairs)
    print(f"ratio: {by_rate:.2f} by request rate, {by_cpu:.2f} by processor time")
    if any(each.errors for pair in pairs for each in pair):
        sys.exit("some requests failed")


if __name__ == "__main__":
    main()
