"""The one builder of traces. It merges whatever sources a run has, and notes what they do not show."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gate.store.decoding import parsed
from gate.text import as_text
from gate.trace.fields import Raw
from gate.trace.merging import merge_calls
from gate.trace.messages import Message, question_places
from gate.trace.rounds import Made, Round, Rounds
from gate.trace.textcalls import add_written_calls
from gate.trace.thinking import split_thinking
from gate.trace.traces import Exchange, ModelCall, Prompt, Step, Trace
from gate.trace.writer import write_message

# Pairing calls with their results takes time that grows with the square of their number.
MAX_CALLS = 5000
_TO_CALL = ("tool_call", "tool_calls", "tool_use", "function_call")
_NOT_LISTED = "a reply stopped to call a tool, and does not say which. Record the model's replies whole"


@dataclass
class TurnSources:
    """What is known of one turn."""

    input: Any = None
    # As the agent gave it. With `from_reply`, the model's last word is the answer.
    answer: str | None = None
    from_reply: bool = False
    seconds: float | None = None
    # Seen by a proxy or in spans, with prompts as a trace keeps them.
    model_calls: Sequence[ModelCall] = ()
    # Returned or logged. The first `given` of them are what the agent was told.
    messages: Sequence[Message] = ()
    given: int = 0
    # What else is known of the model call behind a reply among them, by the reply's number.
    about_replies: dict[int, Raw] = field(default_factory=dict)
    # Told by the tools themselves: fakes, marked tools and their spans.
    ran: Sequence[Made] = ()


def build_trace(
    turns: Sequence[TurnSources], *, keep_turns: bool = False, answer_tools: Sequence[str] = (), **known: Any
) -> Trace:
    """`known` holds the trace's other fields. Its `blind` is a gap that only the source can know of."""
    witnessed, told = Rounds(), _Told()
    seen = [[witnessed.add(call) for call in turn.model_calls] for turn in turns]
    said = [told.rounds(turn, with_prompts=not any(seen)) for turn in turns]
    steps: list[Step] = []
    exchanges, unsure = [], dict[str, str]()
    for turn, own, listed in zip(turns, seen, said, strict=True):
        rounds = [Round(None), *(own or listed)]
        answer = None if turn.from_reply else split_thinking(turn.answer or "")[0]
        unsure |= add_written_calls(rounds, answer)
        if own:
            add_written_calls(listed, answer)
            merge_calls(rounds, [made for each in listed for made in each.made], from_tools=False)
        merge_calls(rounds, turn.ran, from_tools=True)
        _mark_answers(rounds, answer, answer_tools)
        answer = _last_word(rounds[-1]) if turn.from_reply else turn.answer
        exchanges.append(
            Exchange(input=turn.input, answer=answer, first_step=len(steps), seconds=turn.seconds)
        )
        for each in rounds:
            steps += [*filter(None, [each.call]), *(made.step for made in each.made)]
    last = exchanges[-1] if exchanges else Exchange()
    hidden = any(isinstance(step, ModelCall) and hides_calls(step) for step in steps)
    gaps = [
        _unknown(witnessed.unknown + told.all.unknown),
        unsure.pop("", None),
        _NOT_LISTED if hidden and not any(turn.ran for turn in turns) else None,
        known.pop("blind", None),
    ]
    fields = {"input": last.input, "answer": None if known.get("error") else last.verbatim or last.answer}
    return Trace(
        **fields | known,
        steps=steps,
        turns=exchanges if keep_turns or len(exchanges) > 1 else [],
        blind=next(filter(None, gaps), None),
        unsure=unsure or None,
    )


def split_turns(messages: Sequence[Message], awaited: bool = False) -> list[TurnSources]:
    """The turns of a logged conversation. A last word from the user is one only if a reply was `awaited`."""
    limit_calls(sum(1 + len(message.calls) for message in messages if message.role == "assistant"))
    turns: list[TurnSources] = []
    start, asked, answered = 0, list[Message](), False
    questions = set(question_places(messages))
    for at, message in enumerate([*messages, None]):
        # A greeting before the user's first word belongs to the first turn.
        if message is None or (at in questions and asked and answered):
            if answered or awaited or not turns:
                turns.append(TurnSources(as_input(asked), from_reply=answered, messages=messages[start:at]))
            start, asked = at, []
        if message and at in questions:
            asked, answered = [*asked, message], False
        answered = answered or bool(message and message.role == "assistant")
    return turns


def as_input(asked: Sequence[Message]) -> Any:
    """What the user said: text where that is all of it."""
    if any(message.media or message.role != "user" for message in asked):
        return [write_message(message) for message in asked]
    return "\n".join(message.content for message in asked) or None


def limit_calls(number: int) -> None:
    if number > MAX_CALLS:
        raise ValueError(f"one trace has more than {MAX_CALLS:,} model and tool calls. Split it.")


def hides_calls(call: ModelCall) -> bool:
    """The model stopped to call tools, and its reply as recorded names none."""
    return str(call.finish).lower() in _TO_CALL and not (call.reply and call.reply.calls)


class _Told:
    """Takes each reply in a list of messages for one model call."""

    def __init__(self) -> None:
        self.all = Rounds()
        self._sent = 0
        self._unsent: list[Message] = []

    def rounds(self, turn: TurnSources, with_prompts: bool) -> list[Round]:
        rounds: list[Round] = []
        for at, message in enumerate(turn.messages):
            if message.role == "assistant" and at >= turn.given:
                prompt = Prompt(kept=self._sent, messages=self._unsent)
                about = turn.about_replies.get(len(rounds), {})
                rounds.append(self.all.add(ModelCall(prompt=prompt, reply=message, **about)))
                self._sent, self._unsent = self._sent + len(self._unsent), []
            self._unsent.append(message)
        self.all.hear(self._unsent)
        for each in () if with_prompts else rounds:
            each.call = each.call and each.call.model_copy(update={"prompt": None})
        return rounds


def _mark_answers(rounds: list[Round], answer: str | None, answer_tools: Sequence[str]) -> None:
    """LangChain has the model give a structured answer as a call to a tool that is named after its type."""
    for each in rounds:
        for made in each.made:
            step = made.step
            acknowledged = (step.result or "").startswith("Returning structured response:")
            returned = each is rounds[-1] and step.result is None and _holds(parsed(answer), step.args)
            if acknowledged or returned or step.name in answer_tools:
                made.update(purpose="answer")


def _holds(answer: Any, args: Any) -> bool:
    """A type's defaults may fill in what the model left out."""
    if not (isinstance(answer, dict) and isinstance(args, dict) and args):
        return False
    return {key: value for key, value in answer.items() if key in args or value} == args


def _last_word(last: Round) -> str | None:
    reply = last.call and last.call.reply
    if answers := [
        made.step.args for made in last.made if made.step.is_answer and made.step.args is not None
    ]:
        only = isinstance(answers[-1], dict) and answers[-1].keys() == {"answer"}
        return as_text(answers[-1]["answer"] if only else answers[-1])
    if not (last.call and reply) or reply.asked or hides_calls(last.call):
        return None
    return reply.content


def _unknown(kinds: list[str]) -> str | None:
    if not kinds:
        return None
    return (
        f"the run holds something that the gate cannot read, and that may be a tool call ({kinds[0]}). "
        "Upgrade the gate, or have the agent use function calls"
    )
