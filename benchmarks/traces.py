"""Times `gate triage --check` on generated logs: `python benchmarks/traces.py [COUNT...]`."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKS = [{"scorer": "contains", "value": "TRK"}, {"scorer": "tool_calls", "calls": [{"name": "orders"}]}]
SUBJECTS = ("order", "parcel", "refund", "invoice", "subscription")


def run(number, rng):
    """A question, one tool call and an answer. About one run in seven goes wrong."""
    subject = rng.choice(SUBJECTS)
    tool = "billing" if subject == "refund" and rng.random() < 0.5 else "orders"
    result = "Error: timeout" if rng.random() < 0.05 else f"shipped as TRK-{number}"
    call = {"id": "c1", "function": {"name": tool, "arguments": json.dumps({"id": number})}}
    return [
        {"role": "user", "content": f"Where is my {subject} {number}? I have been waiting since Monday."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": result},
        {"role": "assistant", "content": f"Your {subject}: {result}."},
    ]


def own(number, messages):
    name = messages[1]["tool_calls"][0]["function"]["name"]
    model = {"kind": "model", "model": "m", "input_tokens": 200, "output_tokens": 20}
    tool = {"kind": "tool", "name": name, "args": {"id": number}, "result": messages[2]["content"]}
    said = {"input": messages[0]["content"], "answer": messages[3]["content"]}
    return {"format": 1, "id": f"t{number}", **said, "steps": [model, tool, model]}


def log(number, messages):
    return {"messages": messages}


def otlp(number, messages):
    def span(at):
        found = {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": json.dumps(messages[:at]),
            "gen_ai.output.messages": json.dumps([messages[at]]),
        }
        return {
            "traceId": f"{number:032x}",
            "spanId": f"{at:016x}",
            "name": "chat",
            "startTimeUnixNano": str((1_700_000_000 + at) * 10**9),
            "endTimeUnixNano": str((1_700_000_001 + at) * 10**9),
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in found.items()],
        }

    return {"resourceSpans": [{"scopeSpans": [{"spans": [span(1), span(3)]}]}]}


def measure(shape, count):
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "traces.jsonl")
        with path.open("w") as file:
            file.writelines(json.dumps(shape(n, run(n, rng))) + "\n" for n in range(1, count + 1))
        command = [sys.executable, "-m", "gate", "triage", path, "--json", "--check", json.dumps(CHECKS)]
        began = time.monotonic()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
            assert json.load(process.stdout)["traces"] == count
            usage = os.wait4(process.pid, 0)[2]
        print(
            f"{shape.__name__:5} {count:7,} traces, {path.stat().st_size / 1e6:4.0f} MB file: "
            f"CPU {usage.ru_utime + usage.ru_stime:5.1f} s, wall {time.monotonic() - began:5.1f} s, "
            f"peak {usage.ru_maxrss / 1024:3.0f} MB, load {os.getloadavg()[0]:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    for shape in (own, log, otlp):
        for count in map(int, sys.argv[1:] or (10_000, 100_000)):
            measure(shape, count)
