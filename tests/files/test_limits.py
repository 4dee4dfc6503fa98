import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.files.samples import lines

CAPPED = """
import resource, sys
from pathlib import Path
from gate.errors import BadInput
from gate.scoring.stored import read_uploaded
from tests.files.samples import FILES
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
path = Path(sys.argv[1])
try:
    read_uploaded(path.parent) if path.name == "result.json" else FILES[path.name][1](path)
except BadInput as error:
    print(error)
"""
RESULT = '{"verdict": "pass", "cases": [%s{}]}'
CALL = {"role": "assistant", "tool_calls": [{"function": {"name": "f"}}]}
MULTIPLIED = {
    "vars": {"a": list(map(str, range(100))), "b": list(map(str, range(100))), "c": "x" * 500_000},
    "assert": [{"type": "contains", "value": "{{c}}"}],
}


def spans(count, parent):
    attributes = {"gen_ai.operation.name": "chat"}
    ids = ({"span_id": f"s{n}", "parent_id": f"s{parent(n)}"} for n in range(count))
    return lines(*({"trace_id": "t", "name": "", "attributes": attributes} | each for each in ids))


PAST = {
    "chain": (
        "traces.jsonl",
        lambda: spans(20_000, lambda n: n + 1),
        ":1: its spans are nested more than 200",
    ),
    "cycle": ("traces.jsonl", lambda: spans(20_000, lambda n: (n + 1) % 20_000), "nested more than 200"),
    "spans": ("traces.jsonl", lambda: spans(20_000, lambda n: ""), ":1: one trace has more than 5,000"),
    "calls": ("traces.jsonl", lambda: lines([CALL] * 20_000), ":1: one trace has more than 5,000"),
    "parts": (
        "traces.jsonl",
        lambda: '{"input": [%s{}]}' % ("{}," * 15_000_000),
        ":1: one JSON value is larger",
    ),
    "columns": ("tests.csv", lambda: ",".join(map(str, range(50_000))) + "\n1" * 50_000, "1,000 columns"),
    "templates": ("promptfoo.yaml", lambda: json.dumps([MULTIPLIED]), "more than 128 MB"),
    "lines": ("dataset.jsonl", lambda: "\n" * 10**6, "limit of 200,000 lines"),
    "mistakes": ("labels.jsonl", lambda: "{}\n" * 10**5, "there is more"),
    "line": ("dataset.jsonl", lambda: '{"input": "%s"}' % ("x" * (17 << 20)), "limit of 16 MB"),
    "checks": ("dataset.jsonl", lambda: '{"id": 1, "checks": [%s1]}' % ("1," * 10**6), "at most 1,000"),
    "size": ("gate.toml", lambda: "#" * (2 << 20), "limit of 1 MB"),
    "dots": ("gate.toml", lambda: "a." * 400_000 + "a = 1", "nested more than 100"),
    "depth": ("tools.json", lambda: "[" * 10**6, "nested more than 100"),
    "values": ("result.json", lambda: RESULT % ("{}," * 5_000_000), "limit of 1,000,000 values"),
    "errors": ("result.json", lambda: RESULT % ("{}," * 400_000), "cases[0].id: is required"),
}


@pytest.mark.parametrize("limit", PAST)
def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_cpu(tmp_path, limit):
    name, text, said = PAST[limit]
    (tmp_path / name).write_text(text())
    command = [sys.executable, "-c", CAPPED, tmp_path / name]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert said in done.stdout, done.stderr
    assert len(done.stdout) < 30_000
