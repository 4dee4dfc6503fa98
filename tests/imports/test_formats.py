import json
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.dataset.importing.command import convert as convert_file
from gate.dataset.importing.conversion import Choices
from gate.errors import BadInput

CLEAN = "question,answer\nCapital of France?,Paris\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffQuestion;ANSWER\r\n;\r\nCapital of France?;Paris\r\n",
        "Our tests, March\n\n Input \tExpected Output\t\nCapital of France?\t Paris\t\n",
        "Questions,,\n,question,answer\n,Capital of France?,Paris\n",
    ],
)
def test_a_spreadsheet_however_it_is_saved(convert, text):
    (case,), _ = convert({"t.csv": text})
    assert case["input"] == "Capital of France?"
    assert case["checks"] == [{"scorer": "contains", "value": "Paris", "whole_words": True}]
    assert case["id"] == convert({"t.csv": CLEAN})[0][0]["id"]


def test_ambiguous_columns_are_asked_for(convert):
    files = {"t.csv": "prompt,query,gold\na,b,c\nd,e,f,g\nh,i,\n"}
    assert "--input. The columns are: prompt, query, gold" in convert(files)[1]
    (case,), said = convert(files, "--input", "Query", "--expected", "gold", "--match", "equals")
    assert (case["input"], case["checks"]) == ("b", [{"scorer": "equals", "value": "c"}])
    assert "not quoted? (t.csv, row 3)" in said
    assert "carried over (t.csv, row 4)" in said


def test_adk_shapes_agree(convert):
    old = [
        {"query": "Hi", "expected_tool_use": [], "reference": "Hello"},
        {"query": "Roll", "expected_tool_use": [{"tool_name": "roll", "tool_input": {"numSides": 6}}]},
    ]
    event = {"content": {"parts": [{"functionCall": {"name": "roll", "args": {"numSides": 6}}}]}}
    turns = [
        {"userContent": {"parts": [{"text": "Hi"}]}, "finalResponse": {"parts": [{"text": "Hello"}]}},
        {"userContent": {"parts": [{"text": "Roll"}]}, "intermediateData": {"invocationEvents": [event]}},
    ]
    (case,), said = convert({"old.json": old})
    roll = {"name": "roll", "args": {"numSides": 6}, "no_other_args": True}
    assert [turn["checks"] for turn in case["turns"]] == [
        [{"scorer": "no_tool_calls"}, {"scorer": "judge", "rubric": "reference", "reference": ["Hello"]}],
        [{"scorer": "tool_calls", "calls": [roll], "order": "exact"}],
    ]
    assert "Changed: response_match_score" in said
    assert convert({"new.json": {"evalCases": [{"conversation": turns}]}})[0][0]["turns"] == case["turns"]
    criteria = {"tool_trajectory_avg_score": {"threshold": 1, "match_type": "ANY_ORDER"}, "safety_v1": 0.8}
    (case,), said = convert({"old.json": old, "test_config.json": {"criteria": criteria}})
    assert case["turns"][0] == {"input": "Hi"}
    assert case["turns"][1]["checks"][0]["order"] == "any_order"
    assert "Not carried over: safety_v1" in said


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" ", "t.json is empty"),
        ("// mine\n[]", "t.json:1: not valid JSON"),
        ('[{"input": {"a": NaN}, "expected_output": "b"}]', "NaN and Infinity are not JSON values"),
    ],
)
def test_a_damaged_file_names_the_cause(convert, text, reason):
    cases, said = convert({"t.json": text})
    assert not cases
    assert reason in said


def test_deepeval_lines(convert):
    turns = [{"role": role, "content": role} for role in ("user", "assistant", "user")]
    goldens = [
        {"input": "2+2", "actual_output": "5", "expected_output": "4", "expected_tools": [{"name": "add"}]},
        {"scenario": "Refund", "turns": turns, "expected_outcome": "It is refunded"},
        {"scenario": "Simulated", "expected_outcome": "Anything"},
        {"input": "No expectation", "actual_output": "5"},
        {"turns": [{"role": "User", "content": []}], "expected_outcome": "Anything"},
    ]
    (single, talk), said = convert({"g.jsonl": "\n".join(map(json.dumps, goldens))})
    assert single["checks"] == [
        {"scorer": "tool_calls", "calls": [{"name": "add"}], "order": "any_order"},
        {"scorer": "judge", "rubric": "reference", "reference": ["4"]},
    ]
    assert talk["turns"] == [{"input": "user"}] * 2
    assert "simulate a user (g.jsonl, golden 3)" in said
    assert "carried over (g.jsonl, golden 4)" in said
    assert "no input (g.jsonl, golden 5)" in said


