"""Checks on what a run cost."""

from gate.records.checks import Budget
from gate.records.traces import Trace
from gate.scoring.findings import Finding, unknown


def budget(check: Budget, trace: Trace) -> Finding | None:
    spent = (
        ("tool calls", check.max_tool_calls, None if trace.blind else len(trace.tool_calls)),
        ("steps", check.max_steps, None if trace.blind else len(trace.steps)),
        ("tokens", check.max_tokens, trace.tokens),
        ("seconds", check.max_seconds, trace.seconds),
    )
    unseen = None
    for unit, limit, used in spent:
        if limit is None:
            continue
        if used is None:
            unseen = unknown(trace.blind or f"the trace does not record its {unit}")
        elif used > limit:
            return Finding("over_budget", f"used {round(used, 2):,} {unit}; the budget is {limit:,}")
    return unseen
