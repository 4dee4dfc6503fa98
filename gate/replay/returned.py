"""Reads what an agent returned: text, a structured value, or messages."""

from dataclasses import dataclass, field
from typing import Any

from gate.capture.shapes import as_messages, stated_answer
from gate.records.messages import read_content, read_message
from gate.records.text import as_text

Raw = dict[str, Any]


@dataclass(frozen=True)
class Returned:
    answer: str
    # Empty unless it was a list of messages. The first `given` of them were there before the agent ran.
    messages: list[Raw] = field(default_factory=list)
    given: int = 0

    @property
    def added(self) -> list[Raw]:
        return self.messages[self.given :] or [{"role": "assistant", "content": self.answer}]


def read_returned(value: Any, sent: list[Raw]) -> Returned:
    """`sent` is the conversation that the agent was answering."""
    if (messages := as_messages(value)) is None:
        # The last message alone does not show what was called before it.
        [one] = as_messages([value]) or [{}]
        return Returned(
            read_content(one.get("content")) if one.get("role") == "assistant" else as_text(value)
        )
    given = _given(messages, sent)
    if (stated := stated_answer(value)) is not None:
        return Returned(as_text(stated), messages, given)
    replies = [read_content(m.get("content")) for m in messages[given:] if m["role"] == "assistant"]
    return Returned(replies[-1] if replies else "", messages, given)


def _given(messages: list[Raw], sent: list[Raw]) -> int:
    """Agents add a system prompt, trim old turns and wrap the user's words, so look for the last question."""
    asked = [at for at, message in enumerate(sent) if message["role"] == "user"]
    users = {at: read_content(m.get("content")) for at, m in enumerate(messages) if m["role"] == "user"}
    if not asked or not users:
        return 0
    text = read_content(sent[asked[-1]].get("content"))
    found = [at for at in users if users[at] == text] or [at for at in users if text in users[at]]
    given = (found or list(users)[: len(asked)])[-1] + 1
    # The input may go on after the question, with calls that were already made.
    for message in sent[asked[-1] + 1 :]:
        if given < len(messages) and _gist(messages[given]) == _gist(message):
            given += 1
    return given


def _gist(raw: Raw) -> Any:
    message = read_message(raw)
    return message.role, message.content, [(call.name, call.args) for call in message.calls]
