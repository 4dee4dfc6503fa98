"""What a judge is shown and what it says, and what people say of the same."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from gate.records.base import Record, Text, Typed

Mark = Literal["pass", "fail"]
Standing = Literal["trusted", "not yet calibrated", "untrusted"]


class Exhibit(Typed):
    """All that a judge sees of a run, apart from the rubric."""

    request: str
    answer: str
    system: str = ""
    tools: list[str] = []
    # Earlier turns, then each call with its result.
    events: list[str] = []
    expected: list[str] = []
    reference: list[str] = []


class Ruling(Record):
    # None where no usable reply came, and `reasoning` then says why.
    verdict: Mark | None
    reasoning: str
    raw: str = ""
    # That the model gave to "yes", where the server says.
    probability: float | None = None

    def mark(self, threshold: float | None) -> Mark | None:
        if threshold is None or self.probability is None:
            return self.verdict
        return "pass" if self.probability >= threshold else "fail"


class RubricLabel(Typed):
    rubric: Text
    verdict: Mark
    # Kept so that any later judge can be asked the same question.
    exhibit: Exhibit
    recorded: dict[str, Mark] = Field({}, description="What judges that cannot be asked again have said.")


class Label(Typed):
    """A person's verdict on one trace."""

    format: Literal[1] = 1
    # `Trace.digest`.
    trace: Text
    case: str | None = None
    verdict: Mark
    author: Text
    reason: Text
    at: datetime | None = None
    # What the checks had said.
    machine: Literal["pass", "fail", "unscored"] | None = None
    # Only a random sample says how often a judge is right.
    sampled: Literal["random", "chosen"] = "random"
    rubrics: list[RubricLabel] = []


class Agreement(Record):
    """A judge's verdicts against people's. The intervals are 95%."""

    both_pass: int = 0
    both_fail: int = 0
    # The judge passed what a person failed, and the reverse.
    too_lenient: int = 0
    too_strict: int = 0
    agreement: float | None = None
    agreement_interval: tuple[float, float] = (0, 1)
    kappa: float | None = None
    kappa_interval: tuple[float, float] = (-1, 1)

    @property
    def count(self) -> int:
        return self.both_pass + self.both_fail + self.too_lenient + self.too_strict


class Calibration(Record):
    judge: str
    digest: str | None = None
    rubric: str
    standing: Standing
    why: str
    # On labels that tuned nothing.
    held_out: Agreement = Agreement()
    threshold: float | None = None
    tuned_on: int = 0
    # Labels for which the judge gave no usable verdict.
    unreadable: int = 0


class Disagreement(Record):
    label: RubricLabel
    # The judge's.
    reasoning: str
