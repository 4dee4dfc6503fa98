"""The agent answers without a tool."""

from typing import Literal

from gate.checks.base import CallCheck
from gate.checks.findings import Finding
from gate.checks.scope import Scope
from gate.text import call_text


class NoToolCalls(CallCheck):
    """The agent called no tool."""

    scorer: Literal["no_tool_calls"]

    def expectations(self) -> list[str]:
        return ["calls no tool"]

    @property
    def minds_extra_calls(self) -> bool:
        return True

    def examine(self, scope: Scope) -> Finding | None:
        for call in scope.calls():
            reason = f"called {call_text(call.name, call.args)}, where no call was expected"
            return Finding("extra_call", reason, f"made an extra call to {call.name}")
        return scope.unseen(banned=True)
