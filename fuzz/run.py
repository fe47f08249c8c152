"""Fuzz our parsers with atheris, one after another: python -m fuzz.run FOLDER [TARGET...] [--seconds N]

FOLDER/TARGET keeps the corpus, from which a later run goes on, and the finds: each input with its traceback.
The exit is 1 if there are any. Mend each, and add its smallest form to tests/core/test_finds.py.
"""

import argparse
import io
import multiprocessing
import os
import re
import sys
import time
import traceback
from contextlib import redirect_stderr
from pathlib import Path
from random import Random

import atheris

with redirect_stderr(io.StringIO()), atheris.instrument_imports(include=["counterfoil"]):  # it names each module
    from fuzz.mutator import Mutator
    from fuzz.targets import NAMES, Flags, target

_LARGEST_INPUT = 32_768
_SLOW_SECONDS = 2  # of processor time, for one input


def search(name: str, folder: Path, seconds: float) -> None:
    """Runs in a process of its own, since libFuzzer never returns. A find does not end the search."""
    os.dup2(os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), sys.stderr.fileno())
    chance = Random()
    with atheris.instrument_imports(include=["counterfoil"]):  # some modules are imported on first use
        fuzzed = target(name, folder)
    for number, seed in enumerate(fuzzed.seeds):
        (folder / "corpus" / f"seed-{number}").write_bytes(bytes([Flags.PARTIAL]) + seed)
    mutator = Mutator(fuzzed.seeds, fuzzed.words, lambda data: atheris.Mutate(data, len(data) + 64), chance)
    end, runs = time.process_time() + seconds, 0

    def mutate(data: bytes, most: int, _seed: int) -> bytes:
        return (chance.randbytes(1) + mutator.mutate(data[1:]))[:most]

    def run(data: bytes) -> None:
        nonlocal runs
        start, runs = time.process_time(), runs + 1
        if start > end:
            os.write(sys.stderr.fileno(), b"#%d DONE\n" % runs)
            os._exit(0)
        try:
            fuzzed.run(data)
            assert time.process_time() - start < _SLOW_SECONDS, "it is slow"
        except Exception as error:
            keep(folder / "finds", data, error)

    options = [f"-artifact_prefix={folder}/finds/", f"-max_len={_LARGEST_INPUT}", "-timeout=60", "-rss_limit_mb=1024"]
    atheris.Setup(["fuzz", str(folder / "corpus"), *options], run, custom_mutator=mutate)
    atheris.Fuzz()


def keep(folder: Path, data: bytes, error: Exception) -> None:
    """The shortest input for each kind of error at each line of ours."""
    ours = [
        f
        for f in traceback.extract_tb(error.__traceback__)
        if {"counterfoil", "fuzz"} & set(Path(f.filename).parts[-4:-1])
    ]
    path = folder / f"{Path(ours[-1].filename).stem}-{ours[-1].lineno}-{type(error).__name__}"
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
        path.with_suffix(".txt").write_text("".join(traceback.format_exception(error)), errors="backslashreplace")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("targets", nargs="*", help=f"default: all of {', '.join(NAMES)}")
    parser.add_argument("--seconds", type=float, default=45, help="of processor time for each target")
    arguments, status = parser.parse_args(), 0
    if unknown := set(arguments.targets) - set(NAMES):
        parser.error(f"there is no target {min(unknown)!r}")
    print(f"{'target':22}{'inputs':>9}{'edges':>7}  finds", flush=True)
    for name in arguments.targets or NAMES:
        folder = arguments.folder / name
        for part in ("corpus", "finds"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        process = multiprocessing.get_context("fork").Process(target=search, args=(name, folder, arguments.seconds))
        process.start()
        process.join()
        log = (folder / "log").read_text(errors="replace")
        inputs, edges = ([0, *re.findall(pattern, log)][-1] for pattern in (r"(?m)^#(\d+)", r"cov: (\d+)"))
        finds = sorted(path.name for path in (folder / "finds").iterdir() if not path.suffix)
        finds += [f"it stopped early: see {folder / 'log'}"] if process.exitcode else []
        print(f"{name:22}{inputs:>9}{edges:>7}  {' '.join(finds)}", flush=True)
        status |= bool(finds)
    return status


if __name__ == "__main__":
    sys.exit(main())
