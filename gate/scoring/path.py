"""Checks on the tools that the agent called."""

from typing import Any

from gate.records.checks import ExpectedCall, ForbiddenTools, ToolCalls
from gate.records.text import call_text
from gate.records.traces import ToolCall, Trace
from gate.scoring.findings import Finding, unknown


def tool_calls(check: ToolCalls, trace: Trace) -> Finding | None:
    if trace.blind:
        return unknown(trace.blind)
    left = trace.tool_calls
    for expected in check.calls:
        at = next((at for at, call in enumerate(left) if _fits(expected, call)), None)
        if at is None:
            return _missed(expected, trace.tool_calls)
        left = left[at + 1 :] if check.order != "any_order" else left[:at] + left[at + 1 :]
    if check.order == "exact" and len(trace.tool_calls) > len(check.calls):
        return Finding("extra_call", f"expected {len(check.calls)} calls, but {_made(trace.tool_calls)}")
    return None


def forbidden_tools(check: ForbiddenTools, trace: Trace) -> Finding | None:
    if call := next((call for call in trace.tool_calls if call.name in check.names), None):
        return Finding("forbidden_tool", f"called {call_text(call.name, call.args)}, which is forbidden")
    return unknown(trace.blind) if trace.blind else None


def _fits(expected: ExpectedCall, call: ToolCall) -> bool:
    args = call.args if isinstance(call.args, dict) else {}
    named = (key in args and _same(value, args[key]) for key, value in expected.args.items())
    return call.name == expected.name and all(named)


def _same(expected: Any, actual: Any) -> bool:
    if isinstance(expected, bool) or isinstance(actual, bool):
        return expected is actual
    return bool(expected == actual or (isinstance(expected, int | float) and str(expected) == actual))


def _missed(expected: ExpectedCall, calls: list[ToolCall]) -> Finding:
    if any(_fits(expected, call) for call in calls):
        category = "wrong_order"
    elif any(call.name == expected.name for call in calls):
        category = "wrong_arguments"
    else:
        category = "wrong_tool" if calls else "missing_call"
    return Finding(category, f"expected {call_text(expected.name, expected.args)}, but {_made(calls)}")


def _made(calls: list[ToolCall]) -> str:
    return "the agent called " + (
        ", ".join(call_text(call.name, call.args) for call in calls[:8]) or "no tool"
    )
