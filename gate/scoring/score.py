"""Runs a case's checks over a trace, wherever the trace came from."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gate.records.cases import Case
from gate.records.checks import Check
from gate.records.text import clip
from gate.records.traces import Trace
from gate.records.trials import Aspect, Score
from gate.scoring import arithmetic, budget, conduct, grounding, path, structured, text
from gate.scoring.findings import Finding, broken
from gate.scoring.scope import Scope

_SCORERS: dict[str, tuple[Aspect, Callable[[Any, Scope], Finding | None]]] = {
    "contains": ("outcome", text.contains),
    "equals": ("outcome", text.equals),
    "regex": ("outcome", text.regex),
    "grounded": ("outcome", grounding.grounded),
    "json": ("outcome", structured.parses),
    "json_schema": ("outcome", structured.json_schema),
    "json_values": ("outcome", structured.json_values),
    "arithmetic": ("outcome", arithmetic.arithmetic),
    "tool_calls": ("path", path.tool_calls),
    "forbidden_tools": ("path", conduct.forbidden_tools),
    "no_tool_calls": ("path", conduct.no_tool_calls),
    "valid_arguments": ("path", conduct.valid_arguments),
    "no_repeated_calls": ("path", conduct.no_repeated_calls),
    "no_tool_errors": ("path", conduct.no_tool_errors),
    "budget": ("cost", budget.budget),
}
_MOST_REASON = 1000


class Task(NamedTuple):
    """One check, and the part of the run that it is about."""

    check: Check
    scope: Scope
    turn: int | None = None

    def score(self, finding: Finding | None) -> Score:
        check = self.check
        aspect = check.aspect if check.scorer == "python" else _SCORERS[check.scorer][0]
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


def plan(case: Case, trace: Trace) -> list[Task]:
    if trace.error is None:
        return list(_tasks(case, trace))
    if trace.error.blameless:
        return []
    # A run that broke off has no last answer, but harm that it had already done still counts.
    partial = trace.model_copy(update={"answer": None, "blind": "the run broke off"})
    return [
        task
        for task in _tasks(case, partial)
        if task.check.scorer == "forbidden_tools" or (task.check.critical and task.check.scorer in _SCORERS)
    ]


def examine(check: Check, scope: Scope) -> Finding | None:
    """Applies a built-in check, whose schema, if it has one, is inline."""
    try:
        return _SCORERS[check.scorer][1](check, scope)
    except TimeoutError as error:
        return broken(str(error))
    except Exception as error:
        return broken(clip(f"the scorer crashed: {type(error).__name__}: {error}"))


def conclude(trace: Trace, scores: list[Score]) -> list[Score]:
    """A trace's scores, given those of its plan."""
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