@pytest.mark.parametrize("spell", [str, lambda key: key[0].lower() + key[1:]])
def test_scenario_records(convert, spell):
    call = {spell("Tool"): "find", spell("ArgsJson"): '{"bookId": 3, "q": {"$min": 1}}'}
    scenario = {"Name": "stock", "Prompt": "Any?", "MustCall": [call], "MustNotCall": ["buy"]}
    scenario |= {"MaxToolCalls": 0, "AnswerMustContain": "4"}
    regression = {
        "CaseId": "r1",
        "Input": "Refund",
        "Scorer": "Sums",
        "ExpectedShape": {"required": ["total"]},
    }
    records = [{spell(key): value for key, value in each.items()} for each in (scenario, regression)]
    (first, second), said = convert({"s.json": records})
    args = {"bookId": 3, "q": {"$equals": {"$min": 1}}}
    assert (first["id"], second["id"]) == ("stock", "r1")
    assert first["checks"] == [
        {"scorer": "tool_calls", "calls": [{"name": "find", "args": args, "no_other_args": True}]},
        {"scorer": "forbidden_tools", "names": ["buy"]},
        {"scorer": "budget", "max_tool_calls": 0},
        {"scorer": "contains", "value": "4"},
    ]
    assert second["checks"][0]["schema"] == {"required": ["total"]}
    assert "scorer Sums" in said


def test_the_command_appends_once_and_does_not_revive_a_retired_case(tmp_path):
    def gate(*words):
        return subprocess.run(
            [sys.executable, "-m", "gate", *words], cwd=tmp_path, capture_output=True, text=True
        )

    dataset = tmp_path / "regression-dataset.jsonl"
    (tmp_path / "t.csv").write_text(CLEAN)
    (tmp_path / "none.csv").write_text("question,answer\nWhy?,\n")
    assert gate("import", "none.csv").returncode == 2
    lines = gate("import", "t.csv", "--dry-run").stdout
    assert not dataset.exists()
    assert gate("import", "t.csv", "t.csv").returncode == 0
    assert dataset.read_text() == lines
    lines += json.dumps({"retire": json.loads(lines)["id"], "reason": "Gone."}) + "\n"
    dataset.write_text(lines)
    assert gate("import", "t.csv").returncode == 0
    assert dataset.read_text() == lines


KEYS = "tests vars assert type value options prompts defaultTest eval_cases conversation query data input"
KEYS += " expected_tool_use turns role content expected_output expected_tools MustCall Tool ArgsJson Prompt"
values = st.recursive(
    st.sampled_from([None, 0, 1.5, True, "", "user", "contains", "is-json", "{{a}}"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=12,
)


@given(values, st.sampled_from([None, "promptfoo", "adk", "deepeval", "csv", "scenarios"]))
def test_any_document_gives_cases_or_reasons(value, format):
    class One:
        def near(self, file, pattern):
            return []

        def read(self, file):
            return json.dumps(value)

    with suppress(BadInput):
        conversion = convert_file("t.json", One(), Choices(format))
        assert conversion.tests == len(conversion.cases) + sum(
            note.kind == "skipped" for note in conversion.notes
        )


def test_a_case_too_deep_for_the_dataset_is_left_out_alone(convert):
    call = {"Tool": "f", "ArgsJson": '{"a":' * 99 + "1" + "}" * 99}
    cases, said = convert(
        {"s.json": [{"Prompt": "Q", "MustCall": [call]}, {"Prompt": "Q", "MaxToolCalls": 1}]}
    )
    assert len(cases) == 1
    assert "nested more than 100 levels deep (s.json, record 1)" in said
