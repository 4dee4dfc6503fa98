"""Rules that each of the agent's calls must keep."""

import json
from collections.abc import Iterator

from gate.records.checks.path import (
    ForbiddenTools,
    NoRepeatedCalls,
    NoToolCalls,
    NoToolErrors,
    ValidArguments,
)
from gate.records.matching import difference
from gate.records.messages import Tool
from gate.records.text import call_text
from gate.records.traces import ModelCall, ToolCall
from gate.scoring.findings import Finding, broken, unknown, worst
from gate.scoring.path import not_an_object, tool_error
from gate.scoring.scope import Scope
from gate.scoring.structured import violation


def forbidden_tools(check: ForbiddenTools, scope: Scope) -> Finding | None:
    return worst([*(_forbidden(check, call) for call in scope.calls(check.names)), scope.unseen])


def no_tool_calls(check: NoToolCalls, scope: Scope) -> Finding | None:
    for call in scope.calls():
        reason = f"called {call_text(call.name, call.args)}, where no call was expected"
        return Finding("extra_call", reason, f"made an extra call to {call.name}")
    return scope.unseen


def no_tool_errors(check: NoToolErrors, scope: Scope) -> Finding | None:
    calls = scope.calls(check.among)
    failed = (tool_error(call) for call in calls if call.error)
    return worst([*failed, scope.unseen, *(_lacks("result", call) for call in calls if call.result is None)])


def no_repeated_calls(check: NoRepeatedCalls, scope: Scope) -> Finding | None:
    """A user may well ask the same thing again, so each turn starts afresh."""
    repeats = (found for turn in scope.turns for found in _repeats(turn.calls(check.among)))
    return worst(repeats) or scope.unseen


def valid_arguments(check: ValidArguments, scope: Scope) -> Finding | None:
    offered: list[Tool] = []
    findings = [scope.unseen]
    for at, step in enumerate([*scope.earlier, *scope.trace.steps]):
        if isinstance(step, ModelCall):
            offered = step.prompt.tools if step.prompt and step.prompt.tools is not None else offered
        elif at >= len(scope.earlier) and (check.among is None or step.name in check.among):
            findings.append(_invalid(step, offered))
    return worst(findings)


def _lacks(part: str, call: ToolCall) -> Finding:
    return unknown(f"the trace does not record the {part} of {call.name}")


def _forbidden(check: ForbiddenTools, call: ToolCall) -> Finding | None:
    reason = f"called {call_text(call.name, call.args)}, which is forbidden"
    if check.args is None:
        return Finding("forbidden_tool", reason, f"called {call.name}, which is forbidden")
    if call.args is None:
        return _lacks("arguments", call)
    if difference(check.pattern, call.args):
        return None
    return Finding("forbidden_arguments", reason, f"{call.name}: forbidden {', '.join(sorted(check.args))}")


def _repeats(calls: list[ToolCall]) -> Iterator[Finding]:
    seen: dict[str, set[str | None]] = {}
    for call in calls:
        before = seen.setdefault(call.name, set())
        args = None if call.args is None else json.dumps(call.args, sort_keys=True)
        if before and (args is None or None in before):
            yield _lacks("arguments", call)
        if args is not None and args in before:
            reason = f"called {call_text(call.name, call.args)} more than once"
            yield Finding("repeated_call", reason, f"repeated a call to {call.name}")
        before.add(args)


def _invalid(call: ToolCall, offered: list[Tool]) -> Finding | None:
    if call.args is not None and not isinstance(call.args, dict):
        return not_an_object(call)
    tool = next((tool for tool in offered if tool.name == call.name), None)
    if tool is None and offered:
        reason = f"called {call.name}, but the tools are {', '.join(tool.name for tool in offered[:20])}"
        return Finding("unknown_tool", reason, "called a tool that does not exist")
    # A tool with no schema takes no arguments, unless it is the schema that went unrecorded.
    if tool is None or (tool.parameters is None and call.args):
        return _lacks("schema", call)
    if call.args is None:
        return _lacks("arguments", call)
    try:
        found = violation(json.dumps(tool.parameters or {}), call.args)
    except ValueError as error:
        return broken(f"the definition of {call.name} is {error}")
    if found is None:
        return None
    reason = f"called {call_text(call.name, call.args)}: {found.reason}"
    return Finding("invalid_arguments", reason, f"{call.name}: {found.signature}")
