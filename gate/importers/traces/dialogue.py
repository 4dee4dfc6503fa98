"""Finds what the user asked and what the agent answered, among the spans of a trace."""

from typing import Any

from gate.importers.traces import wrappers
from gate.importers.traces.chat import read_messages
from gate.importers.traces.content import received, sent
from gate.importers.traces.fields import Raw, first, is_cut, parsed, spelt
from gate.importers.traces.spans import Span
from gate.importers.traces.steps import hides_calls
from gate.records.messages import Message
from gate.records.traces import Exchange, ModelCall, Step

_ASKED = ("input", "task", "query", "question", "prompt")
_ANSWERED = ("output", "answer", "result", "response")


def dialogue(around: list[Span], calls: list[ModelCall], steps: list[Step]) -> Raw:
    """The agent's own spans, those `around` the calls, know best: a prompt may wrap the user's words."""
    asked = next(filter(None, map(_asked, around)), None)
    places = {step.start: at for at, step in enumerate(steps) if isinstance(step, ModelCall)}
    turns: list[Raw] = []
    for call in calls:
        prompt = call.prompt.messages if call.prompt else []
        ending = [(message.role, message.content) for message in prompt[-2:]]
        if not turns:
            turns.append({"input": asked or _input(prompt), "first_step": 0})
        elif not asked and ending[:1] == [("assistant", turns[-1]["answer"])] and ending[-1][0] == "user":
            turns.append({"input": ending[-1][1], "first_step": places[call.start]})
        reply = None if hides_calls(call) else call.reply
        turns[-1]["answer"] = reply.content if reply and not reply.calls else None
    last = turns[-1] if turns else {"input": asked, "answer": None}
    last["answer"] = next(filter(None, (_said(span, last["answer"]) for span in around)), last["answer"])
    exchanges = [Exchange(**turn) for turn in turns] if len(turns) > 1 else []
    return {"input": last["input"], "answer": last["answer"], "turns": exchanges}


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
    return read_messages(spelt(value).get("messages", value))


def _plain(value: Any, keys: tuple[str, ...]) -> str | None:
    if isinstance(value, dict):
        value = first(value, *keys)
    elif isinstance(value, str) and (value == "null" or is_cut(value)):
        return None
    return value if isinstance(value, str) else None


def _input(messages: list[Message]) -> Any:
    """The user's words, or the messages up to them where earlier turns came before this trace."""
    talk = [message for message in messages if message.role in ("user", "assistant") and message.content]
    while talk and talk[-1].role != "user":
        talk.pop()
    if any(message.role == "assistant" for message in talk):
        return [{"role": message.role, "content": message.content} for message in talk]
    return "\n".join(message.content for message in talk) or None
