"""`gate triage`: flags traces, and groups them by cause."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gate.errors import BadInput
from gate.pipeline.console import secrets
from gate.pipeline.scan import Expectations, Seen, case_of, read_checks, scan
from gate.records.clusters import Sample, Triage
from gate.records.settings import Settings
from gate.records.traces import Trace
from gate.records.trials import Score
from gate.scoring.score import examine, plan
from gate.store.config import load_settings
from gate.triage.clusters import Clusters
from gate.triage.flags import complaint, flag_checks


class Flagged(NamedTuple):
    seen: Seen
    problem: Score | None


class Flagger:
    def __init__(self, max_steps: int) -> None:
        self._flags = case_of(flag_checks(max_steps))

    def problem(self, seen: Seen) -> Score | None:
        """The one thing that best explains a trace, or None if nothing is wrong with it."""
        trial = seen.trial
        if trial.outcome == "fail":
            return trial.problem
        # A person's word, or a case's own checks, outrank a rule of thumb.
        vouched = trial.outcome == "pass" and (seen.named or any(s.scorer == "human" for s in trial.scores))
        return (None if vouched else self._flag(seen.trace)) or complaint(seen.trace)

    def _flag(self, trace: Trace) -> Score | None:
        # The steps of a conversation are counted turn by turn.
        for task in plan(self._flags, trace):
            for scope in task.scope.turns if task.check.scorer == "budget" else [task.scope]:
                if (finding := examine(task.check, scope)) and finding.outcome == "fail":
                    return task.score(finding)
        return None


class Grouping:
    def __init__(self) -> None:
        self._clusters: Clusters[Flagged] = Clusters()

    def add(self, seen: Seen, problem: Score | None) -> None:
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


def expectations(settings: Settings, checks: Sequence[str], given: Mapping[str, Any]) -> Expectations:
    return Expectations(settings, read_checks(checks), "dataset" in given)


def clustered(
    sources: Sequence[Path], settings: Settings, expected: Expectations, max_steps: int
) -> tuple[Triage, list[list[Flagged]]]:
    grouping, flagger = Grouping(), Flagger(max_steps)
    scan(sources, settings, expected, lambda seen: grouping.add(seen, flagger.problem(seen)))
    return grouping.finish()


def triage(
    sources: Sequence[Path], checks: Sequence[str], max_steps: int, given: Mapping[str, Any]
) -> Triage:
    settings = load_settings(given)
    return clustered(sources, settings, expectations(settings, checks, given), max_steps)[0]
