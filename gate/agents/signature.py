"""Tells from a function's signature how it takes a conversation."""

import re
from collections.abc import Mapping
from typing import Any

from gate.agents.dialogue import Dialogue
from gate.capture.shapes import words
from gate.dataset.settings import Conversation

_HISTORY = ("history", "chat_history", "message_history", "messages")
_MESSAGES = (*_HISTORY, "msgs", "conversation")
_TEXT = ("text", "message", "msg", "prompt", "question", "query", "user_input", "user_message")
_IDS = ("session_id", "thread_id", "conversation_id")
_LIST = re.compile(r"\b(list|sequence|iterable)\b", re.IGNORECASE)
_STR = re.compile(r"str|<class 'str'>")


class Signature:
    def __init__(self, found: Mapping[str, Any]) -> None:
        parameters: dict[str, str] = found.get("parameters", {})
        self._first, *self._rest = parameters or [""]
        self._type = parameters.get(self._first, "")
        self._is_graph = found.get("module", "").startswith("langgraph.")
        self._history = next((name for name in self._rest if name in _HISTORY), None)

    @property
    def style(self) -> Conversation | None:
        if self._is_graph:
            return "state"
        if self._history:
            return "messages"
        if _STR.fullmatch(self._type):
            return "text"
        if self._first in _MESSAGES or _LIST.search(self._type):
            return "messages"
        return "text" if self._first in _TEXT else None

    def call(self, dialogue: Dialogue) -> dict[str, Any]:
        """Begins the next turn, and gives the function's arguments for it."""
        first = dialogue.say()
        named: dict[str, Any] = {name: dialogue.id for name in self._rest if name in _IDS}
        if self._history and first is dialogue.messages:
            named[self._history], first = first[:-1], words(first[-1])
        elif self._history:
            named[self._history] = []
        return {"args": [first], "kwargs": named, "more": dialogue.more}
