"""A trace with its scores."""

from typing import Literal, NamedTuple, Self

from gate.records.base import Record
from gate.records.traces import Trace

Side = Literal["head", "base"]
Outcome = Literal["pass", "fail", "unscored"]
Aspect = Literal["outcome", "path", "cost"]


class Request(NamedTuple):
    """A trial to run."""

    case: str
    side: Side
    trial: int
    # Wanted only if it costs no model time.
    if_free: bool = False


class Score(Record):
    scorer: str
    outcome: Outcome
    aspect: Aspect = "outcome"
    # The kind of failure, from a short fixed list, and what a person needs in order to act on it.
    category: str | None = None
    reason: str | None = None
    # The cause without this case's values, so that failures of different cases can be grouped.
    signature: str | None = None
    cause: str | None = None
    critical: bool = False
    # From 1, for a check on one turn.
    turn: int | None = None
    # It does not count: its judge is untrusted, or a person has overruled it.
    advice: bool = False
    # A judge's.
    rubric: str | None = None
    reasoning: str | None = None
    raw: str | None = None
    probability: float | None = None

    @property
    def root(self) -> str:
        """Equal for failures that probably have one cause."""
        return self.cause or self.signature or self.category or self.scorer


class Trial(Record):
    format: Literal[1] = 1
    case: str
    side: Side = "head"
    # From 1. With the case's id, it gives the seeds.
    trial: int
    outcome: Outcome
    scores: list[Score]
    trace: Trace

    @classmethod
    def of(cls, request: Request, trace: Trace, scores: list[Score]) -> Self:
        """One failed check settles a trial, whatever else could not be scored."""
        outcomes = {score.outcome for score in scores if not score.advice}
        outcome: Outcome = "fail" if "fail" in outcomes else "unscored" if "unscored" in outcomes else "pass"
        return cls(
            case=request.case,
            side=request.side,
            trial=request.trial,
            outcome=outcome,
            scores=scores,
            trace=trace,
        )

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
    def critical(self) -> bool:
        return any(score.critical for score in self.failures)
