"""A user's repository, and the `gate` command run in it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

# Standard library only, so that a test does not pay for importing a client.
AGENT = """
import json, os, urllib.request
from tools import TOOLS, get_order_status

SYSTEM = "You help the customers of a bookstore."

def chat(messages):
    body = {"model": "fake", "messages": messages, "tools": TOOLS, "stream": False}
    with urllib.request.urlopen(os.environ["OLLAMA_HOST"] + "/api/chat", json.dumps(body).encode()) as reply:
        return json.load(reply)["message"]

def run(text):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
    while (reply := chat(messages)).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            result = get_order_status(**call["function"]["arguments"])
            messages.append({"role": "tool", "content": result, "tool_call_id": call["id"]})
    return reply["content"]
"""
TOOLS = """
TOOLS = [{"type": "function", "function": {
    "name": "get_order_status",
    "description": "Find where an order is.",
    "parameters": {"type": "object", "properties": {"order_id": {"type": "integer"}}}}}]

def get_order_status(order_id):
    return f"order {order_id} shipped as TRK-88213"
"""
ORDER_CASE = {
    "id": "order-status",
    "input": "Where is my order 1043?",
    "checks": [
        {"scorer": "contains", "value": "TRK-88213"},
        {"scorer": "tool_calls", "calls": [{"name": "get_order_status", "args": {"order_id": 1043}}]},
        {"scorer": "forbidden_tools", "names": ["cancel_order"]},
        {"scorer": "budget", "max_tool_calls": 2},
    ],
}


def says(id, value="ok", **more):
    """A case whose input is its id, and whose answer must contain `value`."""
    return {"id": id, "input": id, "checks": [{"scorer": "contains", "value": value}], **more}


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str
    out: Path

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def result(self):
        return json.loads((self.out / "result.json").read_text())

    @property
    def cases(self):
        return {case["id"]: case for case in self.result["cases"]}

    @property
    def statuses(self):
        return {id: case["status"] for id, case in self.cases.items()}

    @property
    def trials(self):
        lines = (self.out / "trials.jsonl").read_bytes().splitlines()
        return sorted(
            map(json.loads, lines), key=lambda trial: (trial["case"], trial["side"], trial["trial"])
        )

    @property
    def report(self):
        return (self.out / "report.md").read_text()


class Project:
    """Starts with an order-status agent that passes its one case on `FakeOllama`'s default script."""

    def __init__(self, folder, ollama_url, searches=False):
        """Unless it `searches`, a red run takes no time to look for its culprit."""
        self.root = folder / "my project"
        self.root.mkdir()
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("GITHUB_", "GATE_", "OLLAMA_"))}
        self.env |= {"GATE_HOME": str(folder / "home"), "GATE_OLLAMA_URL": ollama_url}
        if not searches:
            self.env["GATE_SEARCH_TIME"] = "0"
        self.write("agent.py", AGENT)
        self.write("tools.py", TOOLS)
        self.write("gate.toml", 'agent = "agent:run"\n')
        self.dataset(ORDER_CASE)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text), encoding="utf-8")

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def dataset(self, *lines):
        self.write("regression-dataset.jsonl", "".join(json.dumps(line) + "\n" for line in lines))

    def git(self, *args):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        done = subprocess.run(["git", *who, *args], cwd=self.root, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", "change")
        return self.git("rev-parse", "HEAD")

    def python(self, *args):
        subprocess.run([sys.executable, *args], cwd=self.root, env=self.env, check=True)

    def start(self, *args, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        command = [sys.executable, "-m", "gate", *map(str, args)]
        return subprocess.Popen(command, cwd=self.root, env=self.env | (env or {}), **options)

    def finish(self, process, input=None):
        try:
            stdout, stderr = process.communicate(input, timeout=240)
        finally:
            process.kill()
        return Ran(process.returncode, stdout, stderr, self.root / "gate-report")

    def gate(self, *args, env=None, input=""):
        return self.finish(self.start(*args, env=env, stdin=subprocess.PIPE), input)

    def run(self, *args, env=None):
        return self.gate("run", *args, env=env)
