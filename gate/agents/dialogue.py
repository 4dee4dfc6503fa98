"""The user's side of one trial: what is said at each turn, and what came back."""

import re
import secrets
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

from gate.agents.user import SimulatedUser, Turn
from gate.capture.shapes import as_messages, questions, words
from gate.dataset.cases import Case
from gate.dataset.settings import Conversation
from gate.dataset.tools import Response
from gate.proxy.session import Session
from gate.text import as_text
from gate.trace.fields import Raw
from gate.trace.prompts import PromptLog
from gate.trace.reader import given_messages
from gate.trace.replayed import Played, Watched, read_returned, replayed_trace
from gate.trace.rounds import Made
from gate.trace.traces import STOPPED, Failure, ModelCall, Prompt, ToolCall, Trace
from gate.trace.writer import portable

_HISTORY = ("history", "chat_history", "message_history", "messages")
_MESSAGES = (*_HISTORY, "msgs", "conversation")
_TEXT = ("text", "message", "msg", "prompt", "question", "query", "user_input", "user_message")
_IDS = ("session_id", "thread_id", "conversation_id")
# The parameters that a function may need besides its input.
FILLED_IN = (*_HISTORY, *_IDS)
_GIVEN = {"context": "context", "deps": "context", "state": "state"}
_LIST = re.compile(r"\b(list|sequence|iterable)\b", re.IGNORECASE)
_STR = re.compile(r"str|<class 'str'>")


class RealCall(NamedTuple):
    """A call that a fake could have answered, with the value that the agent's code got."""

    tool: str
    args: Any
    response: Response
    # It called a model or steered the agent, so a fake would hide what happens there.
    must_run: bool


class Dialogue:
    def __init__(
        self, case: Case, session: Session, style: Conversation | None, user: SimulatedUser | None = None
    ) -> None:
        """With no `style`, a single input goes as it is written."""
        self.case, self.session, self._style = case, session, style
        # New each time, so that a service which remembers conversations never resumes an old one.
        self.id = secrets.token_hex(16)
        self.said: list[Played] = []
        self.watched = Watched()
        self.real_calls: list[RealCall] = []
        self.messages: list[Raw] = []
        self._inputs: list[Any] = [turn.input for turn in case.turns] or [case.input] * (
            case.input is not None
        )
        # None once it has no more to say.
        self._user = user
        if style == "text" and isinstance(case.input, list) and (fixed := as_messages(case.input)):
            # Nothing can be planted in the agent's memory, so it is led through the earlier turns.
            asked = [words(fixed[at]) for at in questions(fixed)]
            self._inputs = asked or self._inputs

    @property
    def is_long(self) -> bool:
        return len(self._inputs) > 1

    @property
    def more(self) -> bool:
        """Whether another turn may follow."""
        return len(self.said) < len(self._inputs) or self._user is not None

    async def goes_on(self) -> bool:
        """Whether another turn does follow. The time that the user takes to decide is not the agent's."""
        if self._user and len(self.said) == len(self._inputs):
            turns = [Turn(each.input, each.returned.answer if each.returned else "") for each in self.said]
            text = None
            with self.session.paused():
                try:
                    text = await self._user.next(turns)
                except Exception as reason:
                    self.session.halt(reason)
            self._inputs += filter(None, [text])
            self._user = self._user if text else None
        return self.more

    @property
    def is_leading_up(self) -> bool:
        """The turn in hand is only history for the case's input."""
        return self.more and not self.case.is_conversation

    def say(self) -> Any:
        """Begins the next turn, and gives what the agent is to be called with."""
        input = self._inputs[len(self.said)]
        if not self.case.is_conversation:
            # The trace begins with the last of these turns.
            self.session.prompts = PromptLog()
        self.said.append(Played(input, len(self.session.calls), self.session.spent() if self.said else 0))
        given = given_messages(input) or [{"role": "user", "content": as_text(input)}]
        self.messages = [*self.messages, *portable(given)]
        self.session.seeds.begin_turn(as_text(words(message)) for message in given)
        if self._style in (None, "text") or not (as_messages(input) or isinstance(input, str)):
            return input
        if self._style == "state":
            return {**(input if isinstance(input, dict) else {}), "messages": self.messages}
        return self.messages

    def hear(self, value: Any) -> None:
        # A function's last answer comes twice if it was not known to be the last.
        if self.said[-1].returned:
            return
        opens = len(self.said) == 1 or not self.case.is_conversation
        returned = self.said[-1].returned = read_returned(value, self.messages, with_history=opens)
        self.messages = [*self.messages, *returned.added]

    def tool_ran(self, call: ToolCall) -> None:
        """It has just ended."""
        start = max(0, round(self.session.spent() - (call.seconds or 0), 4))
        self.said[-1].ran.append(Made(call.model_copy(update={"start": start})))

    def so_far(self, prompt: Prompt) -> Trace:
        """As if the trial were stopped before it sends this prompt, which holds its last tools' results."""
        unsent = ModelCall(prompt=copy(self.session.prompts).shorten(prompt))
        trace = self.trace(STOPPED, "", [unsent])
        return trace.model_copy(update={"steps": [step for step in trace.steps if step is not unsent]})

    def trace(self, error: Failure | None, log: str, unsent: Sequence[ModelCall] = ()) -> Trace:
        case, session = self.case, self.session
        # Turns that only led up to the case's input are history, as they are for an agent that is given them.
        played, known = (self.said, {}) if case.is_conversation else (self.said[-1:], {"input": case.input})
        if session.unread:
            known["blind"] = (
                f"the agent used {session.unread}, whose replies the gate cannot read. Use a chat API"
            )
        seen = [*session.calls, *unsent], self.watched, session.spent()
        return replayed_trace(played, *seen, keep_turns=case.is_conversation, error=error, log=log, **known)


class Signature:
    def __init__(self, found: Mapping[str, Any]) -> None:
        parameters: dict[str, str] = found.get("parameters", {})
        self._first, *self._rest = parameters or [""]
        self._type = parameters.get(self._first, "")
        self._is_graph = found.get("module", "").startswith("langgraph.")
        self._history = next((name for name in self._rest if name in _HISTORY), None)
        self._found = found
        self.is_object: bool = found.get("is_object", False)

    def takes(self, given: Collection[str]) -> list[str]:
        """The function's parameters for these of a case's context and state."""
        return [name for name in self._rest if _GIVEN.get(name) in given]

    def unfilled(self, given: Collection[str]) -> list[str]:
        """The parameters that the gate has no value for."""
        filled = (self._history, *_IDS, *self.takes(given))
        return [name for name in self._found.get("required", ())[1:] if name not in filled]

    @property
    def style(self) -> Conversation | None:
        if self.is_object:
            # It keeps its own history.
            return "text" if self._found["takes_text"] else None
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
