import gzip
import json
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gate.errors import BadInput
from gate.trace.files import read_traces
from gate.trace.traces import Feedback

CALL = {"id": "c", "function": {"name": "orders", "arguments": '{"orderId": 7}'}}
CHAT = [
    {"role": "user", "content": "Où est 7?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "shipped"},
    {"role": "assistant", "content": "Shipped."},
]
BLOCKS = [
    CHAT[0],
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "c", "name": "orders", "input": {"orderId": 7}}],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "shipped"}]},
    CHAT[3],
]
ITEMS = [
    CHAT[0],
    {"type": "function_call", "call_id": "c", **CALL["function"]},
    {"type": "function_call_output", "call_id": "c", "output": "shipped"},
]
STEP = {"Name": "orders", "Result": "shipped"}
SHAPES = {
    "list": [CHAT],
    "a message a line": CHAT,
    "indented list": [json.dumps(CHAT, indent=1).encode()],
    "array of lists": [[CHAT]],
    "traj": [[{"traj": CHAT}]],
    "windows": [b"\xef\xbb\xbf\r\n" + json.dumps({"Messages": CHAT}).encode() + b"\r\n"],
    "windows, indented": [
        b"\xef\xbb\xbf" + json.dumps({"messages": CHAT}, indent=2).replace("\n", "\r\n").encode()
    ],
    "gzip": [gzip.compress(json.dumps(CHAT).encode())],
    "exchange": [{"request": {"messages": CHAT[:3]}, "response": {"choices": [{"message": CHAT[3]}]}}],
    "responses": [{"request": {"input": ITEMS}, "response": {"output": CHAT[3:]}}],
    "anthropic": [{"messages": BLOCKS}],
    "ours": [{"format": 1, "input": "Où est 7?", "messages": CHAT[1:]}],
    "ours in PascalCase": [
        {"Format": 1, "Id": 3, "Input": "Où est 7?", "Answer": "Shipped."}
        | {"Steps": [{"Kind": "tool", "Args": {"orderId": 7}, **STEP}]}
    ],
    "summary": [
        {"TraceId": "a", "StartedAtUtc": "2026-01-02T03:04:05.1234567+00:00", "DurationMs": 12.5}
        | {"InputSummary": "Où est 7?", "OutputText": "Shipped.", "ErrorMessage": None}
        | {"ToolCalls": [{"CallId": "c", "Arguments": {"orderId": 7}, **STEP}]}
    ],
}
reusing = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_run(read, shape):
    [trace] = read(*SHAPES[shape])
    assert (trace.input, trace.answer, trace.turns, trace.blind) == ("Où est 7?", "Shipped.", [], None)
    assert [(c.name, c.args, c.result) for c in trace.tool_calls] == [("orders", {"orderId": 7}, "shipped")]


def test_turns_ids_cases_and_feedback(read):
    more = [{"role": role, "content": role} for role in ("user", "assistant", "user")]
    first, second = read({"messages": CHAT + more, "taskId": 0, "reward": 0.0}, {"id": 0, "messages": CHAT})
    assert (first.id, first.case, first.feedback.good, second.id) == ("log.jsonl:1", "0", False, "0")
    assert [(t.input, t.answer, t.first_step) for t in first.turns] == [
        ("Où est 7?", "Shipped.", 0),
        ("user", "assistant", 3),
    ]


@pytest.mark.parametrize(
    ("said", "good"),
    [({"thumbs": "Down"}, False), ({"score": 1}, True), ({"rating": 1}, None), ({"score": 4}, None)],
)
def test_a_number_on_an_unknown_scale_takes_no_side(read, said, good):
    assert read({"messages": CHAT, **said})[0].feedback.good is good


def test_feedback_may_come_before_or_after_its_trace(read, capsys):
    def late(id, **feedback):
        return {"format": 1, "feedback_for": id, "feedback": feedback}

    [trace] = read(
        late(1, good=False), {"format": 1, "id": "1"}, late("1", comment="no"), late("x", good=True)
    )
    assert trace.feedback == Feedback(good=False, comment="no")
    assert '1 trace not in these files, such as "x"' in capsys.readouterr().err


