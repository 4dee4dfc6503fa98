"""The user's side of one trial: what is said at each turn, and what came back."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from gate.capture.shapes import as_messages
from gate.records.cases import Case
from gate.records.messages import read_content
from gate.records.settings import Conversation
from gate.records.text import as_text
from gate.records.traces import ModelCall
from gate.replay.returned import Raw, Returned, read_returned


class Clock(Protocol):
    """A trial's time, which stands still while the trial waits its turn at the model."""

    @property
    def halted(self) -> asyncio.Future[None]: ...

    @property
    def calls(self) -> Sequence[ModelCall]: ...

    def spent(self) -> float: ...

    def paused(self) -> AbstractContextManager[float]: ...

    def halt(self, reason: Exception) -> None: ...


@dataclass
class Said:
    input: Any
    # How many model calls, and seconds, came before this turn.
    first_call: int
    start: float
    returned: Returned | None = None


class Dialogue:
    def __init__(self, case: Case, clock: Clock, style: Conversation | None) -> None:
        """With no `style`, a single input goes as it is written."""
        self.case, self.clock, self._style = case, clock, style
        # New each time, so that a service which remembers conversations never resumes an old one.
        self.id = secrets.token_hex(16)
        self.said: list[Said] = []
        self.messages: list[Raw] = []
        self._inputs: list[Any] = [turn.input for turn in case.turns] or [case.input]
        if style == "text" and isinstance(case.input, list) and (fixed := as_messages(case.input)):
            # Nothing can be planted in the agent's memory, so it is led through the earlier turns.
            asked = [read_content(message.get("content")) for message in fixed if message["role"] == "user"]
            self._inputs = asked or self._inputs

    @property
    def is_long(self) -> bool:
        return len(self._inputs) > 1

    @property
    def more(self) -> bool:
        return len(self.said) < len(self._inputs)

    def say(self) -> Any:
        """Begins the next turn, and gives what the agent is to be called with."""
        input = self._inputs[len(self.said)]
        self.said.append(Said(input, len(self.clock.calls), self.clock.spent() if self.said else 0))
        fixed = as_messages(input)
        self.messages = [*self.messages, *(fixed or [{"role": "user", "content": as_text(input)}])]
        if self._style in (None, "text") or not (fixed or isinstance(input, str)):
            return input
        if self._style == "state":
            return {**(input if isinstance(input, dict) else {}), "messages": self.messages}
        return self.messages

    def hear(self, value: Any) -> None:
        returned = self.said[-1].returned = read_returned(value, self.messages)
        self.messages = [*self.messages, *returned.added]
