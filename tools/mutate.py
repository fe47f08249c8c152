"""Do the vectors have teeth? Break the verifier in one place at a time, and see whether a case fails.

    python -m tools.mutate [MODULE...] [--histories N] [--jobs N]

Each mutant is made in memory, in a forked process: no file is changed. It needs POSIX and Python 3.11.
"""

import argparse
import ast
import gc
import json
import mmap
import os
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

from counterfoil.conformance.compare import differences
from counterfoil.conformance.manifest import Case, load_cases
from tools import histories
from tools.make_vectors import VECTORS
from tools.mutants import Mutant, mutants

CORE = VECTORS.parent / "counterfoil" / "verify"
# A mutant's fate is its process's exit status. Anything else, such as a hang or a crash, is caught too.
CAUGHT, BY_DETAILS, MISSED, REWORDED, UNREACHED, UNSEEN = range(10, 16)
FATES = {
    CAUGHT: "caught by a case's exit status, states or codes",
    BY_DETAILS: "caught by a case's details, or by the byte vectors",
    MISSED: "survived, and changes the verdict on a random history",
    REWORDED: "survived, and changes only other parts of a report",
    UNREACHED: "survived, in code that no vector runs",
    UNSEEN: "survived, and changes no output",
}
_CPU_SECONDS, _MEMORY_BYTES = 30, 2 << 30


class Trial:
    """The vectors, with what the unchanged verifier answers and which lines each case runs."""

    def __init__(self, scratch: Path, history_count: int) -> None:
        self.sources = {f"counterfoil.verify.{path.stem}": path.read_text() for path in sorted(CORE.glob("*.py"))}
        self._compiled: dict[str, CodeType] = {}
        self._vectors = shutil.copytree(VECTORS, scratch / "vectors")
        self._cases = load_cases(self._vectors)
        self._bytes = json.loads((self._vectors / "bytes.json").read_bytes())
        # When each case last caught a mutant, shared among the processes. It is likely to catch the next too.
        self._last_catch = memoryview(mmap.mmap(-1, 8 * len(self._cases))).cast("d")
        self._answers: dict[Path, tuple[int, bytes]] = {}
        self._runs: dict[tuple[str, int], set[Path]] = defaultdict(set)
        entries = histories.write(scratch, histories.histories(history_count))
        self._histories = {scratch / entry["name"]: entry["args"] for entry in entries}

    def record(self) -> None:
        """Run everything once, unchanged. A mutant is then tried only on what reaches its statement."""
        ours = self._load()
        for folder, args in {
            **{self._vectors / case.name: case.args for case in self._cases},
            **self._histories,
        }.items():
            self._answers[folder] = self._traced(folder, ours.verify, folder, args)
        self._traced(self._vectors, ours.check_bytes, self._bytes)
        for case in self._cases:
            if problems := differences(case, *self._answers[self._vectors / case.name], details=True):
                raise SystemExit(f"{case.name} fails with no mutation: {problems[0]}")
        gc.freeze()  # or each forked process would copy the heap by collecting it

    def _traced(self, label: Path, call: Callable[..., Any], *args: Any) -> Any:
        def trace(frame: FrameType, event: str, _: object) -> Any:
            module = frame.f_globals.get("__name__")
            if module not in self.sources:
                return None
            self._runs[module, frame.f_lineno].add(label)
            return trace

        sys.settrace(trace)
        try:
            return call(*args)
        finally:
            sys.settrace(None)

    def _load(self, mutant: Mutant | None = None) -> ModuleType:
        """Import the package afresh. Each file is read once, so editing it during a run changes nothing."""
        for name in [name for name in sys.modules if name.startswith(("counterfoil", "tools.ours"))]:
            del sys.modules[name]

        def get_code(loader: SourceFileLoader, name: str) -> CodeType:
            if mutant and name == mutant.module:
                return mutant.compile(self.sources[name], loader.path)
            if name not in self._compiled:
                source = self.sources.get(name) or Path(loader.path).read_bytes()
                self._compiled[name] = compile(source, loader.path, "exec", dont_inherit=True)
            return self._compiled[name]

        SourceFileLoader.get_code = get_code  # type: ignore[assignment,method-assign]
        return import_module("tools.ours")

    def fate(self, mutant: Mutant) -> int:
        reaching = {label for line in mutant.lines for label in self._runs[mutant.module, line]}

        def reaches(folder: Path) -> bool:
            return not mutant.function or folder in reaching

        ours, answers = self._load(mutant), list[tuple[Case, tuple[int, bytes]]]()
        for number, case in sorted(enumerate(self._cases), key=lambda pair: -self._last_catch[pair[0]]):
            if reaches(self._vectors / case.name):
                answers.append((case, ours.verify(self._vectors / case.name, case.args)))
                if differences(case, *answers[-1][1]):
                    self._last_catch[number] = time.monotonic()
                    return CAUGHT
        if any(differences(case, *answer, details=True) for case, answer in answers):
            return BY_DETAILS
        try:
            ours.check_bytes(self._bytes)
        except Exception:
            return BY_DETAILS
        for folder, args in self._histories.items():
            try:
                if reaches(folder) and ours.as_expectation(*ours.verify(folder, args)) != ours.as_expectation(
                    *self._answers[folder]
                ):
                    return MISSED
            except Exception:
                return MISSED
        if any(answer != self._answers[self._vectors / case.name] for case, answer in answers):
            return REWORDED
        return UNSEEN if answers or reaches(self._vectors) else UNREACHED


