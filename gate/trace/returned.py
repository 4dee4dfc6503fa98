"""Reads what an agent returned: text, a structured value, or messages."""

from dataclasses import dataclass, field
from typing import Any

from gate.capture.shapes import as_messages, first_new, role_of, stated_answer
from gate.text import as_text
from gate.trace.messages import Message
from gate.trace.reader import read_messages
from gate.trace.writer import portable


@dataclass(frozen=True)
class Returned:
    answer: str
    # What it adds to the conversation, as the agent can be given it again.
    added: list[Any]
    # The first `given` of these were there before the agent ran.
    messages: list[Message] = field(default_factory=list)
    given: int = 0
    # Whether they are all of the turn's messages.
    whole: bool = False


def read_returned(value: Any, sent: list[Any], with_history: bool = True) -> Returned:
    """`sent` is the conversation that the agent was answering."""
    listed = as_messages(value)
    # The last message alone does not show what was called before it.
    alone = listed is None and role_of(value) == "assistant" and as_messages([value])
    if not (raw := listed or alone):
        return Returned(as_text(value), [{"role": "assistant", "content": as_text(value)}])
    start = first_new(raw, sent)
    earlier = read_messages(raw[0 if with_history else max(0, start - 1) : start], whole=True)
    new = read_messages(raw[start:], whole=True)
    replies = [message.content for message in new if message.role == "assistant"]
    stated = stated_answer(value) if listed else None
    answer = as_text(stated) if stated is not None else replies[-1] if replies else ""
    added = portable(raw[start:]) if listed and new else [{"role": "assistant", "content": answer}]
    return Returned(answer, added, earlier + new, len(earlier), whole=bool(listed))
