import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from gate.checks.kinds import KINDS
from gate.dataset.file import parse_dataset
from gate.errors import BadInput

ROOT = Path(__file__).parents[2]


def line(check, id="a"):
    return {"id": id, "input": "x", "checks": [check]}


def argument(pattern):
    return {"calls": [{"name": "f", "args": {"x": pattern}}]}


@pytest.mark.parametrize(
    ("scorer", "fields", "message"),
    [
        ("contains", {}, "give value"),
        ("contains", {"none": []}, "must not be empty"),
        ("contains", {"value": " "}, "must not be blank"),
        ("regex", {"pattern": "("}, "not a valid regular expression"),
        ("regex", {"pattern": "yes|"}, "matches every text"),
        ("regex", {"pattern": "((a{999}){999}){999}"}, "repeats too many"),
        ("grounded", {"kinds": []}, "must not be empty"),
        ("json_schema", {"schema": {"type": "text"}}, "not a valid JSON Schema"),
        ("json_schema", {"schema": {"total": "number"}}, "constrains anything"),
        ("json_schema", {"schema": {"items": {"$ref": "other.json"}}}, "not within the schema"),
        ("json_schema", {"schema": {"$ref": "#/$defs/gone"}}, "not within the schema"),
        ("json_schema", {"schema": 3}, "must be an object"),
        ("json_values", {"values": {}}, "must not be empty"),
        ("json_values", {"values": {"a[": 1}}, "not a JSONPath"),
        ("arithmetic", {"expressions": ["a + b"]}, "must be a comparison"),
        ("arithmetic", {"expressions": ["a == 1 or True"]}, "must be a comparison"),
        ("arithmetic", {"expressions": ["a + b = c"]}, "not a valid expression"),
        ("arithmetic", {"expressions": ["abs(1) == 1"]}, "does not depend on the answer"),
        ("arithmetic", {"expressions": ["a ** 9 == 1"]}, "not allowed"),
        ("arithmetic", {"expressions": ["summ(a) == 1"]}, "did you mean 'sum'"),
        ("tool_calls", {"calls": []}, "no_tool_calls"),
        ("tool_calls", {"calls": [{"name": "f"}], "among": ["g"]}, "listed in among"),
        ("tool_calls", argument({"$anyOf": [1]}), "did you mean '$any_of'"),
        ("tool_calls", argument({"$any_of": []}), "takes a list"),
        ("tool_calls", argument([{"$regex": "["}]), "not a valid regular expression"),
        ("tool_calls", argument({"$near": 1}), "go together"),
        ("tool_calls", argument({"$min": 1, "y": 2}), "beside matchers"),
        ("tool_calls", argument({"$optional": {"$present": True}}), "cannot fail"),
        ("forbidden_tools", {}, "give names"),
        ("forbidden_tools", {"args": {}}, "must not be empty"),
        ("python", {"function": "checks"}, "module:name"),
        ("contains", {"value": "\ud83d"}, "surrogate"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_check_is_refused_with_its_line(scorer, fields, message):
    with pytest.raises(BadInput, match=rf"^d:2: .*{re.escape(message)}"):
        parse_dataset("\n" + json.dumps(line({"scorer": scorer, **fields})), "d")


def test_the_manual_shows_every_scorer_and_its_examples_are_valid():
    blocks = re.findall(r"```json\n(.*?)```", (ROOT / "docs/dataset.md").read_text(), re.DOTALL)
    shown = [json.loads(text) for block in blocks for text in block.splitlines()]
    lines = [line(item, str(at)) if "scorer" in item else item for at, item in enumerate(shown)]
    dataset = parse_dataset("\n".join(map(json.dumps, lines)), "docs")
    assert {item["scorer"] for item in shown if "scorer" in item} == KINDS.keys()
    editor = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/dataset.schema.json").read_text()))
    assert [item for item in lines if not editor.is_valid(item)] == []
    assert not editor.is_valid(line({"scorer": "contains", "valeu": "x"}))
    # As a run keeps them.
    kept = (entry.model_dump_json(by_alias=True, exclude_unset=True) for entry in dataset.entries.values())
    assert parse_dataset("\n".join(kept), "kept") == dataset


def python(*args):
    return subprocess.run(
        [sys.executable, *args], cwd=ROOT, check=True, capture_output=True, text=True
    ).stdout


def test_the_schema_for_editors_is_current():
    current = (ROOT / "docs/dataset.schema.json").read_text() == python("scripts/dataset-schema")
    assert current, "run: scripts/dataset-schema > docs/dataset.schema.json"


def test_plain_checks_load_no_scoring_library():
    code = "import sys, gate.dataset.file as d; d.load_dataset(d.Path(sys.argv[1])); print(*sys.modules)"
    loaded = python("-c", code, "gate/demo/regression-dataset.jsonl").split()
    assert {"jsonschema", "regex", "simpleeval", "jsonpath"}.isdisjoint(loaded)
