"""Tells when a confirming trial has failed whatever it does next, so that it need not run to its end."""

from collections.abc import Callable
from functools import partial

from gate.checks.base import CodeCheck
from gate.dataset.cases import Case
from gate.scoring.code import examine, tasks_for
from gate.scoring.labels import Labels
from gate.trace.traces import Trace
from gate.verdict.trials import Request, Side, Trial


def was_stopped_too_soon(trial: Trial, labels: Labels) -> bool:
    """For a stored trial. By today's checks and labels, its whole run might have passed."""
    return trial.trace.was_stopped and (trial.outcome != "fail" or labels.may_pass(trial.case))


class EarlyStops:
    def __init__(self, runs: int, labels: Labels) -> None:
        self._runs, self._labels = runs, labels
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
            or any(check.critical for check in case.all_checks)
        )
        return None if is_needed_whole else self.test_of_outcome(case)

    def test_of_outcome(self, case: Case) -> Callable[[Trace], bool] | None:
        """For a trial of which only pass or fail is wanted."""
        return None if self._labels.may_pass(case.id) or case.timed else partial(self._has_failed, case)

    def _has_failed(self, case: Case, so_far: Trace) -> bool:
        if any(call.result is None or call.name in self._answer_tools for call in so_far.tool_calls):
            return False
        findings = (
            examine(task.check, task.scope)
            for task in tasks_for(case, so_far)
            if isinstance(task.check, CodeCheck) and not task.check.files()
        )
        return any(finding and finding.outcome == "fail" for finding in findings)
