"""Finds the conversation, and where its turn starts, in the plain data that an agent takes and returns.

What the messages say is for `gate.trace.reader` to read.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}
# How agents that have no role for a tool's result begin one, in the user's name.
OBSERVATION = re.compile(
    r"(?:Observation|(?:Tool|Function)[ _](?i:result|output|response)s?(?: [^:\n]{1,60})?):\s?"
    r"|<tool_(?:response|result)>\s*|(?:Call id: \S+\n)?(?=Error:\n)"
    r"|(?=For context:(?: below is a |\s*\[|\Z))"
)
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_CONTENT = ("content", "parts", "tool_calls", "function_call", "thinking")
# Where a state that holds messages keeps its answer, if not in the last of them.
_ANSWER_KEYS = ("structured_response", "answer", "output")


def as_messages(value: Any) -> list[Any] | None:
    """A list of messages, bare or under "messages". Items of other kinds may stand among them."""
    listed = value.get("messages") if isinstance(value, dict) else value
    if not isinstance(listed, list):
        return None
    spoken = [item for item in listed if role_of(item)]
    # A list of people with roles is an answer, not a conversation.
    if spoken and all(role_of(item) in _ROLES and not item.keys().isdisjoint(_CONTENT) for item in spoken):
        return listed
    return None


def stated_answer(state: Any) -> Any:
    keys = _ANSWER_KEYS if isinstance(state, dict) else ()
    return next((state[key] for key in keys if state.get(key) is not None), None)


def role_of(item: Any) -> Any:
    return item.get("role") or LANGCHAIN_ROLES.get(str(item.get("type"))) if isinstance(item, dict) else None


def words(message: dict[str, Any]) -> Any:
    """Its text, without calls, results or images."""
    content = message.get("content")
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        return "\n".join(
            str(part["text"]) for part in content if part["type"] != "reasoning" and "text" in part
        )
    return content


def turn_starts(spoken: Iterable[tuple[Any, Any]]) -> list[int]:
    """The one rule for where turns begin: where the user speaks, and not to pass on a tool's result.

    `spoken` is the role and the text of each message.
    """
    users = [(at, str(text)) for at, (role, text) in enumerate(spoken) if role == "user"]
    return [at for at, text in users if at == users[0][0] or not OBSERVATION.match(text)]


def questions(messages: list[Any]) -> list[int]:
    return turn_starts(
        (role_of(m), words(m)) if role_of(m) and not _has_result(m) else ("", "") for m in messages
    )


def first_new(returned: list[Any], sent: list[Any]) -> int:
    """Where the agent's own messages begin, in a list that may repeat those that it was sent."""
    asked, candidates = questions(sent), questions(returned)
    if not asked or not candidates:
        return 0
    # Agents add a system prompt, trim old turns and wrap the user's words, so the question is looked for.
    text = str(words(sent[asked[-1]]))
    said = {at: str(words(returned[at])) for at in candidates}
    found = [at for at in said if said[at] == text] or [at for at in said if text in said[at]]
    first = (found or candidates[: len(asked)])[-1] + 1
    # The input may go on after the question, with calls that were already made.
    for message in sent[asked[-1] + 1 :]:
        if first < len(returned) and _gist(returned[first]) == _gist(message):
            first += 1
    return first


def _has_result(message: dict[str, Any]) -> bool:
    parts = message["content"] if isinstance(message.get("content"), list) else []
    return any(isinstance(part, dict) and part.get("type") == "tool_result" for part in parts)


def _gist(item: Any) -> Any:
    """What stays the same when a framework turns a message into an object of its own."""
    if not role_of(item):
        return item
    calls = [call for call in item.get("tool_calls") or [] if isinstance(call, dict)]
    return role_of(item), words(item) or "", [(call.get("function") or call).get("name") for call in calls]
