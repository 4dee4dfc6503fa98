"""One run of an agent: what it was asked, each step that it took, and how it ended."""

import hashlib
import json
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from gate.records.base import Record
from gate.records.messages import Message, Tool, objects, read_content
from gate.records.text import as_text


class Prompt(Record):
    """What a model call sent. In a trace, what repeats the call before it is left out."""

    # How many leading messages are those of the call before.
    kept: int = 0
    messages: list[Message] = []
    # None where they are those of the call before.
    tools: list[Tool] | None = None
    options: dict[str, Any] = {}


class ModelCall(Record):
    kind: Literal["model"] = "model"
    model: str | None = None
    digest: str | None = None
    prompt: Prompt | None = None
    reply: Message | None = None
    finish: str | None = None
    error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # Seconds into the trace.
    start: float | None = None
    seconds: float | None = None
    seed: int | None = None
    cached: bool = False


class ToolCall(Record):
    kind: Literal["tool"] = "tool"
    name: str
    # None where the arguments, or the result, were not seen. That is not the same as empty.
    args: Any = None
    result: str | None = None
    error: bool = False
    start: float | None = None
    seconds: float | None = None

    @property
    def is_answer(self) -> bool:
        """smolagents and Pydantic AI have the model give its answer as a call."""
        return self.name in ("final_answer", "final_result") and not self.error


Step = Annotated[ModelCall | ToolCall, Field(discriminator="kind")]


class Failure(Record):
    category: str
    message: str
    # The fault was not the agent's, so the trace says nothing about it.
    blameless: bool = False


class Exchange(Record):
    """One turn of a conversation."""

    input: Any = None
    answer: str | None = None
    # Where its steps begin among those of the trace.
    first_step: int = 0
    seconds: float | None = None


class Feedback(Record):
    # None for a comment that takes no side.
    good: bool | None = None
    comment: str | None = None


class Trace(Record):
    # These six are for traces from production.
    id: str | None = None
    at: datetime | None = None
    user: str | None = None
    conversation: str | None = None
    feedback: Feedback | None = None
    # The case or task that it is a run of.
    case: str | None = None

    input: Any = None
    answer: str | None = None
    steps: list[Step] = []
    # Only where the case has turns. The input and the answer above are then the last turn's.
    turns: list[Exchange] = []
    # The agent crashed, hung or gave no answer.
    error: Failure | None = None
    seconds: float | None = None
    # Why the agent's tool calls could not be seen, where they could not.
    blind: str | None = None
    # The end of what the agent printed.
    log: str = ""

    def turn(self, at: int) -> "Trace":
        """One turn, counted from 0, as a trace of its own."""
        turn, following = self.turns[at], self.turns[at + 1 : at + 2]
        steps = self.steps[turn.first_step : following[0].first_step if following else None]
        update = {
            "input": turn.input,
            "answer": turn.answer,
            "steps": steps,
            "seconds": turn.seconds,
            "turns": [],
        }
        return self.model_copy(update=update)

    @property
    def asked(self) -> str:
        """What the user said, over all turns."""
        if self.turns:
            return " / ".join(as_text(turn.input) for turn in self.turns)
        said = [read_content(raw.get("content")) for raw in objects(self.input) if raw.get("role") == "user"]
        return said[-1] if said else "" if self.input is None else as_text(self.input)

    @property
    def opening(self) -> str:
        """What the user came for. Later turns are mostly details and consent."""
        return as_text(self.turns[0].input) if self.turns else self.asked

    @property
    def digest(self) -> str:
        """Equal for runs that did and said the same, whatever they cost."""
        calls = [(call.name, call.args, call.result) for call in self.tool_calls]
        turns = [(turn.input, turn.answer) for turn in self.turns]
        seen = [self.input, turns, calls, self.answer, self.error and self.error.category]
        return hashlib.sha256(json.dumps(seen, sort_keys=True).encode()).hexdigest()[:20]

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [step for step in self.steps if isinstance(step, ToolCall)]

    @property
    def model_calls(self) -> list[ModelCall]:
        return [step for step in self.steps if isinstance(step, ModelCall)]

    @property
    def tokens(self) -> int | None:
        """None unless every model call that was answered says what it used."""
        calls = [call for call in self.model_calls if not call.error]
        if not calls or any(call.input_tokens is None and call.output_tokens is None for call in calls):
            return None
        return sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in calls)
