"""Damaged input gives a result that can be stored, or is refused. FUZZ_EXAMPLES makes the search longer."""

import json
import os
import re
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from gate.errors import BadInput
from gate.trace.dialects import DIALECTS
from gate.trace.dialects.base import BrokenReply, Reply, error_text
from tests.files.samples import FILES, lines, read

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "25")), suppress_health_check=list(HealthCheck)
)
ODD = [
    *[
        "null",
        "true",
        "-1",
        "0",
        "1e308",
        "1e999",
        "NaN",
        "9" * 300,
        "9" * 5000,
        "[]",
        "{}",
        "[[]]",
        "[null]",
    ],
    *[
        '""',
        '" "',
        '"\\u0000"',
        '"a\\ud83d"',
        '"("',
        '"{"',
        '{"$ref": 1}',
        '{"type": []}',
        '"\\"\\\\ud83d\\""',
    ],
    *["[" * depth + "]" * depth for depth in (90, 300, 5000)],
]
_VALUE = re.compile(r'"(?:\\.|[^"\\])*"(?!:)|\[[^\[\]]*\]|\{[^{}]*\}|[\w.]+')


@st.composite
def damaged(draw, text):
    for _ in range(draw(st.integers(1, 2))):
        starts = [found.end() for found in re.finditer(r"[:=,-] ?|\[|\n", text)]
        if found := _VALUE.match(text, draw(st.sampled_from(starts or [0]))):
            text = text[: found.start()] + draw(st.sampled_from(ODD)) + text[found.end() :]
    data = text.encode()
    if draw(st.integers(0, 3)) == 3:
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(st.binary(max_size=3)) + data[at + draw(st.sampled_from([0, 1, 5, 9999])) :]
    return data


@pytest.mark.parametrize("name", FILES)
@fuzz
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused(tmp_path, name, data):
    try:
        result = read(tmp_path, name, data.draw(damaged(FILES[name][0])))
    except BadInput as error:
        result = str(error)
    assert json.dumps(result, ensure_ascii=False).encode()


def events(*values):
    return "".join(f"data: {json.dumps(value)}\n\n" for value in values)


CALL = {"index": 0, "id": "c", "function": {"name": "f", "arguments": '{"a": 1}'}}
ITEM = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
STREAMS = {
    "/api/chat": lines(
        {"message": {"role": "assistant", "content": "a", "tool_calls": [CALL]}, "done": False},
        {
            "message": {"content": ""},
            "done": True,
            "eval_count": 3,
            "eval_duration": 5,
            "prompt_eval_duration": 9,
        },
    ),
    "/api/generate": lines(
        {"response": "a", "done": False}, {"response": "", "done": True, "eval_duration": 5}
    ),
    "/v1/chat/completions": events(
        {"choices": [{"index": 0, "delta": {"content": "a", "tool_calls": [CALL]}}]},
        {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 3}},
    ),
    "/v1/responses": events(
        {"type": "response.completed", "response": {"status": "completed", "output": [ITEM], "usage": {}}}
    ),
    "/v1/messages": events(
        {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 3}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "a"}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ),
}
REPLY = TypeAdapter(Reply)


@pytest.mark.parametrize("path", STREAMS)
@fuzz
@given(data=st.data())
def test_a_damaged_stream_is_read_or_called_broken(path, data):
    assert DIALECTS[path].read_reply(STREAMS[path].encode()).message.role == "assistant"
    stream = data.draw(damaged(STREAMS[path]))
    error_text(stream).encode()
    with suppress(BrokenReply):
        assert REPLY.dump_json(DIALECTS[path].read_reply(stream))


def test_arguments_too_deep_to_store_stay_text():
    deep = "[" * 300 + "]" * 300
    stream = STREAMS["/v1/responses"].replace('"{}"', f'"{deep}"')
    assert DIALECTS["/v1/responses"].read_reply(stream.encode()).message.calls[0].args == deep
