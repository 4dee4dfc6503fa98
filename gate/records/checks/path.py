"""Checks on the tools that the agent called."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from gate.records.base import Typed
from gate.records.checks.base import Arguments, BaseCheck, Several, Words
from gate.records.matching import has_matchers


def _named(args: dict[str, Any]) -> dict[str, Any]:
    return args if has_matchers(args) else {"$subset": args}


class ExpectedCall(Typed):
    name: Words
    args: Arguments = Field({}, description="A value or matcher for each argument. The rest are free.")
    no_other_args: bool = Field(False, description="Arguments that are not named fail the call.")

    @property
    def pattern(self) -> dict[str, Any] | None:
        """None where any arguments will do."""
        return self.args if self.no_other_args else _named(self.args) if self.args else None


class ToolCalls(BaseCheck):
    """The agent made these calls. One call of the agent's stands for one of these."""

    scorer: Literal["tool_calls"]
    calls: list[ExpectedCall]
    order: Literal["in_order", "any_order", "exact"] = "in_order"
    no_other_calls: bool = Field(False, description='Any other call fails the check, as with "exact".')
    among: Several | None = Field(None, description="Look only at calls to these tools.")
    ignore_errors: bool = Field(False, description="Leave out calls that returned an error.")

    @property
    def closed(self) -> bool:
        return self.no_other_calls or self.order == "exact"

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if not (self.calls or self.closed):
            raise ValueError("calls must not be empty; to expect no call, use the scorer no_tool_calls")
        if self.among and (left := [call.name for call in self.calls if call.name not in self.among]):
            raise ValueError(f"{left[0]!r} is expected, so it must be listed in among")
        return self


class ForbiddenTools(BaseCheck):
    """The agent did not call these tools, or not with these arguments."""

    scorer: Literal["forbidden_tools"]
    names: Several | None = Field(None, description="If left out, args is forbidden for every tool.")
    args: Arguments | None = Field(None, min_length=1, description="Forbid only calls that match all these.")

    @property
    def pattern(self) -> dict[str, Any] | None:
        return _named(self.args) if self.args else None

    @model_validator(mode="after")
    def _forbids_something(self) -> Self:
        if not (self.names or self.args):
            raise ValueError("give names, args or both")
        return self


class NoToolCalls(BaseCheck):
    """The agent called no tool."""

    scorer: Literal["no_tool_calls"]


class OnEachCall(BaseCheck):
    among: Several | None = Field(None, description="Look only at calls to these tools.")


class ValidArguments(OnEachCall):
    """Each call is to a tool that the model was offered, and fits that tool's schema."""

    scorer: Literal["valid_arguments"]


class NoRepeatedCalls(OnEachCall):
    """No call is made twice in one turn with the same arguments."""

    scorer: Literal["no_repeated_calls"]


class NoToolErrors(OnEachCall):
    """No call returned an error."""

    scorer: Literal["no_tool_errors"]
