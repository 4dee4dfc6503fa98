"""Chooses the next trials, and decides each case from those that ran."""

from dataclasses import dataclass
from math import log
from typing import NamedTuple

from gate.records.results import Status
from gate.records.trials import Outcome, Side
from gate.verdict.evidence import below_floor

MAX_TRIALS = 100


class Request(NamedTuple):
    case: str
    side: Side
    trial: int


@dataclass(frozen=True)
class Rule:
    floor: float


class Schedule:
    def __init__(self, rules: dict[str, Rule], runs: int, error_budget: float) -> None:
        self._rules = rules
        self._runs = runs
        self._threshold = log(len(rules) / error_budget)
        self._outcomes: dict[str, dict[int, Outcome]] = {case: {} for case in rules}
        self._critical: set[str] = set()

    def record(self, request: Request, outcome: Outcome, critical: bool) -> None:
        self._outcomes[request.case][request.trial] = outcome
        if critical:
            self._critical.add(request.case)

    def next(self) -> list[Request]:
        """Empty once every case is decided."""
        requests = []
        for case, outcomes in self._outcomes.items():
            if not outcomes:
                requests += [Request(case, "head", trial + 1) for trial in range(self._runs)]
            elif self.status(case) == "undecided" and "unscored" not in outcomes.values():
                requests.append(Request(case, "head", len(outcomes) + 1))
        return requests

    def counts(self, case: str) -> tuple[int, int]:
        outcomes = list(self._outcomes[case].values())
        return outcomes.count("pass"), outcomes.count("fail")

    def status(self, case: str) -> Status:
        passed, failed = self.counts(case)
        floor = self._rules[case].floor
        if case in self._critical or (failed and floor == 1):
            return "failing"
        if failed and below_floor(passed, failed, floor) >= self._threshold:
            return "failing"
        if passed + failed < max(self._runs, len(self._outcomes[case])):
            return "undecided"
        if not failed:
            return "passing"
        return (
            "flaky"
            if below_floor(passed, failed, floor) < log(0.1) or passed + failed >= MAX_TRIALS
            else "undecided"
        )
