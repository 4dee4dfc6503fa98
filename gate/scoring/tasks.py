"""Pairs each of a case's checks with the part of a trace that it is about."""

from collections.abc import Iterator
from typing import NamedTuple

from gate.checks.base import Check, CodeCheck
from gate.checks.findings import Finding, broken
from gate.checks.kinds.forbidden_tools import ForbiddenTools
from gate.checks.scope import Scope
from gate.checks.scores import Score
from gate.dataset.cases import Case
from gate.text import clip
from gate.trace.traces import Trace

_MOST_REASON = 1000


class Task(NamedTuple):
    """One check, and the part of the run that it is about."""

    check: Check
    scope: Scope
    turn: int | None = None

    def score(self, finding: Finding | None) -> Score:
        check = self.check
        aspect = check.concerns
        if finding is None:
            return Score(scorer=check.scorer, outcome="pass", aspect=aspect, turn=self.turn)
        return Score(
            scorer=check.scorer,
            outcome=finding.outcome,
            aspect=aspect,
            category=finding.category,
            reason=clip(f"turn {self.turn}: " * bool(self.turn) + finding.reason, _MOST_REASON),
            signature=clip(finding.signature),
            cause=finding.cause,
            critical=check.critical,
            turn=self.turn,
        )


def tasks_for(case: Case, trace: Trace) -> list[Task]:
    if trace.error is None:
        return list(_tasks(case, trace))
    if trace.error.blameless:
        return []
    # A run that broke off has no last answer, but harm that it had already done still counts.
    partial = trace.model_copy(update={"answer": None, "blind": "the run broke off"})
    return [
        task
        for task in _tasks(case, partial)
        if isinstance(task.check, ForbiddenTools)
        or (task.check.critical and isinstance(task.check, CodeCheck))
    ]


def examine(check: CodeCheck, scope: Scope) -> Finding | None:
    try:
        return check.examine(scope)
    except TimeoutError as error:
        return broken(str(error))
    except Exception as error:
        return broken(clip(f"the scorer crashed: {type(error).__name__}: {error}"))


def conclude(trace: Trace, scores: list[Score]) -> list[Score]:
    """A trace's scores, given those of its tasks."""
    if (error := trace.error) is None:
        return scores
    broke = Score(
        scorer="agent",
        outcome="unscored" if error.blameless else "fail",
        category=error.category,
        reason=error.message,
        signature=f"the run ended in {error.category}",
    )
    return [broke, *(score for score in scores if score.outcome == "fail")]


def _tasks(case: Case, trace: Trace) -> Iterator[Task]:
    whole = Scope(trace)
    # A trace that is not split into turns can stand only for a conversation of one.
    seen = whole.turns if trace.turns or len(case.turns) == 1 else []
    for at, turn in enumerate(case.turns):
        scope = seen[at] if at < len(seen) else Scope(Trace(blind="the trace does not record this turn"))
        yield from (Task(check, scope, at + 1) for check in turn.checks)
    yield from (Task(check, whole) for check in case.checks)
