"""Generated conversations, and each vendor's way of writing them down."""

import json
from typing import NamedTuple

from hypothesis import strategies as st


class Said(NamedTuple):
    """A reply. One with calls, each as (id, name, args, result), is followed by their results."""

    text: str
    calls: list


class Turn(NamedTuple):
    question: str
    replies: list[Said]

    @property
    def calls(self):
        return [call for reply in self.replies for call in reply.calls]

    @property
    def facts(self):
        return self.question, [call[1:] for call in self.calls], self.replies[-1].text


TOOLS = ("look_up", "refund", "notify")
_TEXT = st.sampled_from(["yes", "Where is it?", 'a "quoted" word', "two\nlines", "订单 1043 🙂", "<b>7</b>"])
_ARGS = st.dictionaries(
    st.sampled_from(["id", "note"]), st.integers(0, 2) | _TEXT | st.lists(_TEXT, max_size=2)
)
_ROUNDS = st.lists(
    st.lists(st.tuples(st.sampled_from(TOOLS), _ARGS, _TEXT), min_size=1, max_size=3), max_size=3
)


@st.composite
def conversations(draw):
    turns = []
    for at in range(draw(st.integers(1, 3))):
        replies = [
            Said("", [(f"c{at}{number}{place}", *call) for place, call in enumerate(calls)])
            for number, calls in enumerate(draw(_ROUNDS))
        ]
        turns.append(Turn(draw(_TEXT), [*replies, Said(draw(_TEXT), [])]))
    return turns


def user(text):
    return {"role": "user", "content": text}


def chat(text, calls):
    asked = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for id, name, args, _ in calls
    ]
    results = [{"role": "tool", "tool_call_id": id, "content": result} for id, _, _, result in calls]
    return [{"role": "assistant", "content": text or None, "tool_calls": asked}], results


def ollama(text, calls):
    asked = [{"function": {"name": name, "arguments": args}} for _, name, args, _ in calls]
    results = [{"role": "tool", "tool_name": name, "content": result} for _, name, _, result in calls]
    return [{"role": "assistant", "content": text, "tool_calls": asked}], results


def anthropic(text, calls):
    asked = [{"type": "tool_use", "id": id, "name": name, "input": args} for id, name, args, _ in calls]
    results = [{"type": "tool_result", "tool_use_id": id, "content": result} for id, _, _, result in calls]
    reply = {"role": "assistant", "content": asked or [{"type": "text", "text": text}]}
    return [reply], [user(results)] if calls else []


def responses(text, calls):
    asked = [
        {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(args)}
        for id, name, args, _ in calls
    ]
    results = [
        {"type": "function_call_output", "call_id": id, "output": result} for id, _, _, result in calls
    ]
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    return asked or [said], results


def langchain(text, calls):
    asked = [{"id": id, "name": name, "args": args, "type": "tool_call"} for id, name, args, _ in calls]
    results = [{"type": "tool", "tool_call_id": id, "content": result} for id, _, _, result in calls]
    return [{"type": "ai", "content": text, "tool_calls": asked}], results


def telemetry(text, calls):
    asked = [{"type": "tool_call", "id": id, "name": name, "arguments": args} for id, name, args, _ in calls]
    results = [{"type": "tool_call_response", "id": id, "response": result} for id, _, _, result in calls]
    reply = {"role": "assistant", "parts": asked or [{"type": "text", "content": text}]}
    return [reply], [{"role": "tool", "parts": results}] if calls else []


STYLES = {style.__name__: style for style in (chat, ollama, anthropic, responses, langchain, telemetry)}


class Written(NamedTuple):
    """One turn in one style: each model call as (what was sent, what came back), and all messages so far."""

    turn: Turn
    exchanges: list
    messages: list


def write(turns, style, spoil=lambda messages: messages):
    """`spoil` is given each reply and each batch of results, and may change them."""
    history, written = [], []
    for turn in turns:
        history, exchanges = [*history, user(turn.question)], []
        for said in turn.replies:
            reply, results = STYLES[style](*said)
            exchanges.append((history, reply := spoil(reply)))
            history = [*history, *reply, *(spoil(results) if results else [])]
        written.append(Written(turn, exchanges, history))
    return written
