"""`gate triage`: flags traces, and groups them by cause."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gate.checks.base import CodeCheck
from gate.checks.findings import Score
from gate.console import secrets
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.production.clusters import Clusters, Sample, Triage
from gate.production.scan import ScoredTrace, case_of, scan
from gate.scoring.code import examine, tasks_for
from gate.text import clip
from gate.trace.traces import Trace


def flag_checks(max_steps: int) -> list[dict[str, Any]]:
    """In the order of their worth as a cause: an error leads to repeats, and repeats to an overrun."""
    return [
        {"scorer": "no_tool_errors"},
        {"scorer": "no_repeated_calls"},
        {"scorer": "budget", "max_steps": max_steps},
    ]


def complaint(trace: Trace) -> Score | None:
    if trace.feedback is None or trace.feedback.good is not False:
        return None
    calls = trace.tool_calls
    without = "on a run that was not traced" if trace.blind else "with no tool call"
    after = f"after {calls[-1].name}" if calls else without
    said = f" ({trace.feedback.comment})" if trace.feedback.comment else ""
    said += f" on the answer {trace.answer!r}" if trace.answer else ""
    return Score(
        scorer="feedback",
        outcome="fail",
        category="negative_feedback",
        reason=clip(f"negative feedback{said}"),
        signature=f"negative feedback {after}",
    )


class Flagged(NamedTuple):
    seen: ScoredTrace
    problem: Score | None


class Flagger:
    def __init__(self, max_steps: int) -> None:
        self._flags = case_of(flag_checks(max_steps))

    def problem(self, seen: ScoredTrace) -> Score | None:
        """The one thing that best explains a trace, or None if nothing is wrong with it."""
        trial = seen.trial
        if trial.outcome == "fail":
            return trial.problem
        # A reviewer's or the user's word, or a case's own checks, outrank a rule of thumb.
        vouched = trial.outcome == "pass" and (seen.named or any(s.scorer == "human" for s in trial.scores))
        is_liked = seen.trace.feedback is not None and seen.trace.feedback.good is True
        return (None if vouched or is_liked else self._flag(seen.trace)) or complaint(seen.trace)

    def _flag(self, trace: Trace) -> Score | None:
        # The steps of a conversation are counted turn by turn.
        for task in tasks_for(self._flags, trace):
            assert isinstance(task.check, CodeCheck)
            for scope in task.scope.turns if task.check.scorer == "budget" else [task.scope]:
                if (finding := examine(task.check, scope)) and finding.outcome == "fail":
                    return task.score(finding)
        return None


class Grouping:
    def __init__(self) -> None:
        self._clusters: Clusters[Flagged] = Clusters()

    def add(self, seen: ScoredTrace, problem: Score | None) -> None:
        trace = seen.trace
        if problem is None:
            self._clusters.passing.add(trace.opening)
        else:
            sample = Sample(id=trace.id or trace.digest, input=trace.asked, reason=problem.reason or "")
            self._clusters.add(problem, sample, Flagged(seen, problem), trace)

    def finish(self) -> tuple[Triage, list[list[Flagged]]]:
        """The report, and the traces behind each cluster's samples."""
        found = self._clusters.finish()
        clusters, passed = [cluster for cluster, _ in found], self._clusters.passing.inputs
        total = passed + sum(cluster.count for cluster in clusters)
        if not total:
            raise BadInput("There are no traces in these files.")
        report = secrets().masked(Triage(traces=total, passed=passed, clusters=clusters))
        return report, [flagged for _, flagged in found]


def clustered(
    sources: Sequence[Path], checks: Sequence[str], max_steps: int, settings: Settings
) -> tuple[Triage, list[list[Flagged]]]:
    grouping, flagger = Grouping(), Flagger(max_steps)
    for seen in scan(sources, checks, settings):
        grouping.add(seen, flagger.problem(seen))
    return grouping.finish()
