"""Finds each call among the spans once, however many layers of libraries recorded it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Generic, TypeVar

from gate.trace.merging import SLACK
from gate.trace.spans.conventions import call_id
from gate.trace.spans.envelopes import Span
from gate.trace.traces import ModelCall, ToolCall

C = TypeVar("C", ModelCall, ToolCall)


@dataclass(eq=False)
class Recorded(Generic[C]):
    span: Span
    call: C
    # The nearest span of a model or a tool that it is inside.
    within: Span | None
    inner: list["Recorded[C]"] = field(default_factory=list)


def once(seen: list[Recorded[C]], same: Callable[[Recorded[C], Recorded[C]], bool]) -> list[Recorded[C]]:
    """`seen` is in the order of time, outer spans first."""
    outermost: list[Recorded[C]] = []
    running: list[Recorded[C]] = []
    for each in seen:
        running = [other for other in running if other.span.end + SLACK >= each.span.start]
        outer = next((other for other in reversed(running) if same(other, each)), None)
        (outer.inner if outer else outermost).append(each)
        running.append(each)
    return sorted((leaf for each in outermost for leaf in _leaves(each)), key=lambda each: each.span.start)


def same_model_call(outer: Recorded[ModelCall], inner: Recorded[ModelCall]) -> bool:
    if inner.within is outer.span:
        return True
    if inner.within is not outer.within or not _two_layers(outer.span, inner.span):
        return False
    a, b = outer.call.reply, inner.call.reply
    return not a or not b or (a.content, [c.name for c in a.calls]) == (b.content, [c.name for c in b.calls])


def same_tool_call(outer: Recorded[ToolCall], inner: Recorded[ToolCall]) -> bool:
    if inner.within is not outer.span and not _two_layers(outer.span, inner.span):
        return False
    a, b = outer.call, inner.call
    if a.name != b.name or (a.args != b.args and None not in (a.args, b.args)):
        return False
    return len({call_id(outer.span), call_id(inner.span)} - {None}) < 2


def recover_calls(models: list[Recorded[ModelCall]]) -> None:
    """OpenLLMetry leaves the calls out of Ollama's replies, but the next prompt repeats each reply whole."""
    for each, following in pairwise(models):
        call, prompt = each.call, following.call.prompt
        if call.error or (call.reply and call.reply.calls) or not (call.prompt and prompt):
            continue
        sent = call.prompt.messages
        for reply in prompt.messages[len(sent) : len(sent) + 1]:
            same = not call.reply or call.reply.content == reply.content
            if same and reply.asked and prompt.messages[: len(sent)] == sent:
                each.call = call.model_copy(update={"reply": reply})


def _two_layers(outer: Span, inner: Span) -> bool:
    """One library's spans that overlap are parallel calls."""
    differ = outer.scope != inner.scope if outer.scope and inner.scope else outer.name != inner.name
    return differ and inner.end <= outer.end + SLACK


def _leaves(outer: Recorded[C]) -> Iterator[Recorded[C]]:
    """Several calls inside one are its retries. A single one is the same call, seen by another layer."""
    leaves = [leaf for each in outer.inner for leaf in _leaves(each)]
    if len(leaves) == 1:
        known = {key: value for key, value in leaves[0].call if value}
        outer.call, leaves = outer.call.model_copy(update=known), []
    yield from leaves or [outer]
