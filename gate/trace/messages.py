"""Chat messages, in one shape whichever API or log carried them."""

from collections.abc import Sequence
from typing import Any

from gate.capture.shapes import turn_starts
from gate.store.records import Record


class Call(Record):
    name: str
    # An object, or the text that the model wrote where that was not JSON. None if it was not recorded.
    args: Any = None
    id: str | None = None
    # Set where the model's provider ran the call itself, in the course of the reply.
    hosted: bool | None = None
    result: str | None = None
    error: bool | None = None


class Message(Record):
    role: str
    content: str = ""
    calls: list[Call] = []
    # On a tool's result: the call that it answers, as far as the sender said.
    call_id: str | None = None
    name: str | None = None
    error: bool = False
    thinking: str | None = None
    # Each attachment as a URL or, where there is none to give, as its kind.
    media: list[str] | None = None
    # The kinds of part that the reader does not know. Any of them may be a call.
    unknown: list[str] | None = None

    @property
    def asked(self) -> list[Call]:
        """The calls that are left for the agent to run."""
        return [call for call in self.calls if not call.hosted]


class Tool(Record):
    name: str
    description: str = ""
    parameters: Any = None


def question_places(messages: Sequence[Message]) -> list[int]:
    return turn_starts((message.role, message.content) for message in messages)
