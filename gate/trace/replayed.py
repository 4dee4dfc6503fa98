"""The trace of a trial: what the agent returned, and what the gate saw of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gate.capture.shapes import as_messages, first_new, role_of, stated_answer
from gate.store.records import Record
from gate.text import as_text
from gate.trace.builder import TurnSources, build_trace
from gate.trace.messages import Message
from gate.trace.reader import read_messages
from gate.trace.rounds import Made
from gate.trace.textcalls import is_source
from gate.trace.thinking import split_thinking
from gate.trace.traces import ModelCall, Trace
from gate.trace.writer import portable

_HOW = (
    "Let its client read OLLAMA_HOST or OPENAI_BASE_URL instead of a fixed address (for a service, see "
    "--proxy-port), or return the list of messages"
)
_UNPROXIED = f"none of the agent's model calls passed the gate's proxy. {_HOW}"
_BYPASSED = f"some of the agent's model calls went around the gate's proxy. {_HOW}"
# A guardrail that rightly ends a run looks the same from the proxy.
ONLY_SIDE_CALLS = (
    f"the model calls that passed the gate's proxy neither offered a tool nor gave the answer. {_HOW}"
)


@dataclass(frozen=True)
class Returned:
    answer: str
    # What it adds to the conversation, as the agent can be given it again.
    added: list[Any]
    # The first `given` of these were there before the agent ran.
    messages: list[Message] = field(default_factory=list)
    given: int = 0
    # Whether they are all of the turn's messages.
    whole: bool = False


def read_returned(value: Any, sent: list[Any], with_history: bool = True) -> Returned:
    """`sent` is the conversation that the agent was answering."""
    listed = as_messages(value)
    # The last message alone does not show what was called before it.
    alone = listed is None and role_of(value) == "assistant" and as_messages([value])
    if not (raw := listed or alone):
        return Returned(as_text(value), [{"role": "assistant", "content": as_text(value)}])
    start = first_new(raw, sent)
    earlier = read_messages(raw[0 if with_history else max(0, start - 1) : start], whole=True)
    new = read_messages(raw[start:], whole=True)
    replies = [message.content for message in new if message.role == "assistant"]
    stated = stated_answer(value) if listed else None
    answer = as_text(stated) if stated is not None else replies[-1] if replies else ""
    added = portable(raw[start:]) if listed and new else [{"role": "assistant", "content": answer}]
    return Returned(answer, added, earlier + new, len(earlier), whole=bool(listed))


class Watched(Record):
    """What a Python agent's own process saw (gate/capture/watch.py)."""

    bypassed: int = 0
    only_proxy: bool = False
    answer_tools: list[str] = []
    # The tools that tell the gate of each of their calls.
    marked: list[str] = []


@dataclass
class Played:
    """One turn of a trial."""

    input: Any
    # How many model calls, and seconds, came before it.
    first_call: int
    start: float
    returned: Returned | None = None
    ran: list[Made] = field(default_factory=list)


def replayed_trace(
    played: Sequence[Played], calls: Sequence[ModelCall], watched: Watched, seconds: float, **known: Any
) -> Trace:
    """`calls` and `seconds` are the whole trial's. `known` is as for `build_trace`."""
    turns = []
    for turn, following in zip(played, [*played[1:], Played(None, len(calls), seconds)], strict=False):
        returned = turn.returned
        turns.append(
            TurnSources(
                turn.input,
                answer=returned.answer if returned else None,
                seconds=round(following.start - turn.start, 4),
                model_calls=calls[turn.first_call : following.first_call],
                messages=returned.messages if returned else (),
                given=returned.given if returned else 0,
                ran=turn.ran,
            )
        )
    own = [call for turn in turns for call in turn.model_calls]
    if own:
        # Nothing is known of these but that they were made, so the run's tokens are unknown too.
        turns[-1].model_calls = [*[ModelCall()] * watched.bypassed, *turns[-1].model_calls]
    listed = played and all(turn.returned and turn.returned.whole for turn in played)
    known["blind"] = known.get("blind") or (None if listed else _gap(own, turns, watched))
    known["marked"] = watched.marked if known["blind"] and watched.marked else None
    elapsed = round(seconds - (played[0].start if played else 0), 4)
    return build_trace(turns, answer_tools=watched.answer_tools, seconds=elapsed, **known)


def vouched_for(trace: Trace) -> Trace:
    """Once another trial has shown that the agent's own calls pass the proxy."""
    return (
        trace.model_copy(update={"blind": None, "marked": None}) if trace.blind == ONLY_SIDE_CALLS else trace
    )


def _gap(calls: list[ModelCall], turns: list[TurnSources], watched: Watched) -> str | None:
    if not calls or watched.bypassed:
        return _BYPASSED if calls else _UNPROXIED
    offers_tools = any(call.prompt and call.prompt.tools for call in calls)
    if watched.only_proxy or offers_tools or turns[-1].answer is None:
        return None
    replies = [call.reply for call in calls if call.reply]
    answer = split_thinking(turns[-1].answer)[0]
    is_the_agents = any(reply.calls or is_source(reply.content, answer) for reply in replies)
    return None if is_the_agents else ONLY_SIDE_CALLS
