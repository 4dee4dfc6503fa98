"""Changes the structure of other tools' files. FUZZ_EXAMPLES makes the search longer."""

import copy
import csv
import io
import json
import re
from random import Random

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gate.errors import BadInput
from gate.production import draft
from gate.production.scrub import Scrubber
from gate.store.decoding import parsed
from gate.trace.files import read_traces, trace_lines
from tests.files.samples import imported, lines
from tests.files.test_fuzz import fuzz
from tests.traces.test_contracts import CALL, KIND, OPERATION, chat, entity, flat, span, words
from tests.traces.test_logs import BLOCKS, CHAT, SHAPES
from tests.traces.test_spans import EXPORTS


def exported(name):
    return [
        json.loads(line)
        for file in sorted((EXPORTS / name).iterdir())
        for line in file.read_text().splitlines()
    ]


def jaeger(id, parent, attributes):
    tags = [{"key": key, "type": "string", "value": value} for key, value in attributes.items()]
    fields = [{"key": "event", "value": "exception"}, {"key": "exception.message", "value": "boom"}]
    return {
        "traceID": "ab",
        "spanID": id,
        "operationName": id,
        "references": [{"refType": "CHILD_OF", "traceID": "ab", "spanID": parent}],
        "startTime": 1_700_000_000_000_000,
        "duration": 5,
        "tags": tags,
        "logs": [{"timestamp": 1_700_000_000_000_001, "fields": fields}],
    }


HOSTED = {"type": "server_tool_call", "name": "search", "server_tool_call": {"query": "7"}}
WRAPPED = {"output": {"kwargs": {"type": "tool", "content": "ok"}}, "kwargs": {}}
REPLY = flat("llm.output_messages.0.message", {"tool_calls": [{"tool_call": CALL}]})
JAEGER = [
    jaeger("1", "0", entity("workflow", {"args": ["Q"], "kwargs": {}}, "A")),
    jaeger("2", "1", chat([HOSTED, words("A")])),
    jaeger("3", "1", entity("tool", {"input_str": "{'id': 7}"}, WRAPPED) | {"error": True}),
]
WHEN = {"start": "2026-01-02T03:04:05.000001Z", "end": "2026-01-02T03:04:06Z"}
CONSOLE = [
    span(
        "a",
        {
            KIND: "AGENT",
            "input.value": json.dumps({"messages": CHAT}),
            "annotations.0.annotation.label": "bad",
        },
    ),
    span("m", {KIND: "LLM", "llm.token_count.prompt": 3} | REPLY, "a", **WHEN),
    span(
        "t", {OPERATION: "execute_tool", "tool_arguments": "{'id': 7}"}, "m", status={"status_code": "ERROR"}
    ),
]
TRACES = {
    "otlp events": exported("openai-v2-events"),
    "otlp openinference": exported("openinference"),
    "otlp openllmetry": exported("openllmetry"),
    "jaeger": [{"data": [{"traceID": "ab", "spans": JAEGER}]}],
    "console": CONSOLE,
    "logs": [*SHAPES["exchange"], *SHAPES["responses"], {"messages": BLOCKS, "score": 1, "timestamp": 5}],
    "records": [
        *SHAPES["ours"],
        *SHAPES["ours in PascalCase"],
        *SHAPES["summary"],
        {"feedback_for": 3, "good": 0},
    ],
}
ASSERTS = [
    {"type": "not-icontains-all", "value": ["a", "{{q}}"], "weight": 1},
    {"type": "regex", "value": "^a[^]$"},
    {"type": "is-json", "value": "type: object"},
    {"type": "equals", "value": {"a": 1}},
    {
        "type": "assert-set",
        "assert": [{"type": "latency", "threshold": 5}, {"type": "llm-rubric", "value": "a"}],
    },
]
TURN = {
    "user_content": {"parts": [{"text": "Q"}]},
    "final_response": {"parts": [{"text": "A"}]},
    "intermediate_data": {"tool_uses": [{"name": "f", "args": {"n": 1}}]},
}
IMPORTS = {
    "promptfoo.yaml": [
        {
            "prompts": ["Say {{q}}"],
            "defaultTest": {"options": {"prefix": "P"}, "vars": {"r": "file://promptfoo.yaml"}},
            "tests": [{"description": "d", "vars": {"q": ["x", "y"]}, "assert": ASSERTS}, "file://*.csv"],
        }
    ],
    "adk.json": [
        {"eval_cases": [{"eval_id": "a", "conversation": [TURN, TURN], "session_input": {"state": {}}}]}
    ],
    "goldens.json": [
        {"name": "n", "input": "Q", "expected_output": "A", "expected_tools": [{"name": "f"}]},
        {"scenario": "S", "turns": [{"role": "user", "content": "Q"}], "expected_outcome": "A"},
    ],
    "scenarios.json": [
        {"Name": "n", "Prompt": "Q", "MustCall": [{"Tool": "f", "ArgsJson": '{"n": 1}'}], "MaxToolCalls": 2},
        {
            "CaseId": "c",
            "Input": "Q",
            "ExpectedShape": {"required": ["a"]},
            "Scorer": "equals",
            "Expected": "A",
        },
    ],
    "plain.csv": [["id", "question", "answer", "tags"], ["1", "Q", "A", "a;b"], ["2", "R, S", "7", ""]],
    "promptfoo.csv": [["q", "__expected1", "__expected2", "__prefix"], ["Q", "regex:a+", "latency(5)", "P"]],
    "goldens.csv": [["input", "expected_output", "expected_tools"], ["Q", "A", '[{"name": "f"}]']],
}
DEEP = json.loads("[" * 95 + "]" * 95)
ODD = [
    *(
        None,
        True,
        -1,
        0,
        0.5,
        1e308,
        float("nan"),
        float("inf"),
        10**30,
        10**300,
        [],
        {},
        [[]],
        [None],
        [{}],
        DEEP,
    ),
    *(
        "",
        " ",
        "\0",
        "a\ud83d",
        '"\\ud83d"',
        "(",
        "{",
        '"',
        "\n",
        "²",
        "{{q}}",
        "9" * 5000,
        "0001-01-01",
        "1e999",
    ),
    *(
        "{'a': '\\ud83d', (1,): {2}}",
        "{'a': " + "[" * 300,
        '{"a": ' * 170 + "1" + "}" * 170,
        "file://\0",
        "file://",
    ),
]
# What only YAML's own syntax can say.
YAML = [
    "&a [*a]",
    "*b",
    "!!int x",
    "!!float ''",
    "!!map a",
    "!!seq {}",
    "!!str [a]",
    "{[a]: b}",
    "{<<: 1}",
    "\x07",
]


