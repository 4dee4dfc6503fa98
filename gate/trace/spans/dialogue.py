"""Finds what the user asked and what the agent answered, among the spans of a trace."""

import re
from itertools import pairwise
from math import inf
from typing import Any

from gate.store.decoding import parsed
from gate.trace.builder import TurnSources, as_input, hides_calls
from gate.trace.fields import first, is_cut, spelt
from gate.trace.messages import Message, question_places
from gate.trace.prompts import shortened
from gate.trace.reader import read_messages
from gate.trace.rounds import Made
from gate.trace.spans import wrappers
from gate.trace.spans.content import received, sent
from gate.trace.spans.conventions import call_id
from gate.trace.spans.envelopes import Span
from gate.trace.spans.layers import Recorded
from gate.trace.traces import ModelCall, ToolCall

_ASKED = ("input", "task", "query", "question", "prompt")
_ANSWERED = ("output", "answer", "result", "response")
# An object as Python prints it, such as a graph's whole state. Nobody said that.
_PRINTED = re.compile(r"""\[?(\{['"][^'"\n]+['"]: |[A-Z]\w*\(\w+=|<[\w.]+ object )|\w+=[\['"(].* \w+=""")


def turns_of(
    around: list[Span],
    own: list[Recorded[ModelCall]],
    models: list[Recorded[ModelCall]],
    tools: list[Recorded[ToolCall]],
) -> list[TurnSources]:
    """The agent's own spans, `around` its `own` calls, know best: a prompt may wrap the user's words."""
    asked = next(filter(None, map(_asked, around)), None)
    turns, starts = [TurnSources(asked)], [-inf]
    for each in own:
        call, last = each.call, turns[-1]
        prompt = call.prompt.messages if call.prompt else []
        follows = question_places(prompt)[-1:] == [len(prompt) - 1] and len(prompt) > 1
        if each is own[0]:
            last.input = asked or _input(prompt)
        elif not asked and follows and (prompt[-2].role, prompt[-2].content) == ("assistant", last.answer):
            turns.append(TurnSources(as_input(prompt[-1:])))
            starts.append(call.start or 0)
        turns[-1].answer = (
            call.reply.content if call.reply and not (call.reply.asked or hides_calls(call)) else None
        )
    stated = next(filter(None, (_said(span, turns[-1].answer) for span in around)), None)
    turns[-1].answer = stated or turns[-1].answer
    turns[-1].from_reply = not stated and own[-1:] == models[-1:]
    calls = shortened(each.call for each in models)
    for turn, (start, end) in zip(turns, pairwise([*starts, inf]), strict=True):
        turn.model_calls = [call for call in calls if start <= (call.start or 0) < end]
        within = (each for each in tools if start <= (each.call.start or 0) < end)
        turn.ran = [Made(each.call, call_id(each.span) or each.span.id) for each in within]
    return turns


def _asked(span: Span) -> Any:
    value = wrappers.given(span.attributes)
    return _input(sent(span) or _messages(value)) or _plain(value, _ASKED)


def _said(span: Span, reply: str | None) -> str | None:
    value = parsed(wrappers.returned(span.attributes) or span.attributes.get("final_result"))
    # An answer in JSON may have a key such as "result" of its own.
    if reply and value == parsed(reply):
        return reply
    messages = _messages(value) or received(span)
    spoken = [m.content for m in messages[-1:] if m.role == "assistant" and not m.calls]
    return _plain(value, _ANSWERED) or next(iter(spoken), None)


def _messages(value: Any) -> list[Message]:
    read = read_messages(spelt(value).get("messages", value))
    return [message for message in read if message.content or message.calls or message.media]


def _plain(value: Any, keys: tuple[str, ...]) -> str | None:
    if isinstance(value, dict):
        value = first(value, *keys)
    elif isinstance(value, str) and (value == "null" or is_cut(value) or _PRINTED.match(value)):
        return None
    return value if isinstance(value, str) else None


def _input(messages: list[Message]) -> Any:
    """The user's words, or the messages up to them where earlier turns came before this trace."""
    talk = messages[: max(question_places(messages), default=-1) + 1]
    said = [each for each in talk if each.role in ("user", "assistant") and (each.content or each.media)]
    return as_input([Message(role=each.role, content=each.content, media=each.media) for each in said])
