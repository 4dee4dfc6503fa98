import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gate.trace.dialects import DIALECTS
from gate.trace.dialects.base import BrokenReply
from tests.fakes.ollama import WRITERS, Raw, call

KEYS = """type role content text message delta choices tool_calls function name arguments input id index done
response output status usage item error finish_reason stop_reason content_block partial_json messages tools
system call_id tool_use_id incomplete_details eval_duration"""
WORDS = """assistant function_call function_call_output tool_use tool_result message_start message_delta
content_block_start content_block_delta completed response.output_item.done"""
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(WORDS.split()),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5)
    ),
    max_leaves=12,
)
BODIES = st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=5)


def written(path, stream, text, calls):
    made = [{"id": f"call_{at}", **call("tool", **args)} for at, args in enumerate(calls)]
    reply = WRITERS[path]({"model": "fake", "stream": stream}, text, made)
    return (reply.body if isinstance(reply, Raw) else json.dumps(reply)).encode()


@pytest.mark.parametrize("path", WRITERS)
@settings(max_examples=40)
@given(st.booleans(), st.text(), st.lists(st.fixed_dictionaries({"q": st.text()}), max_size=3), st.booleans())
def test_a_reply_reads_the_same_streamed_or_not(path, stream, text, calls, crlf):
    text = "" if calls else text
    data = written(path, stream, text, calls)
    message = DIALECTS[path].read_reply(data.replace(b"\n", b"\r\n") if crlf else data).message
    assert message.content == text
    assert [(c.id, c.args) for c in message.calls] == [(f"call_{at}", args) for at, args in enumerate(calls)]


@pytest.mark.parametrize("path", WRITERS)
@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_that_is_cut_anywhere_is_whole_or_broken(path, stream):
    data = written(path, stream, "", [{"q": "a"}, {"q": "b"}])
    whole = DIALECTS[path].read_reply(data).message
    for end in range(len(data)):
        with contextlib.suppress(BrokenReply):
            assert DIALECTS[path].read_reply(data[:end]).message == whole


@settings(max_examples=150)
@given(st.lists(BODIES, min_size=1, max_size=3))
def test_nonsense_raises_nothing_unexpected(bodies):
    data = "".join(f"data: {json.dumps(body)}\n\n" for body in bodies).encode()
    for dialect in DIALECTS.values():
        dialect.read_prompt(dialect.prepare(bodies[0], 1)[0])
        with contextlib.suppress(BrokenReply):
            assert dialect.read_reply(data).message.role


def test_a_failed_tool_and_words_beside_it_are_both_read():
    result = {
        "type": "tool_result",
        "tool_use_id": "a",
        "is_error": True,
        "content": [{"type": "text", "text": "no"}],
    }
    body = {"messages": [{"role": "user", "content": [result, {"type": "text", "text": "Try again."}]}]}
    read = DIALECTS["/v1/messages"].read_messages(body)
    assert [(m.role, m.content, m.error) for m in read] == [
        ("tool", "no", True),
        ("user", "Try again.", False),
    ]
