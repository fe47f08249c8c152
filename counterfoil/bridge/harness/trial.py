"""What harness logs have in common: an agent stops, and a checker says whether it passed."""

import math
from collections.abc import Collection, Iterable
from typing import Any

from counterfoil.bridge.reading import Reading, Unreadable
from counterfoil.schema import limits
from counterfoil.schema.body import TESTIMONY
from counterfoil.schema.errors import too_large

RETURNED = "The agent returned by itself."


class Trial:
    """One try at one task. `reference` names it for a later look, and `summary_of` is as in `Reading.add`."""

    def __init__(
        self,
        reading: Reading,
        reference: str,
        *,
        run: str | None,
        task: str,
        agent: str | None = None,
        summary_of: str | None = None,
    ) -> None:
        self._reading, self._reference, self._agent = reading, reference, agent
        self._where: dict[str, Any] = {"run": run, "task": task, "agent": agent, "summary_of": summary_of}

    def claims(self, words: str, *, implied: bool = True, time: int | None = None) -> None:
        """The agent stopped by its own choice. Unless the format has a field for "done", that only implies a claim."""
        self._reading.add(
            "claimed", TESTIMONY, issuer=self._agent, claim=words, implied=implied, time=time, **self._where
        )

    def makes_no_claim(self, why: str) -> None:
        """Keeps the task in the report, so that a trial which broke off is never passed over."""
        self._reading.add("attempted", TESTIMONY, issuer=self._agent, claim=why, result="unknown", **self._where)

    def is_left_unjudged(self, why: str) -> None:
        """The checker came to it and gave no verdict, so a pass in another file cannot be for this same try."""
        self._reading.add("attempted", "evaluator", target=self._reference, claim=why, result="unknown", **self._where)

    def is_judged(self, passed: bool, words: str, *, time: int | None = None, evidence_type: str = "score") -> None:
        self._reading.add(
            "confirmed" if passed else "failed",
            "evaluator",
            target=self._reference,
            claim=words,
            reason=None if passed else words,
            time=time,
            evidence_type=evidence_type,
            **self._where,
        )


def choose_score(reading: Reading, names: Collection[str]) -> str | None:
    """The score that is the verdict, out of those in a file; None if it has none. It is never guessed."""
    chosen, listed = reading.choices.score, ", ".join(map(repr, sorted(names)[:20]))
    if not names or chosen in names:
        return chosen if names else None
    if chosen is not None:
        raise Unreadable("needs_option", f"it has no score {chosen!r}; give --score one of {listed}")
    if len(names) > 1:
        raise Unreadable("needs_option", f"it has several scores ({listed}); say which is the verdict with --score")
    return next(iter(names))


def pass_mark(reading: Reading, name: str | None, values: Iterable[float]) -> float:
    """The least score that passes. Only a score that is always 0 or 1 needs no word from the reader."""
    if reading.choices.pass_at is not None:
        return reading.choices.pass_at
    for value in values:
        if math.isfinite(value) and value not in (0, 1):
            message = (
                f"the score {name!r} has values other than 0 and 1, such as {value:g}; say what passes with --pass-at"
            )
            raise Unreadable("needs_option", message)
    return 1


def note_undecided(reading: Reading, count: int, noun: str, what: str) -> None:
    """Report how many trials can never be confirmed by this file, as in "2 samples raised an error"."""
    if count:
        reading.note(f"{count} {noun}{'s' if count > 1 else ''} {what}", code="incomplete_evidence")


def note_if_empty(reading: Reading) -> None:
    """Honest runners write empty shards, so one fails nothing. But the reader should see that it decided nothing."""
    if not (reading.records or reading.summaries or reading.kept):
        reading.note("it holds no trials, so it decides nothing", code="incomplete_evidence")


def require_few(unrecorded: int) -> None:
    """Each trial that was planned and is not in the file costs a record, and the file only states their number."""
    if unrecorded > limits.UNRECORDED_TRIALS:
        raise too_large(f"it lacks more than {limits.UNRECORDED_TRIALS:,} of the trials that it says were planned")
