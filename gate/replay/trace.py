"""Puts what the agent returned and what the proxy saw into one trace."""

from typing import Any

from gate.records.messages import Message, objects, read_message
from gate.records.text import as_text
from gate.records.traces import ModelCall, Trace
from gate.records.transcript import steps_from_calls, steps_from_messages
from gate.replay.agents import Ending

_BLIND = (
    "none of the agent's model calls passed the gate's proxy. Let its client read OLLAMA_HOST or "
    "OPENAI_BASE_URL instead of a fixed address, or return the list of messages"
)


def build_trace(input: Any, ending: Ending, calls: list[ModelCall], seconds: float) -> Trace:
    messages = _messages(ending.value)
    if messages is None:
        answer = None if ending.error else as_text(ending.value)
    else:
        replies = [message for message in messages if message.role == "assistant"]
        answer = replies[-1].content if replies else ""
    return Trace(
        input=input,
        answer=answer,
        steps=steps_from_calls(calls) if calls else steps_from_messages(messages or []),
        error=ending.error,
        seconds=round(seconds, 4),
        blind=None if calls or messages else _BLIND,
        log=ending.log,
    )


def _messages(value: Any) -> list[Message] | None:
    raw = objects(value)
    # A list of people with roles is an answer, not a conversation.
    if any(item.get("role") == "assistant" for item in raw) and all("role" in item for item in raw):
        return [read_message(item) for item in raw]
    return None
