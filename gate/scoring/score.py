"""Runs a case's checks over a trace."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gate.records.checks import Check
from gate.records.text import clip
from gate.records.traces import Trace
from gate.records.trials import Aspect, Score
from gate.scoring import budget, path, structured, text
from gate.scoring.findings import Finding

_SCORERS: dict[str, tuple[Aspect, Callable[[Any, Trace], Finding | None]]] = {
    "contains": ("outcome", text.contains),
    "json_schema": ("outcome", structured.json_schema),
    "tool_calls": ("path", path.tool_calls),
    "forbidden_tools": ("path", path.forbidden_tools),
    "budget": ("cost", budget.budget),
}


def score(checks: Sequence[Check], trace: Trace, root_of: Callable[[Check], Path]) -> list[Score]:
    checks = [structured.inlined(check, root_of(check)) if check.files() else check for check in checks]
    if trace.error is None:
        return [_score(check, trace) for check in checks]
    if trace.error.blameless:
        return [
            Score(
                scorer="agent", outcome="unscored", category=trace.error.category, reason=trace.error.message
            )
        ]
    # A run that broke off has no answer to check, but a forbidden call that it made still counts.
    broke = Score(scorer="agent", outcome="fail", category=trace.error.category, reason=trace.error.message)
    forbidden = [_score(check, trace) for check in checks if check.scorer == "forbidden_tools"]
    return [broke, *(found for found in forbidden if found.outcome == "fail")]


def _score(check: Check, trace: Trace) -> Score:
    aspect, scorer = _SCORERS[check.scorer]
    try:
        finding = scorer(check, trace)
    except Exception as error:
        finding = Finding(
            "scorer_error", clip(f"the scorer crashed: {type(error).__name__}: {error}"), "unscored"
        )
    if finding is None:
        return Score(scorer=check.scorer, outcome="pass", aspect=aspect)
    return Score(scorer=check.scorer, aspect=aspect, critical=check.critical, **vars(finding))
