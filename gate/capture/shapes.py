"""Finds conversations in the plain data that an agent takes and returns."""

from __future__ import annotations

import json
from typing import Any

_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
# Where a state that holds messages keeps its answer, if not in the last of them.
_ANSWER_KEYS = ("structured_response", "answer", "output")


def as_messages(value: Any) -> list[dict[str, Any]] | None:
    """A list of messages, bare or under "messages", in OpenAI's style."""
    listed = value.get("messages") if isinstance(value, dict) else value
    if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
        return None
    messages = [_openai_style(item) for item in listed]
    # A list of people with roles is an answer, not a conversation.
    return messages if messages and all(map(_is_message, messages)) else None


def stated_answer(state: Any) -> Any:
    keys = _ANSWER_KEYS if isinstance(state, dict) else ()
    return next((state[key] for key in keys if state.get(key) is not None), None)


def last_question(messages: list[dict[str, Any]]) -> int:
    """Where the user last spoke, or -1."""
    spoke = (
        at
        for at, message in enumerate(messages)
        if message.get("role") == "user" and "tool_result" not in part_types(message)
    )
    return max(spoke, default=-1)


def part_types(message: dict[str, Any]) -> list[Any]:
    content = message.get("content")
    return (
        [part.get("type") for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    )


def words(message: dict[str, Any]) -> Any:
    content = message.get("content")
    if isinstance(content, list) and (types := part_types(message)) and len(types) == len(content):
        return "\n".join(str(part.get("text", f"[{part.get('type')}]")) for part in content)
    return content


def _is_message(item: dict[str, Any]) -> bool:
    return item.get("role") in _ROLES and not item.keys().isdisjoint(("content", "tool_calls", "thinking"))


def _openai_style(item: dict[str, Any]) -> dict[str, Any]:
    role = _LANGCHAIN_ROLES.get(str(item.get("type")))
    if "role" in item or role is None:
        return {key: value for key, value in item.items() if value is not None or key == "content"}
    calls = [
        {
            "id": call.get("id"),
            "type": "function",
            "function": {"name": call.get("name"), "arguments": json.dumps(call.get("args"))},
        }
        for call in item.get("tool_calls") or []
        if isinstance(call, dict)
    ]
    more = {"tool_calls": calls, "tool_call_id": item.get("tool_call_id"), "name": item.get("name")}
    content = {"content": item["content"]} if "content" in item else {}
    return {"role": role, **content, **{key: value for key, value in more.items() if value}}
