"""What a run may cost."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from gate.checks.base import CodeCheck
from gate.checks.findings import Aspect, Finding, unknown
from gate.checks.scope import Scope
from gate.text import money
from gate.trace.gaps import missed_calls

_LACKING = {
    "dollars": "a model call has no known price or token count. Give its model's price under [prices]"
}


class Budget(CodeCheck):
    """The run cost no more than this."""

    scorer: Literal["budget"]
    max_tool_calls: NonNegativeInt | None = None
    max_steps: NonNegativeInt | None = Field(None, description="Model calls and tool calls together.")
    max_tokens: NonNegativeInt | None = Field(None, description="Input and output, over all model calls.")
    max_seconds: PositiveFloat | None = None
    max_dollars: PositiveFloat | None = Field(None, description="Over all model calls, at list price.")

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if {self.max_tool_calls, self.max_steps, self.max_tokens, self.max_seconds, self.max_dollars} == {
            None
        }:
            raise ValueError("give max_tool_calls, max_steps, max_tokens, max_seconds or max_dollars")
        return self

    @property
    def concerns(self) -> Aspect:
        return "cost"

    @property
    def minds_extra_calls(self) -> bool:
        return self.max_tool_calls is not None or self.max_steps is not None

    def examine(self, scope: Scope) -> Finding | None:
        trace, unseen = scope.trace, None
        calls, gap = len(scope.calls()), missed_calls(trace, None)
        tokens = sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in trace.model_calls)
        dollars = sum(call.dollars or 0 for call in trace.model_calls)
        # What the trace shows, and whether that is all. A part that is over the limit is enough to fail.
        spent = (
            ("tool calls", self.max_tool_calls, calls, not gap),
            ("steps", self.max_steps, len(trace.model_calls) + calls, not gap),
            ("tokens", self.max_tokens, tokens, self.max_tokens is not None and trace.tokens is not None),
            ("seconds", self.max_seconds, trace.seconds or 0, trace.seconds is not None),
            ("dollars", self.max_dollars, dollars, trace.dollars is not None),
        )
        for unit, limit, used, complete in spent:
            if limit is not None and used > limit:
                reason = f"used {round(used, 2):,} {unit}; the budget is {limit:,}"
                reason = f"cost {money(used)}; the budget is {money(limit)}" if unit == "dollars" else reason
                return Finding("over_budget", reason, f"used too many {unit}")
            if limit is not None and not complete:
                unseen = unknown(gap or _LACKING.get(unit, f"the trace does not record its {unit}"))
        return unseen
