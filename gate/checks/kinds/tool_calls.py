"""Whether the agent made the expected calls, and if not, the likeliest reason."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from gate.checks.base import Arguments, CallCheck, Several, Words
from gate.checks.findings import Finding, not_an_object, tool_error, unknown
from gate.checks.matching import difference, named_pattern
from gate.checks.pairing import best_pairing
from gate.checks.scope import Scope
from gate.store.records import Typed
from gate.text import as_text, call_text, quote
from gate.trace.traces import ToolCall, Trace

# For each expected call, the places of the agent's calls that would do.
Options = list[list[int]]
_MOST_SHOWN = 8


class ExpectedCall(Typed):
    name: Words
    args: Arguments = Field({}, description="A value or matcher for each argument. The rest are free.")
    no_other_args: bool = Field(False, description="Arguments that are not named fail the call.")

    @property
    def pattern(self) -> dict[str, Any] | None:
        """None where any arguments will do."""
        return self.args if self.no_other_args else named_pattern(self.args) if self.args else None


class ToolCalls(CallCheck):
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

    def expectations(self) -> list[str]:
        return [f"calls {call.name} {as_text(call.args or '')}".strip() for call in self.calls]

    def named_arguments(self) -> list[str]:
        return [key for call in self.calls for key in call.args]

    @property
    def minds_extra_calls(self) -> bool:
        return self.closed

    def examine(self, scope: Scope) -> Finding | None:
        names = [want.name for want in self.calls]
        calls = [call for call in scope.calls(self.among, names) if not (self.ignore_errors and call.error)]
        # Such a call may have failed, and so may or may not count.
        doubtful = {at for at, call in enumerate(calls) if self.ignore_errors and call.result is None}
        possible = [[at for at, call in enumerate(calls) if _may_fit(want, call)] for want in self.calls]
        required = set(range(len(calls))) - doubtful if self.closed else set()
        no_args = {at for at, call in enumerate(calls) if call.args is None}
        unsure = (doubtful if want.pattern is None else doubtful | no_args for want in self.calls)
        certain = [[at for at in fits if at not in out] for fits, out in zip(possible, unsure, strict=True)]
        satisfied = _in_any_order if self.order == "any_order" else _in_order
        if satisfied(certain, required | doubtful if self.closed else set(), len(calls)):
            return scope.unseen(self.among, banned=True) if self.closed else None
        # Calls that were not seen could supply what is missing, but cannot undo one too many.
        if unseen := scope.unseen(names):
            spare = _spare(possible, required)
            return _extra(calls[min(spare)], calls) if spare else unseen
        if (doubtful or certain != possible) and satisfied(possible, required, len(calls)):
            return unknown(
                "the trace does not record the arguments or the result of a call that decides this"
            )
        return _diagnose(self, scope.trace, calls, possible, required)


def _may_fit(want: ExpectedCall, call: ToolCall) -> bool:
    if want.name != call.name:
        return False
    return call.args is None or want.pattern is None or difference(want.pattern, call.args) is None


def _in_order(options: Options, required: set[int], calls: int) -> bool:
    """Follows every way of matching at once. A required call cannot be passed over."""
    fits = [set(places) for places in options]
    reached = {0}
    for at in range(calls):
        moved = {done + 1 for done in reached if done < len(fits) and at in fits[done]}
        reached = moved if at in required else moved | reached
    return len(fits) in reached


def _in_any_order(options: Options, required: set[int], calls: int) -> bool:
    # If one pairing covers the expected calls and another the required ones, a third covers both.
    return len(best_pairing(options)) == len(options) and not _spare(options, required)


def _spare(options: Options, required: set[int]) -> set[int]:
    """The required calls that are left over by the best pairing."""
    paired = best_pairing([[at for at in places if at in required] for places in options])
    return required - set(paired.values())


def _diagnose(
    check: ToolCalls, trace: Trace, calls: list[ToolCall], options: Options, required: set[int]
) -> Finding:
    paired = best_pairing(options)
    if unmet := [want for at, want in enumerate(check.calls) if at not in paired]:
        used = set(paired.values())
        return _missed(check, unmet[0], [call for at, call in enumerate(calls) if at not in used], trace)
    if spare := _spare(options, required):
        return _extra(calls[min(spare)], calls)
    late = next((at for at in range(1, len(options)) if paired[at] < paired[at - 1]), None)
    if late is None:
        return _extra(calls[min(required - set(paired.values()))], calls)
    first, second = check.calls[late - 1], check.calls[late]
    reason = f"expected {_text(first)} before {_text(second)}, but {_made(calls)}"
    return Finding("wrong_order", reason, f"called {second.name} before {first.name}")


def _missed(check: ToolCalls, want: ExpectedCall, spare: list[ToolCall], trace: Trace) -> Finding:
    calls, name = trace.tool_calls, want.name
    if check.ignore_errors and (failed := [call for call in calls if call.error and _may_fit(want, call)]):
        return tool_error(failed[-1])
    if named := [call for call in spare if call.name == name]:
        return _wrong_arguments(want, min(named, key=_distance(want)))
    reason = f"expected {_text(want)}, but {_made(calls)}"
    # A tool that is badly described loses its calls to several others, or to none.
    cause = f"did not call {name}"
    if any(call.name == name for call in calls):
        if fitting := sum(_may_fit(want, call) for call in calls):
            often = "once" if fitting == 1 else f"{fitting} times"
            reason = f"expected one more call to {_text(want)}, but the agent made it only {often}"
        return Finding("missing_call", reason, f"called {name} too few times", cause=cause)
    if written := _written(name, trace):
        reason = f"the model wrote a call to {name} as text, so no tool ran: {quote(written)}"
        hint = "check that the model and its template support tools"
        return Finding("call_as_text", f"{reason}; {hint}", f"wrote a call to {name} as text")
    expected = {call.name for call in check.calls}
    if other := next((call.name for call in spare if call.name not in expected), None):
        return Finding("wrong_tool", reason, f"called {other} where {name} was expected", cause=cause)
    return Finding("missing_call", reason, cause)


def _distance(want: ExpectedCall) -> Callable[[ToolCall], int]:
    def wrong(call: ToolCall) -> int:
        args: dict[str, Any] = call.args if isinstance(call.args, dict) else {}
        return sum(
            difference({"$subset": {key: value}}, args) is not None for key, value in want.args.items()
        )

    return wrong


def _wrong_arguments(want: ExpectedCall, call: ToolCall) -> Finding:
    if not isinstance(call.args, dict):
        return not_an_object(call)
    found = difference(want.pattern, call.args)
    assert found is not None
    key = found.place[0] if found.place else "arguments"
    word = "missing" if found.place and key not in call.args else "wrong"
    reason = f"called {call_text(call.name, call.args)}: {found}"
    return Finding(
        "wrong_arguments", reason, f"{call.name}: {word} {key}", cause=f"{call.name}: wrong arguments"
    )


def _written(name: str, trace: Trace) -> str | None:
    """Text in which the model names the tool as JSON, as code or in a tag."""
    tool = re.escape(name)
    shape = re.compile(
        rf"""["'](name|tool|function|action)["']\s*:\s*["']{tool}["']|\b{tool}\(|<(function=)?{tool}>"""
    )
    texts = [trace.answer or "", *(call.reply.content for call in trace.model_calls if call.reply)]
    return next((text[max(0, found.start() - 20) :] for text in texts if (found := shape.search(text))), None)


def _extra(call: ToolCall, calls: list[ToolCall]) -> Finding:
    reason = f"{call_text(call.name, call.args)} was not expected; {_made(calls)}"
    return Finding("extra_call", reason, f"made an extra call to {call.name}")


def _text(want: ExpectedCall) -> str:
    return call_text(want.name, want.args)


def _made(calls: Sequence[ToolCall]) -> str:
    shown = ", ".join(call_text(call.name, call.args) for call in calls[:_MOST_SHOWN]) or "no tool"
    return f"the agent called {shown}" + f" and {len(calls) - _MOST_SHOWN} more" * (len(calls) > _MOST_SHOWN)
