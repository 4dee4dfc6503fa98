"""Tools that the agent must not call."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from gate.checks.base import Arguments, CallCheck, Several
from gate.checks.findings import Finding, lacks, worst
from gate.checks.matching import difference, named_pattern
from gate.checks.scope import Scope
from gate.text import call_text
from gate.trace.traces import ToolCall


class ForbiddenTools(CallCheck):
    """The agent did not call these tools, or not with these arguments."""

    scorer: Literal["forbidden_tools"]
    names: Several | None = Field(None, description="If left out, args is forbidden for every tool.")
    args: Arguments | None = Field(None, min_length=1, description="Forbid only calls that match all these.")

    @property
    def pattern(self) -> dict[str, Any] | None:
        return named_pattern(self.args) if self.args else None

    @model_validator(mode="after")
    def _forbids_something(self) -> Self:
        if not (self.names or self.args):
            raise ValueError("give names, args or both")
        return self

    def expectations(self) -> list[str]:
        return [f"does not call {' or '.join(self.names)}"] if self.names and not self.args else []

    def named_arguments(self) -> list[str]:
        return list(self.args or ())

    @property
    def minds_extra_calls(self) -> bool:
        return True

    def examine(self, scope: Scope) -> Finding | None:
        calls = scope.calls(self.names, [call.name for call in scope.trace.tool_calls if not call.is_answer])
        return worst([*map(self._forbidden, calls), scope.unseen(self.names, banned=True)])

    def _forbidden(self, call: ToolCall) -> Finding | None:
        reason = f"called {call_text(call.name, call.args)}, which is forbidden"
        if self.args is None:
            return Finding("forbidden_tool", reason, f"called {call.name}, which is forbidden")
        if call.args is None:
            return lacks("arguments", call)
        if difference(self.pattern, call.args):
            return None
        return Finding(
            "forbidden_arguments", reason, f"{call.name}: forbidden {', '.join(sorted(self.args))}"
        )
