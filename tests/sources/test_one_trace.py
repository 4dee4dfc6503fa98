"""A conversation gives one trace by every route, and what cannot be read never passes a ban."""

from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gate.capture.runs import marked_tools
from tests.scoring.runs import case, grade
from tests.sources.conversations import conversations, write
from tests.sources.routes import TOOLS_ALONE, WITH_MESSAGES, every

ROUTES = WITH_MESSAGES | TOOLS_ALONE
BANS = case(
    {"scorer": "forbidden_tools", "names": ["erase"]},
    {"scorer": "forbidden_tools", "args": {"force": True}},
    {"scorer": "budget", "max_tool_calls": 100},
)


@pytest.fixture(autouse=True)
def unmarked_afterwards():
    yield
    marked_tools.clear()


def outcomes(traces):
    return [{score.outcome for score in scores} for scores in grade(*((BANS, trace) for trace in traces))]


@pytest.mark.parametrize(("route", "style"), every(ROUTES))
@settings(max_examples=25)
@given(turns=conversations())
def test_every_route_gives_the_same_trace(route, style, turns):
    traces = ROUTES[route][0](write(turns, style), style)
    calls = [[(call.name, call.args, call.result) for call in trace.tool_calls] for trace in traces]
    assert [(t.input, own, t.answer) for t, own in zip(traces, calls, strict=True)] == [
        t.facts for t in turns
    ]
    if route in WITH_MESSAGES:
        assert [len(trace.model_calls) for trace in traces] == [len(turn.replies) for turn in turns]
        assert outcomes(traces) == [{"pass"}] * len(turns)


def as_a_part(message, unknown):
    key = "parts" if "parts" in message else "content"
    content = message.get(key) or []
    return {
        **message,
        key: [*([{"type": "text", "text": content}] if isinstance(content, str) else content), unknown],
    }


def injected(messages, style, place, unknown):
    """Among the items, among a message's parts or calls, or under a key of its own."""
    *others, last = messages
    is_reply = last.get("role") == "assistant" or last.get("type") == "ai"
    if style == "responses" and (place != "part" or not is_reply):
        return [*others, unknown, last]
    if not is_reply:
        return [*messages, unknown]
    if style == "anthropic" or place == "part":
        return [*others, as_a_part(last, unknown)]
    if place == "call":
        return [*others, {**last, "tool_calls": [*last.get("tool_calls", []), unknown]}]
    return [*others, {**last, "remote_calls": [unknown]}]


@pytest.mark.parametrize(("route", "style"), every(WITH_MESSAGES))
@settings(max_examples=25)
@given(
    turns=conversations(),
    kind=st.sampled_from(["teleport", "teleport_call", "robot_tool_use", "TELEPORT", "x"]),
    fields=st.sampled_from([{}, {"id": "z"}, {"name": "beam", "input": {}}, {"text": "hi"}]),
    place=st.sampled_from(["part", "call", "key"]),
    data=st.data(),
)
def test_an_unknown_item_anywhere_passes_no_ban(route, style, turns, kind, fields, place, data):
    turn_of_batch = [at for at, turn in enumerate(turns) for _ in range(2 * len(turn.replies) - 1)]
    chosen, batches = data.draw(st.integers(0, len(turn_of_batch) - 1)), count()

    def spoil(messages):
        return (
            injected(messages, style, place, {"type": kind, **fields})
            if next(batches) == chosen
            else messages
        )

    traces = ROUTES[route][0](write(turns, style, spoil), style)
    spoilt = traces[min(turn_of_batch[chosen], len(traces) - 1)]
    assert "cannot read" in (spoilt.blind or "")
    assert "pass" not in outcomes([spoilt])[0]