def fates(trial: Trial, chosen: Sequence[Mutant], jobs: int) -> Iterator[tuple[Mutant, int]]:
    waiting, running = list(reversed(chosen)), dict[int, Mutant]()
    while waiting or running:
        if waiting and len(running) < jobs:
            mutant = waiting.pop()
            running[os.fork() or _try(trial, mutant)] = mutant
        else:
            pid, status = os.wait()
            code = os.waitstatus_to_exitcode(status)
            if code not in FATES and code != -signal.SIGPROF:
                raise SystemExit(f"the process for {running[pid]} ended with {code}, so there is no score")
            yield running.pop(pid), code if code in FATES else CAUGHT


def _try(trial: Trial, mutant: Mutant) -> int:
    fate = 1
    try:
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)  # CPU time, so that a busy machine catches no more
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
        fate = trial.fate(mutant)
    except Exception:
        fate = CAUGHT
    finally:
        os._exit(fate)


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure how many mutants of counterfoil/verify the vectors catch.")
    parser.add_argument("modules", nargs="*", metavar="MODULE", help="such as standing; default: all")
    parser.add_argument("--histories", type=int, default=300, metavar="N", help="to try on each survivor")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, metavar="N")
    parser.add_argument("--only", type=Path, metavar="FILE", help="retry the survivors in an earlier run's output")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(Path(scratch), options.histories)
        names = [f"counterfoil.verify.{name}" for name in options.modules] or list(trial.sources)
        if unknown := set(names) - trial.sources.keys():
            parser.error(f"there is no module {min(unknown)}")
        chosen = [mutant for name in names for mutant in mutants(name, trial.sources[name])]
        if options.only:
            earlier = options.only.read_text()
            chosen = [mutant for mutant in chosen if str(mutant) in earlier]
        trial.record()
        # A harness that is itself broken would catch every mutant.
        control = Mutant(
            "counterfoil.verify.verdict", "", range(0), "its docstring is dropped", (("body", 0),), ast.Pass()
        )
        if list(fates(trial, [control], 1)) != [(control, UNSEEN)]:
            raise SystemExit("a change of nothing was caught, so there is no score")
        counts = Counter[int]()
        for mutant, fate in fates(trial, chosen, max(1, options.jobs)):
            counts[fate] += 1
            if fate >= MISSED:
                print(f"{mutant} (line {mutant.lines[0]}) {FATES[fate]}", flush=True)
    print(*(f"{counts[fate]:>5} {meaning}" for fate, meaning in FATES.items()), sep="\n")
    print(f"{counts[CAUGHT] + counts[BY_DETAILS]} of {len(chosen)} mutants were caught.")
    return 1 if counts[MISSED] else 0


if __name__ == "__main__":
    sys.exit(main())
