"""Reads what an agent returned: text, a structured value, or messages."""

import json
from dataclasses import dataclass, field
from typing import Any

from gate.records.messages import objects, read_content, read_message
from gate.records.text import as_text

Raw = dict[str, Any]
_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
# Where a state that holds messages keeps its answer, if not in the last of them.
_ANSWER_KEYS = ("structured_response", "answer", "output")


@dataclass(frozen=True)
class Returned:
    answer: str
    # Empty unless it was a list of messages. The first `given` of them were there before the agent ran.
    messages: list[Raw] = field(default_factory=list)
    given: int = 0

    @property
    def added(self) -> list[Raw]:
        return self.messages[self.given :] or [{"role": "assistant", "content": self.answer}]


def as_messages(value: Any) -> list[Raw] | None:
    """A list of messages, bare or under "messages", in OpenAI's style."""
    listed = value.get("messages") if isinstance(value, dict) else value
    messages = [_openai_style(item) for item in objects(listed)]
    # A list of people with roles is an answer, not a conversation.
    whole = messages and len(messages) == len(listed or []) and all(map(_is_message, messages))
    return messages if whole else None


def read_returned(value: Any, sent: list[Raw]) -> Returned:
    """`sent` is the conversation that the agent was answering."""
    if (messages := as_messages(value)) is None:
        # The last message alone does not show what was called before it.
        [one] = as_messages([value]) or [{}]
        return Returned(
            read_content(one.get("content")) if one.get("role") == "assistant" else as_text(value)
        )
    given = _given(messages, sent)
    stated = [value[key] for key in _ANSWER_KEYS if isinstance(value, dict) and value.get(key) is not None]
    replies = [read_content(m.get("content")) for m in messages[given:] if m["role"] == "assistant"]
    return Returned(as_text(stated[0]) if stated else replies[-1] if replies else "", messages, given)


def _is_message(item: Raw) -> bool:
    return item.get("role") in _ROLES and not item.keys().isdisjoint(("content", "tool_calls", "thinking"))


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


def _openai_style(item: Raw) -> Raw:
    role = _LANGCHAIN_ROLES.get(str(item.get("type")))
    if "role" in item or role is None:
        return {key: value for key, value in item.items() if value is not None or key == "content"}
    calls = [
        {
            "id": call.get("id"),
            "type": "function",
            "function": {"name": call.get("name"), "arguments": json.dumps(call.get("args"))},
        }
        for call in objects(item.get("tool_calls"))
    ]
    more = {"tool_calls": calls, "tool_call_id": item.get("tool_call_id"), "name": item.get("name")}
    content = {"content": item["content"]} if "content" in item else {}
    return {"role": role, **content, **{key: value for key, value in more.items() if value}}
