"""What a run found. This is result.json, and every report is made from it."""

from typing import Literal

from gate.records.base import Record
from gate.records.serving import Model

Status = Literal["regressed", "failing", "undecided", "waived", "flaky", "fixed", "new", "passing"]
RED: tuple[Status, ...] = ("regressed", "failing")


class Example(Record):
    """One trial that did not pass."""

    trial: int
    category: str
    reason: str
    path: list[str] = []
    replay: str | None = None


class CaseResult(Record):
    id: str
    status: Status
    passed: int
    trials: int
    # The rule that gave the status, where the counts alone do not show it.
    why: str | None = None
    line: int | None = None
    example: Example | None = None


class Cost(Record):
    seconds: float = 0
    trials: int = 0
    model_calls: int = 0
    cached_calls: int = 0
    # The recorded time of the calls that the cache answered.
    saved_seconds: float = 0


class Result(Record):
    format: Literal[1] = 1
    verdict: Literal["pass", "regression", "undecided"]
    cases: list[CaseResult] = []
    # Why the gate could not finish.
    error: str | None = None
    notes: list[str] = []
    name: str = "gate"
    dataset: str | None = None
    commit: str | None = None
    run_url: str | None = None
    ollama: str | None = None
    models: list[Model] = []
    cost: Cost = Cost()

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "regression": 1, "undecided": 3}[self.verdict]
