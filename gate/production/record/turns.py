"""Groups the model calls of many conversations at once into turns, and makes a trace of each."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gate.capture.log import append, keep_history
from gate.console import secrets
from gate.masking import Secrets
from gate.trace.builder import TurnSources, as_input, build_trace
from gate.trace.messages import Message, Tool, question_places
from gate.trace.prompts import shared, shortened
from gate.trace.traces import Failure, Feedback, ModelCall, Prompt, ToolCall, Trace
from gate.trace.writer import write_message

MAX_OPEN = 2000
MAX_HELD = 64 << 20
# Roughly what a message costs in memory besides its text, and a reference to one.
_MESSAGE_BYTES, _REFERENCE_BYTES = 1000, 8


@dataclass(eq=False)
class Turn:
    """One user message, and the calls made to answer it."""

    user: str | None
    conversation: str | None
    question: Message | None
    # The credentials of its latest request, to be masked.
    secrets: Secrets
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    started: float = field(default_factory=time.monotonic)
    # What the latest request sent.
    messages: list[Message] = field(default_factory=list)
    calls: list[ModelCall] = field(default_factory=list)
    tools: list[Tool] | None = None
    seconds: float = 0
    size: int = 0
    # While a reply is on its way: takes it in, if enough of it has come.
    catch_up: Callable[[], None] | None = None

    def clock(self) -> float:
        return round(time.monotonic() - self.started, 4)

    @property
    def reply(self) -> Message | None:
        return self.calls[-1].reply if self.calls else None

    def fit(self, messages: list[Message]) -> tuple[bool, bool, bool]:
        """The signs, strongest first, that these messages bring the results that it waits for."""
        asked = self.reply.asked if self.reply and not self.catch_up else []
        tail = _after_question(messages)
        ids = {message.call_id for message in tail} - {None}
        echoed = [(call.name, call.args) for message in tail for call in message.calls][-len(asked) :]
        grown = len(messages) > len(self.messages) == shared(self.messages, messages)
        same_calls = echoed == [(call.name, call.args) for call in asked]
        if not (asked and tail):
            return False, False, False
        by_id = any(call.id in ids for call in asked)
        # With no question, as where the server keeps the history, only an id will do.
        if _question(messages) is None and self.question is not None:
            return by_id, False, False
        return grown and (by_id or same_calls), by_id, grown or (same_calls and not (ids and asked[0].id))

    def trace(self, error: Failure | None) -> Trace:
        # A turn that was joined halfway, as after a retry, has its first steps in its first request.
        sent = self.calls[0].prompt.messages if self.calls and self.calls[0].prompt else []
        start = len(sent) - len(_after_question(sent))
        missed = [
            ModelCall(prompt=Prompt(messages=sent[:at]), reply=message)
            for at, message in enumerate(sent[start:], start)
            if message.role == "assistant"
        ]
        asked = as_input([self.question] if self.question else [])
        sources = TurnSources(asked, from_reply=True, model_calls=shortened([*missed, *self.calls]))
        about: dict[str, Any] = {
            "id": self.id,
            "at": self.at,
            "user": self.user,
            "conversation": self.conversation,
        }
        return build_trace([sources], error=error, seconds=self.seconds, **about)


@dataclass
class TraceLog:
    path: Path
    history: bool
    written: int = 0

    def turn(self, turn: Turn, error: Failure | None) -> None:
        if self.history:
            said = [*turn.messages, *filter(None, [turn.reply])]
            messages = [write_message(secrets().masked(turn.secrets.masked(message))) for message in said]
            keep_history(self.path, turn.id, messages, as_given=False)
        trace = secrets().masked(turn.secrets.masked(turn.trace(error)))
        unwanted: Any = {"turns": True, "log": True, "steps": {"__all__": {"prompt"}}}
        line = trace.model_dump(mode="json", exclude_none=True, exclude=unwanted)
        self.written += append(self.path, line)

    def feedback(self, trace_id: str, feedback: Feedback) -> bool:
        return append(
            self.path, {"feedback_for": trace_id, "feedback": secrets().masked(feedback).model_dump()}
        )


class Turns:
    def __init__(self, log: TraceLog, patience: float) -> None:
        self.log = log
        self._patience = patience
        # Those used least recently come first.
        self._open: dict[Turn, None] = {}

    def begin(
        self, messages: list[Message], user: str | None, conversation: str | None, keys: Secrets
    ) -> Turn:
        """The turn that a request goes on with, or a new one."""
        question = _question(messages)
        alike = [
            turn
            for turn in self._open
            if (turn.user, turn.conversation) == (user, conversation) and question in (turn.question, None)
        ]
        # A client may act on a stream's last event before the stream is closed.
        for turn in alike if _after_question(messages) else []:
            if turn.catch_up:
                turn.catch_up()
        fits = {turn: fit for turn in alike if any(fit := turn.fit(messages))}
        turn = max(fits, key=fits.__getitem__) if fits else Turn(user, conversation, question, keys)
        kept = shared(turn.messages, messages)
        earlier = turn.messages[:kept]
        if question is None and turn.reply and not any(message.calls for message in messages):
            # The server keeps the history, and the request holds only what is new.
            earlier = [*turn.messages, turn.reply]
        turn.messages, turn.secrets = earlier + messages[kept:], keys
        turn.size += _size(messages[kept:]) + _REFERENCE_BYTES * len(turn.messages)
        self._open.pop(turn, None)
        self._open[turn] = None
        return turn

    def add(self, turn: Turn, call: ModelCall, error: Failure | None) -> None:
        turn.calls.append(
            call.model_copy(update={"prompt": Prompt(messages=turn.messages, tools=turn.tools)})
        )
        turn.seconds, turn.catch_up = turn.clock(), None
        turn.size += _size([call.reply] if call.reply else [])
        if error or not (call.reply and _waits(call.reply)):
            self._end(turn, error)
        held = sum(each.size for each in self._open)
        for oldest in self._waiting():
            if len(self._open) <= MAX_OPEN and held <= MAX_HELD:
                break
            held -= oldest.size
            self._abandon(oldest, "too many turns were waiting for their tools", blameless=True)

    def sweep(self) -> None:
        for turn in self._waiting():
            if turn.clock() - turn.seconds > self._patience:
                self._abandon(turn, "the agent did not come back with its tools' results", blameless=False)

    def close(self) -> None:
        for turn in list(self._open):
            self._abandon(turn, "recording stopped before the agent came back with its tools' results", False)

    def _waiting(self) -> list[Turn]:
        return [turn for turn in self._open if not turn.catch_up]

    def _abandon(self, turn: Turn, why: str, blameless: bool) -> None:
        self._end(turn, Failure(category="abandoned", message=why, blameless=blameless))

    def _end(self, turn: Turn, error: Failure | None) -> None:
        if turn in self._open:
            del self._open[turn]
            self.log.turn(turn, error)


def _waits(reply: Message) -> bool:
    return any(not ToolCall(name=call.name).is_answer for call in reply.asked)


def _question(messages: list[Message]) -> Message | None:
    return next((messages[at] for at in question_places(messages)[-1:]), None)


def _after_question(messages: list[Message]) -> list[Message]:
    return messages[max(question_places(messages), default=-1) + 1 :]


def _size(messages: list[Message]) -> int:
    return sum(_MESSAGE_BYTES + len(message.content) + len(str(message.calls)) for message in messages)
