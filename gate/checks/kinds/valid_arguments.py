"""Each call fits its tool's schema."""

import json
from typing import Literal

from gate.checks.base import EachCallCheck
from gate.checks.findings import Finding, broken, lacks, not_an_object, worst
from gate.checks.schemas import violation
from gate.checks.scope import Scope
from gate.text import call_text
from gate.trace.messages import Tool
from gate.trace.traces import ModelCall, ToolCall


class ValidArguments(EachCallCheck):
    """Each call is to a tool that the model was offered, and fits that tool's schema."""

    scorer: Literal["valid_arguments"]

    def examine(self, scope: Scope) -> Finding | None:
        offered: list[Tool] = []
        asked: set[str] | None = None
        findings = [scope.unseen(self.among)]
        for at, step in enumerate([*scope.earlier, *scope.trace.steps]):
            if isinstance(step, ModelCall):
                offered = step.prompt.tools if step.prompt and step.prompt.tools is not None else offered
                asked = {call.name for call in step.reply.asked} if step.reply else None
            elif at >= len(scope.earlier) and (self.among is None or step.name in self.among):
                # What the agent's own code or the provider called was never the model's to get right.
                own = asked is None or step.name in asked or not offered
                findings.append(_invalid(step, offered) if own else None)
        return worst(findings)


def _invalid(call: ToolCall, offered: list[Tool]) -> Finding | None:
    if call.args is not None and not isinstance(call.args, dict):
        return not_an_object(call)
    tool = next((tool for tool in offered if tool.name == call.name), None)
    if tool is None and offered:
        reason = f"called {call.name}, but the tools are {', '.join(tool.name for tool in offered[:20])}"
        return Finding("unknown_tool", reason, "called a tool that does not exist")
    # A tool with no schema takes no arguments, unless it is the schema that went unrecorded.
    if tool is None or (tool.parameters is None and call.args):
        return lacks("schema", call)
    if call.args is None:
        return lacks("arguments", call)
    try:
        found = violation(json.dumps(tool.parameters or {}), call.args)
    except ValueError as error:
        return broken(f"the definition of {call.name} is {error}")
    if found is None:
        return None
    reason = f"called {call_text(call.name, call.args)}: {found.reason}"
    return Finding("invalid_arguments", reason, f"{call.name}: {found.signature}")