@pytest.mark.parametrize("ending", [b"", b"\n"])
def test_a_line_cut_anywhere_is_told_and_loses_no_other(read, capsys, ending):
    line = json.dumps({"format": 1, "id": "a", "messages": CHAT, "seconds": 1.5}, ensure_ascii=False).encode()
    for cut in range(1, len(line)):
        traces = read(line[:cut] + ending, {"format": 1, "id": "b"}, line[:cut])
        assert [trace.id for trace in traces] == ["b"]
        assert capsys.readouterr().err.count("half-written") == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{'a': 1}", "not valid JSON at column 2"),
        (b'{"answer": "\xe9"}', "not UTF-8"),
        (b'{"format": 1, "id": "a"}\r' * 3, "carriage return"),
        (b"[" * 5000 + b"]" * 5000, "nested more than 200"),
        (b'{"format": 1, "answer": "a", "answer": "b"}', "the key 'answer' is given twice"),
        (b'{"format": 1, "answer": "a", "Answer": "b"}', "'answer' is given twice, in two spellings"),
        (b'{"messages": [{"role": "user", "role": "tool"}]}', "'role' is given twice"),
        (b'{"resourceSpans": [{"scopeSpans": [], "scopeSpans": []}]}', "'scopeSpans' is given twice"),
        (b'{"format": 1, "id": "a{"format": 1, "id": "b", "id": "c"}', "'id' is given twice"),
        (b'{"format": 2}', "reads format 1"),
        (b'{"format": 1, "seconds": "long"}', "seconds"),
        (b'{"colour": 1}', "keys colour"),
        (b'{"messages": "hi"}', "must be a list"),
    ],
)
def test_a_broken_line_is_named(read, line, cause):
    with pytest.raises(BadInput, match=f"log.jsonl:2: .*{cause}"):
        read(CHAT, line)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(b'"answer": "b"', "the key 'answer' is given twice"), (b'"id": "\xe9"', "this is not UTF-8")],
)
def test_damage_in_an_indented_file_is_named_with_its_line(read, damage, cause):
    with pytest.raises(BadInput, match=f"log.jsonl:5: {cause}"):
        read(b'[\n {"answer": "a"},\n {\n  "answer": "a",\n  ' + damage + b"\n }\n]")


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_longer_than_the_buffer(read, indent):
    runs = [{"answer": "é" * 9973 + str(n)} for n in range(50)]
    assert [t.answer for t in read(json.dumps(runs, indent=indent).encode())] == [r["answer"] for r in runs]


KEYS = """format messages role content type parts tool_calls function request response choices steps spans
trace_id span_id name attributes key value events body data feedback feedback_for output_text""".split()  # noqa: SIM905
VALUES = st.recursive(
    st.sampled_from([None, 1, "user", "assistant", "", True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=5),
)


@reusing
@given(VALUES)
def test_any_json_is_read_or_refused_with_its_place(read, value):
    try:
        assert all(trace.id for trace in read(value))
    except BadInput as error:
        assert "log.jsonl:1" in str(error)


def test_output_is_masked_and_reads_back_the_same(project):
    assert project.run().code == 0
    project.write("chat.json", json.dumps([*CHAT, {"role": "user", "content": "key-123456789"}, CHAT[3]]))
    project.env["SHOP_TOKEN"] = "key-123456789"
    printed = project.gate("traces", "chat.json", "gate-report").stdout
    chat, trial, *_ = map(json.loads, printed.splitlines())
    assert (chat["format"], chat["input"], trial["id"][:-1]) == (1, "***", "order-status/")
    again = subprocess.run(
        [sys.executable, "-m", "gate", "traces", "-"], input=printed.encode(), capture_output=True, check=True
    )
    assert again.stdout.decode() == printed


def test_files_of_one_name_give_different_ids(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "log.json").write_text(json.dumps(CHAT))
    assert len({trace.id for trace in read_traces([tmp_path])}) == 2
