"""A clean file of each kind, and a reader that gives its meaning as plain values."""

import json

from gate.dataset.config import MAX_CONFIG, parse_settings, with_files
from gate.dataset.file import load_dataset, parse_dataset
from gate.dataset.importing.command import convert
from gate.dataset.importing.conversion import Choices, Files
from gate.dataset.labels import load_labels
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.production.scan import case_of, read_checks
from gate.store.files import read_text
from gate.trace.files import read_traces

TEXT = "Où est 注文 №7?\u2028سَيف"
CHECKS = [
    {"scorer": "contains", "value": TEXT, "whole_words": True},
    {"scorer": "tool_calls", "calls": [{"name": "f", "args": {"n": {"$near": 2, "$tolerance": 0.5}}}]},
    {"scorer": "json_schema", "schema": {"type": "object", "properties": {"a": {"pattern": "^a"}}}},
    {"scorer": "json_values", "values": {"a[0]": {"$regex": "x+"}}},
    {"scorer": "arithmetic", "expressions": ["a + 1 == b"], "tolerance": 0.5},
    {"scorer": "budget", "max_steps": 3, "max_seconds": 2.5},
]
FAKE = {"tool": "f", "args": {"n": 1}, "result": TEXT}
LABEL = {"trace": "abc", "case": "7", "verdict": "pass", "author": "test", "reason": TEXT}
CHAT = {"id": "7", "messages": [{"role": "user", "content": TEXT}, {"role": "assistant", "content": "ok"}]}


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def _dump(records):
    return [json.loads(record.model_dump_json()) for record in records]


def _named(**keys):
    return _dump([with_files(Settings.model_validate(keys))])


def imported(path):
    conversion = convert(str(path), Files(path), Choices())
    if not conversion.cases:
        raise BadInput("; ".join(f"{note.file}, {note.place}: {note.reason}" for note in conversion.notes))
    for case in conversion.cases:
        # What is imported has to load again.
        line = lines(case.model_dump(mode="json", by_alias=True, exclude_unset=True))
        try:
            parse_dataset(line, "imported")
        except BadInput as error:
            raise AssertionError(error) from None
    return [case.substance for case in conversion.cases]


FILES = {
    "dataset.jsonl": (
        lines(
            {"id": "7", "input": TEXT, "checks": CHECKS, "fakes": [FAKE], "min_pass_rate": 0.5},
            {"id": "b", "turns": [{"input": "hi", "checks": [{"scorer": "no_tool_calls"}]}]},
            {"waive": "7", "reason": "known", "until": "2030-01-31"},
        ),
        lambda path: [entry.meaning for entry in load_dataset(path).entries.values()],
    ),
    "gate.toml": (
        f'model = "m"\nmin_pass_rate = 0.5\ncase = ["7"]\n\n[builtin]\nsystem = "{TEXT}"\nmax_turns = 4\n\n'
        '[[tools]]\nname = "f"\n\n[[tools]]\nname = "g"\n\n[[fakes]]\ntool = "f"\nresult = "ok"\n',
        lambda path: _dump([parse_settings(read_text(path, MAX_CONFIG), str(path), {})]),
    ),
    "tools.json": (
        json.dumps([{"name": "f", "description": TEXT, "input_schema": {"type": "object"}}], indent=1) + "\n",
        lambda path: _named(tools_file=path),
    ),
    "fakes.jsonl": (lines(FAKE, {"tool": "g", "error": "no"}), lambda path: _named(fakes_file=path)),
    "system.txt": (f"{TEXT}\nBe brief.\n", lambda path: _named(builtin={"system_file": path})),
    "labels.jsonl": (lines(LABEL, LABEL | {"verdict": "fail"}), lambda path: _dump(load_labels(path))),
    "checks.jsonl": (lines(*CHECKS), lambda path: case_of(read_checks([str(path)])).meaning),
    "traces.jsonl": (
        lines(CHAT, CHAT | {"id": "8"}),
        lambda path: [
            (json.loads(trace.model_dump_json())["id"], trace.digest) for trace in read_traces([path])
        ],
    ),
    "tests.csv": (f'question,expected\n{TEXT},17\n"a, b",Paris\n', imported),
    "promptfoo.yaml": (
        "tests:\n  - vars:\n      q: Où est 注文\n    assert:\n      - type: contains\n        value: ok\n",
        imported,
    ),
    "goldens.jsonl": (
        lines({"input": TEXT, "expected_output": "a"}, {"input": "b", "expected_output": "c"}),
        imported,
    ),
}


def read(folder, name, text):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return FILES[name][1](path)
