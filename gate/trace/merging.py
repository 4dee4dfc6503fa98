"""Merges what two sources tell of the same tool calls."""

from collections.abc import Sequence

from gate.trace.rounds import Made, Round
from gate.trace.traces import ToolCall

# Sources read the clock with different precision.
SLACK = 0.002


def merge_calls(rounds: list[Round], others: Sequence[Made], from_tools: bool) -> None:
    """A call that two sources tell of is one step. One that no reply asked for is added."""
    waiting: dict[str, list[tuple[Round, Made]]] = {}
    for each in rounds:
        for made in each.made:
            waiting.setdefault(made.step.name, []).append((each, made))
    unasked, latest = [], rounds[0]
    for other in others:
        ran, end = other.step, (other.step.start or 0) + (other.step.seconds or 0) + SLACK
        named = waiting.get(ran.name, [])
        ranks = [
            (not other.id or made.id != other.id, made.step.args != ran.args, -_asked_at(each, ran), at)
            for at, (each, made) in enumerate(named)
            if _asked_at(each, ran) <= end or (made.id and made.id == other.id)
        ]
        if ranks:
            latest, made = named.pop(min(ranks)[-1])
            # What the model wrote and read is free of the wrappers that frameworks add.
            told = {
                key: value
                for key in ("args", "result", "media")
                if (value := getattr(made.step, key)) is not None
            }
            told |= {"result": ran.result} if made.written and from_tools and ran.result is not None else {}
            timed = {} if from_tools else {"start": made.step.start, "seconds": made.step.seconds}
            made.step = ran.model_copy(update={**told, **timed, "error": ran.error or made.step.error})
        elif ran.start is None or not any(each.call and each.call.start is not None for each in rounds):
            unasked.append((latest, other))
        else:
            earlier = [each for each in rounds if _asked_at(each, ran) <= ran.start + SLACK]
            unasked.append((earlier[-1], other))
    silent = {each for named in waiting.values() for each, made in named if not made.step.is_answer}
    for each, other in unasked:
        if from_tools and not other.id and (each in silent or any(_within(other, outer) for outer in others)):
            other.update(purpose="inner")
        each.made.append(other)
    for each in {each for each, other in unasked if other.step.start is not None}:
        each.made.sort(key=lambda made: made.step.start or 0)


def _asked_at(each: Round, ran: ToolCall) -> float:
    """When the reply had come, as far as that can be compared with when a tool ran."""
    call = each.call
    return 0 if call is None or call.start is None or ran.start is None else call.start + (call.seconds or 0)


def _within(inner: Made, outer: Made) -> bool:
    start, outer_start = inner.step.start or 0, outer.step.start or 0
    return not inner.step.seconds and outer_start < start < outer_start + (outer.step.seconds or 0)
