"""Puts what the agent returned and what the proxy saw into one trace."""

from itertools import accumulate

from gate.records.messages import read_message
from gate.records.traces import Exchange, ModelCall, Prompt, Step, Trace
from gate.records.transcript import steps_from_calls, steps_from_messages
from gate.replay.agents import Ending
from gate.replay.dialogue import Dialogue, Said

_BLIND = (
    "none of the agent's model calls passed the gate's proxy. Let its client read OLLAMA_HOST or "
    "OPENAI_BASE_URL instead of a fixed address (for a service, see --proxy-port), "
    "or return the list of messages"
)


def build_trace(dialogue: Dialogue, ending: Ending) -> Trace:
    case, seconds = dialogue.case, dialogue.clock.spent()
    # Turns that only led up to the case's input are history, as they are for an agent that is given them.
    said = dialogue.said if case.turns else dialogue.said[-1:]
    calls = dialogue.clock.calls[said[0].first_call :] if said else []
    if calls:
        steps = steps_from_calls(calls)
        firsts = [*_model_steps(steps), len(steps)]
        starts = [firsts[turn.first_call - said[0].first_call] for turn in said]
    else:
        parts = [_returned_steps(turn) for turn in said]
        steps = [step for part in parts for step in part]
        starts = [0, *accumulate(map(len, parts))]
    ends = [*(turn.start for turn in said[1:]), seconds]
    turns = [
        Exchange(
            input=turn.input,
            answer=turn.returned.answer if turn.returned else None,
            first_step=first,
            seconds=round(end - turn.start, 4),
        )
        for turn, first, end in zip(said, starts, ends, strict=False)
    ]
    listed = said and all(turn.returned and turn.returned.messages for turn in said)
    return Trace(
        input=turns[-1].input if case.turns and turns else case.input,
        answer=None if ending.error or not turns else turns[-1].answer,
        steps=steps,
        turns=turns if case.turns else [],
        error=ending.error,
        seconds=round(seconds - (said[0].start if said else 0), 4),
        blind=None if calls or listed else _BLIND,
        log=ending.log,
    )


def _model_steps(steps: list[Step]) -> list[int]:
    return [at for at, step in enumerate(steps) if isinstance(step, ModelCall)]


def _returned_steps(turn: Said) -> list[Step]:
    """The steps in a returned list, without those of the history that the agent was given."""
    if not turn.returned or not turn.returned.messages:
        return []
    messages = [read_message(raw) for raw in turn.returned.messages]
    steps = steps_from_messages(messages)
    replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
    for at, step in zip(replies, _model_steps(steps), strict=True):
        if at >= turn.returned.given:
            first = steps[step].model_copy(update={"prompt": Prompt(messages=messages[:at])})
            return [first, *steps[step + 1 :]]
    return []
