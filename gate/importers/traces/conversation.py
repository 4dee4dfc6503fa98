"""Finds the steps, turns and answer of a finished conversation."""

from collections.abc import Sequence

from gate.importers.traces.fields import Raw
from gate.records.messages import Message
from gate.records.traces import Exchange, ModelCall
from gate.records.transcript import steps_from_messages

# Pairing calls with their results takes time that grows with the square of their number.
MAX_CALLS = 5000


def limit_calls(number: int) -> None:
    if number > MAX_CALLS:
        raise ValueError(f"one trace has more than {MAX_CALLS:,} model and tool calls. Split it.")


def conversation(messages: Sequence[Message], awaited: bool = False) -> Raw:
    """The fields of a trace. A last word from the user is a turn only if a reply to it was `awaited`."""
    limit_calls(sum(1 + len(message.calls) for message in messages if message.role == "assistant"))
    steps = steps_from_messages(messages)
    replies = (at for at, step in enumerate(steps) if isinstance(step, ModelCall))
    turns: list[Raw] = []
    asked: list[str] = []
    for message in messages:
        if message.role == "user":
            asked.append(message.content)
        elif message.role == "assistant":
            step = next(replies)
            if asked or not turns:
                turns.append({"input": "\n".join(asked) if asked else None, "first_step": step})
            turns[-1]["answer"] = None if message.calls else message.content
            asked = []
    if asked and awaited:
        turns.append({"input": "\n".join(asked), "first_step": len(steps), "answer": None})
    # A greeting before the user's first word.
    if len(turns) > 1 and turns[0]["input"] is None:
        turns = [turns[1] | {"first_step": 0}, *turns[2:]]
    last = turns[-1] if turns else {"input": "\n".join(asked) or None, "answer": None}
    return {
        "input": last["input"],
        "answer": last["answer"],
        "steps": steps,
        "turns": [Exchange(**turn) for turn in turns] if len(turns) > 1 else [],
    }
