"""Checks on what a run cost."""

from gate.records.checks.run import Budget
from gate.scoring.findings import Finding, unknown
from gate.scoring.scope import Scope


def budget(check: Budget, scope: Scope) -> Finding | None:
    trace, unseen = scope.trace, None
    tokens = sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in trace.model_calls)
    # What the trace shows, and whether that is all. A part that is over the limit is enough to fail.
    spent = (
        ("tool calls", check.max_tool_calls, len(scope.calls()), not trace.blind),
        ("steps", check.max_steps, len(trace.steps), not trace.blind),
        ("tokens", check.max_tokens, tokens, check.max_tokens is not None and trace.tokens is not None),
        ("seconds", check.max_seconds, trace.seconds or 0, trace.seconds is not None),
    )
    for unit, limit, used, complete in spent:
        if limit is not None and used > limit:
            reason = f"used {round(used, 2):,} {unit}; the budget is {limit:,}"
            return Finding("over_budget", reason, f"used too many {unit}")
        if limit is not None and not complete:
            unseen = unknown(trace.blind or f"the trace does not record its {unit}")
    return unseen