def places(node):
    """Every container with one of its keys."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def mutated(value, random, odd=ODD):
    """Replaces, drops, repeats, renames or transplants a part, also inside JSON that is held as text."""
    value = copy.deepcopy(value)
    for _ in range(random.randint(1, 4)):
        if not (found := list(places(value))):
            break
        (node, key), (other, its_key) = random.choice(found), random.choice(found)
        action, inner = random.randrange(6), parsed(node[key])
        if inner is not node[key] and action:
            node[key] = json.dumps(mutated(inner, random, odd))
        elif action == 1:
            del node[key]
        elif action == 2:
            node[key] = copy.deepcopy(other[its_key])
        elif action == 3 and isinstance(node, list):
            node.append(copy.deepcopy(node[key]))
        elif action == 3:
            index = random.choice(
                [".999999999999.", "." + "9" * 5000 + ".", ".-1.", ".0" * 2000 + ".", ".²."]
            )
            node[key.replace(".0.", index) if ".0." in key else str(its_key)] = node.pop(key)
        else:
            node[key] = copy.deepcopy(random.choice(odd))
    return value


@pytest.mark.parametrize("name", TRACES)
@fuzz
@given(random=st.randoms(use_true_random=True), indent=st.sampled_from([None, 1]))
def test_traces_are_read_for_good_or_refused_with_a_line(tmp_path, name, random, indent):
    path = tmp_path / "traces.json"
    path.write_text("".join(json.dumps(each, indent=indent) + "\n" for each in mutated(TRACES[name], random)))
    try:
        traces = list(read_traces([path]))
    except BadInput as error:
        assert re.match(rb".*traces.json:\d+", str(error).encode())
        return
    if traces:
        path.write_text("\n".join(trace_lines([path])))
        assert [trace.id for trace in read_traces([path])] == [trace.id for trace in traces]
    for trace in traces:
        line = {**draft.conversation(trace), "fakes": draft.fakes([draft.recorded(trace)])}
        assert Scrubber(line).case(line).keys() == line.keys()


def written(name, value, random):
    if name.endswith(".json"):
        return random.choice([json.dumps(value), lines(*value)])
    if name.endswith(".yaml"):
        text = yaml.safe_dump(value[0] if value else None)
        return text.replace("YAML", random.choice(YAML))
    file = io.StringIO()
    csv.writer(file, delimiter=random.choice(",;\t")).writerows(
        r if isinstance(r, list) else [r] for r in value
    )
    return file.getvalue()


@pytest.mark.parametrize("name", IMPORTS)
@fuzz
@given(random=st.randoms(use_true_random=True))
def test_an_import_gives_cases_that_load_or_says_why_not(tmp_path, name, random):
    path = tmp_path / name
    text = written(name, mutated(IMPORTS[name], random, ODD + ["YAML"] * 10), random)
    path.write_text(text.replace('"', "", random.choice([0, 0, 0, 1])), errors="backslashreplace")
    try:
        assert imported(path)
    except BadInput as error:
        assert name.encode() in str(error).encode()


def test_the_seeds_are_valid(tmp_path):
    for name, values in TRACES.items():
        (path := tmp_path / name).write_text(lines(*values))
        assert all(trace.tool_calls for trace in read_traces([path]))
    for name, value in IMPORTS.items():
        (path := tmp_path / name).write_text(written(name, value, Random(0)))
        assert imported(path)
