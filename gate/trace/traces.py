"""One run of an agent: what it was asked, each step that it took, and how it ended."""

import hashlib
import json
import re
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from gate.store.records import Record
from gate.text import as_text
from gate.trace.messages import Message, Tool, question_places
from gate.trace.reader import given_messages, read_messages
from gate.trace.thinking import split_thinking

# smolagents, Pydantic AI and ADK have the model give its answer as a call to one of these.
_ANSWER_TOOL = re.compile(r"final_answer|final_result(_\w+)?|set_model_response")


class Prompt(Record):
    """What a model call sent. In a trace, what repeats the call before it is left out."""

    # How many leading messages are those of the call before.
    kept: int = 0
    messages: list[Message] = []
    # How many characters the first of these leaves out, as those of the message that had its place.
    kept_text: int | None = None
    # Other messages that were sent before: by place here, their number among all the trace's `messages`.
    repeats: dict[int, int] | None = None
    # None where they are those of the call before.
    tools: list[Tool] | None = None
    options: dict[str, Any] = Field(default_factory=dict)


class Choice(Record):
    """A step that the model took, with its chance by the model's own odds."""

    step: str
    chance: float
    # The likeliest step in its place, if it was not sure.
    rival: str | None = None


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
    # In US dollars. None where the price is not known.
    dollars: float | None = None
    # Seconds into the trace.
    start: float | None = None
    seconds: float | None = None
    seed: int | None = None
    cached: bool = False
    # None where the model's odds are not known.
    choices: list[Choice] | None = None
    # Texts in its prompt that differ from run to run with no change to the agent, such as the time.
    varied: list[str] | None = None


class ToolCall(Record):
    kind: Literal["tool"] = "tool"
    name: str
    # None where the arguments, or the result, were not seen. That is not the same as empty.
    args: Any = None
    result: str | None = None
    error: bool = False
    start: float | None = None
    seconds: float | None = None
    # Images in the result, as in `Message.media`.
    media: list[str] | None = None
    # An "answer" only carries the agent's answer. An "inner" call was made by another tool.
    purpose: Literal["answer", "inner"] | None = None

    @property
    def is_answer(self) -> bool:
        return (self.purpose == "answer" or _ANSWER_TOOL.fullmatch(self.name) is not None) and not self.error


Step = Annotated[ModelCall | ToolCall, Field(discriminator="kind")]


class Failure(Record):
    category: str
    message: str
    # The fault was not the agent's, so the trace says nothing about it.
    blameless: bool = False


# The category of a failure of the simulated user.
USER_FAULT = "simulated_user"
STOPPED = Failure(
    category="stopped", message="the gate stopped this trial, because it had already failed", blameless=True
)


class Answered(Record):
    input: Any = None
    answer: str | None = None
    # The answer as it was given, where thinking stood in it.
    verbatim: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _set_thinking_aside(cls, fields: Any) -> Any:
        """Here, so that it holds for stored traces too."""
        if isinstance(fields, dict) and isinstance(given := fields.get("answer"), str):
            answer, thinking = split_thinking(given)
            if thinking is not None:
                return {**fields, "answer": answer, "verbatim": given}
        return fields


class Exchange(Answered):
    """One turn of a conversation."""

    # Where its steps begin among those of the trace.
    first_step: int = 0
    seconds: float | None = None


class Feedback(Record):
    # None for a comment that takes no side.
    good: bool | None = None
    comment: str | None = None


class Trace(Answered):
    # These six are for traces from production.
    id: str | None = None
    at: datetime | None = None
    user: str | None = None
    conversation: str | None = None
    feedback: Feedback | None = None
    # The case or task that it is a run of.
    case: str | None = None

    steps: list[Step] = []
    # Only where the case has turns. The input and the answer are then the last turn's.
    turns: list[Exchange] = []
    # The agent crashed, hung or gave no answer.
    error: Failure | None = None
    seconds: float | None = None
    # Why calls may be missing, where they may: to any tool, and to certain tools.
    blind: str | None = None
    unsure: dict[str, str] | None = None
    # Where only marked tools showed their calls: those tools, and the other functions beside them.
    marked: list[str] | None = None
    unmarked: list[str] | None = None
    # Some of the files that the agent wrote in its folder.
    wrote: list[str] | None = None
    # The end of what the agent printed.
    log: str = ""

    def turn(self, at: int) -> "Trace":
        """One turn, counted from 0, as a trace of its own."""
        turn, following = self.turns[at], self.turns[at + 1 : at + 2]
        steps = self.steps[turn.first_step : following[0].first_step if following else None]
        update = {key: value for key, value in turn if key != "first_step"}
        return self.model_copy(update=update | {"steps": steps, "turns": []})

    @property
    def input_messages(self) -> list[Message]:
        """Empty unless the input is a list of messages."""
        return read_messages(given_messages(self.input), whole=True)

    @property
    def asked(self) -> str:
        """What the user said, over all turns."""
        if self.turns:
            return " / ".join(as_text(turn.input) for turn in self.turns)
        given = self.input_messages
        asked = question_places(given)
        return given[asked[-1]].content if asked else "" if self.input is None else as_text(self.input)

    @property
    def opening(self) -> str:
        """What the user came for. Later turns are mostly details and consent."""
        return as_text(self.turns[0].input) if self.turns else self.asked

    @property
    def digest(self) -> str:
        """Equal for runs that did and said the same, whatever they cost."""
        calls = [(call.name, call.args, call.result) for call in self.tool_calls]
        turns = [(turn.input, turn.verbatim or turn.answer) for turn in self.turns]
        seen = [self.input, turns, calls, self.verbatim or self.answer, self.error and self.error.category]
        return hashlib.sha256(json.dumps(seen, sort_keys=True).encode()).hexdigest()[:20]

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [step for step in self.steps if isinstance(step, ToolCall)]

    @property
    def model_calls(self) -> list[ModelCall]:
        return [step for step in self.steps if isinstance(step, ModelCall)]

    @property
    def was_stopped(self) -> bool:
        return self.error == STOPPED

    @property
    def choices(self) -> list[Choice] | None:
        """None unless the odds of every tool call are known."""
        calls = [
            call for call in self.model_calls if call.choices is not None or (call.reply and call.reply.calls)
        ]
        if not calls or any(call.choices is None for call in calls):
            return None
        return [choice for call in calls for choice in call.choices or []]

    @property
    def tokens(self) -> int | None:
        """None unless every model call that was answered says what it used."""
        calls = [call for call in self.model_calls if not call.error]
        if not calls or any(call.input_tokens is None and call.output_tokens is None for call in calls):
            return None
        return sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in calls)

    @property
    def dollars(self) -> float | None:
        """None unless every model call that was answered has a price."""
        prices = [call.dollars for call in self.model_calls if not call.error]
        return None if not prices or None in prices else sum(filter(None, prices))
