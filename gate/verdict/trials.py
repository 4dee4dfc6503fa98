"""A trace with its scores."""

from typing import Literal, NamedTuple, Self

from gate.checks.findings import Outcome, Score
from gate.store.records import Record
from gate.trace.traces import Trace

Side = Literal["head", "base"]


class Request(NamedTuple):
    """A trial to run."""

    case: str
    side: Side
    trial: int
    # Wanted only if it costs no model time.
    if_free: bool = False


class Trial(Record):
    format: Literal[1] = 1
    case: str
    side: Side = "head"
    # In a comparison, the model that was tried.
    model: str | None = None
    # From 1. With the case's id, it gives the seeds.
    trial: int
    outcome: Outcome
    scores: list[Score]
    trace: Trace
    # A secret was taken out of what the checks saw, so they cannot be applied to this trace again.
    masked: bool | None = None

    @classmethod
    def of(cls, request: Request, trace: Trace, scores: list[Score]) -> Self:
        """One failed check settles a trial, whatever else could not be scored."""
        outcomes = {score.outcome for score in scores if not score.advice}
        outcome: Outcome = "fail" if "fail" in outcomes else "unscored" if "unscored" in outcomes else "pass"
        case, side, number, _ = request
        return cls(case=case, side=side, trial=number, outcome=outcome, scores=scores, trace=trace)

    @property
    def problem(self) -> Score | None:
        """The score that best explains why this trial did not pass."""
        scores = [
            score for score in self.scores if score.outcome == self.outcome != "pass" and not score.advice
        ]
        # A wrong path usually causes the wrong answer, and both cause the overrun.
        order = ("path", "outcome", "cost")
        return min(scores, key=lambda score: (not score.critical, order.index(score.aspect)), default=None)

    @property
    def failures(self) -> list[Score]:
        return [score for score in self.scores if score.outcome == "fail" and not score.advice]

    @property
    def critical(self) -> frozenset[str]:
        """The ways in which it failed a critical check."""
        return frozenset(f"{s.scorer} {s.turn} {s.signature}" for s in self.failures if s.critical)
