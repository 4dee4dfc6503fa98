"""Finds the steps among the spans of a trace, each once however many layers recorded it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Generic, TypeVar

from gate.importers.traces.chat import HOSTED
from gate.importers.traces.conventions import call_id
from gate.importers.traces.conversation import limit_calls
from gate.importers.traces.spans import Span
from gate.records.traces import ModelCall, Step, ToolCall
from gate.records.transcript import steps_from_calls

C = TypeVar("C", ModelCall, ToolCall)
# Layers read the clock with different precision.
_SLACK = 0.002
_TO_CALL = ("tool_call", "tool_calls", "tool_use", "function_call")


@dataclass(eq=False)
class Seen(Generic[C]):
    span: Span
    call: C
    # The nearest span of a model or a tool that it is inside.
    within: Span | None
    # Calls that the model's provider ran itself.
    hosted: list[ToolCall]
    inner: list["Seen[C]"] = field(default_factory=list)


def once(seen: list[Seen[C]], same: Callable[[Seen[C], Seen[C]], bool]) -> list[Seen[C]]:
    """`seen` is in the order of time, outer spans first."""
    outermost: list[Seen[C]] = []
    running: list[Seen[C]] = []
    for each in seen:
        running = [other for other in running if other.span.end + _SLACK >= each.span.start]
        outer = next((other for other in reversed(running) if same(other, each)), None)
        (outer.inner if outer else outermost).append(each)
        running.append(each)
    return sorted((leaf for each in outermost for leaf in _leaves(each)), key=lambda each: each.span.start)


def same_model_call(outer: Seen[ModelCall], inner: Seen[ModelCall]) -> bool:
    if inner.within is outer.span:
        return True
    if inner.within is not outer.within or not _two_layers(outer.span, inner.span):
        return False
    a, b = outer.call.reply, inner.call.reply
    return not a or not b or (a.content, [c.name for c in a.calls]) == (b.content, [c.name for c in b.calls])


def same_tool_call(outer: Seen[ToolCall], inner: Seen[ToolCall]) -> bool:
    if inner.within is not outer.span and not _two_layers(outer.span, inner.span):
        return False
    a, b = outer.call, inner.call
    if a.name != b.name or (a.args != b.args and None not in (a.args, b.args)):
        return False
    return len({call_id(outer.span), call_id(inner.span)} - {None}) < 2


def hides_calls(call: ModelCall) -> bool:
    """The model stopped to call tools, and its reply as recorded names none."""
    return str(call.finish).lower() in _TO_CALL and not (call.reply and call.reply.calls)


def recover_calls(models: list[Seen[ModelCall]]) -> None:
    """OpenLLMetry leaves the calls out of Ollama's replies, but the next prompt repeats each reply whole."""
    for each, following in pairwise(models):
        call, prompt = each.call, following.call.prompt
        if call.error or (call.reply and call.reply.calls) or not (call.prompt and prompt):
            continue
        sent = call.prompt.messages
        for reply in prompt.messages[len(sent) : len(sent) + 1]:
            same = not call.reply or call.reply.content == reply.content
            if same and reply.calls and reply.name != HOSTED and prompt.messages[: len(sent)] == sent:
                each.call = call.model_copy(update={"reply": reply})


def merge(models: list[Seen[ModelCall]], tools: list[Seen[ToolCall]]) -> list[Step]:
    """A call that a reply asks for and a span records is one step."""
    ids = [call.id for each in models if each.call.reply for call in each.call.reply.calls]
    limit_calls(len(ids))
    steps = steps_from_calls(each.call for each in models)
    places = [(at, step) for at, step in enumerate(steps) if isinstance(step, ToolCall)]
    asked: dict[str, dict[int, tuple[ToolCall, str | None]]] = {}
    for (at, step), id in zip(places, ids, strict=True):
        asked.setdefault(step.name, {})[at] = step, id
    traced = {each.call.name for each in tools}
    unasked: list[Step] = [call for each in models for call in each.hosted if call.name not in traced]
    for each in tools:
        ran, waiting, its_id = each.call, asked.get(each.call.name, {}), call_id(each.span)
        ranks = [
            (id is None or id != its_id, step.args != ran.args, -(step.start or 0), at)
            for at, (step, id) in waiting.items()
            if (step.start or 0) <= (ran.start or 0) + (ran.seconds or 0) + _SLACK or (id and id == its_id)
        ]
        if not ranks:
            unasked.append(ran)
            continue
        step, _ = waiting.pop(at := min(ranks)[-1])
        # What the model wrote and read is free of the wrappers that frameworks add.
        told = {key: value for key in ("args", "result") if (value := getattr(step, key)) is not None}
        steps[at] = ran.model_copy(update={**told, "error": ran.error or step.error})
    return sorted([*steps, *unasked], key=lambda step: step.start or 0) if unasked else steps


def _two_layers(outer: Span, inner: Span) -> bool:
    """One library's spans that overlap are parallel calls."""
    differ = outer.scope != inner.scope if outer.scope and inner.scope else outer.name != inner.name
    return differ and inner.end <= outer.end + _SLACK


def _leaves(outer: Seen[C]) -> Iterator[Seen[C]]:
    """Several calls inside one are its retries. A single one is the same call, seen by another layer."""
    leaves = [leaf for each in outer.inner for leaf in _leaves(each)]
    if len(leaves) == 1:
        known = {key: value for key, value in leaves[0].call if value}
        outer.hosted = leaves[0].hosted or outer.hosted
        outer.call, leaves = outer.call.model_copy(update=known), []
    yield from leaves or [outer]
