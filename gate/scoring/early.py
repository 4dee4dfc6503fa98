"""Tells when a confirming trial has failed whatever it does next, so that it need not run to its end."""

from collections.abc import Callable, Iterable
from functools import partial

from gate.checks.base import CodeCheck
from gate.dataset.cases import Case
from gate.dataset.labels import Label
from gate.scoring.code import examine, tasks_for
from gate.trace.traces import Trace
from gate.verdict.trials import Request, Side, Trial


class EarlyStops:
    def __init__(self, runs: int, labels: Iterable[Label]) -> None:
        self._runs = runs
        # A person may have passed a whole run that the checks fail.
        self._overruled = {label.case for label in labels if label.verdict == "pass"}
        self._with_example: set[tuple[str, Side]] = set()
        # Only the end of a run shows that a call to one of these was its answer.
        self._answer_tools: set[str] = set()

    def learn(self, trial: Trial) -> None:
        self._answer_tools.update(call.name for call in trial.trace.tool_calls if call.purpose == "answer")
        if trial.outcome == "fail":
            self._with_example.add((trial.case, trial.side))

    def test(self, case: Case, request: Request) -> Callable[[Trace], bool] | None:
        """None for a trial that has to be whole: the report shows it, or its rest could count for more."""
        is_needed_whole = (
            request.trial <= self._runs
            or (case.id, request.side) not in self._with_example
            or not self._overruled.isdisjoint((case.id, None))
            or case.timed
            or any(check.critical for check in case.all_checks)
        )
        return None if is_needed_whole else partial(self._has_failed, case)

    def _has_failed(self, case: Case, so_far: Trace) -> bool:
        if any(call.result is None or call.name in self._answer_tools for call in so_far.tool_calls):
            return False
        findings = (
            examine(task.check, task.scope)
            for task in tasks_for(case, so_far)
            if isinstance(task.check, CodeCheck) and not task.check.files()
        )
        return any(finding and finding.outcome == "fail" for finding in findings)
