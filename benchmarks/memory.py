"""The gate's peak memory on one long conversation: python -m benchmarks.memory"""

import os
import tempfile
from pathlib import Path

from tests.fakes.ollama import FakeOllama, call
from tests.fakes.project import Project

AGENT = """
from agent import SYSTEM, chat

def run(messages):
    messages = [{"role": "system", "content": SYSTEM}, *messages]
    while (reply := chat(messages)).get("tool_calls"):
        messages += [reply, {"role": "tool", "content": f"{len(messages)} " + "result " * 300}]
    return [*messages, reply]
"""


def model(body):
    messages = body["messages"]
    return (
        "Noted. " * 50
        if messages[-1]["role"] == "tool"
        else [call("get_order_status", order_id=len(messages))]
    )


def peak_megabytes(turns, url):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), url)
        project.write("long.py", AGENT)
        said = [{"input": f"Where is order {at}?"} for at in range(turns)]
        checks = [{"scorer": "contains", "value": "Noted", "none": ["sorry"]}, {"scorer": "no_tool_errors"}]
        project.dataset({"id": "long", "turns": said, "checks": checks})
        _, status, usage = os.wait4(project.start("run", "--agent", "long:run", "--runs", 1).pid, 0)
        assert status == 0
        return usage.ru_maxrss / 1024


if __name__ == "__main__":
    with FakeOllama(model) as server:
        for length in (20, 100, 200):
            print(f"{length} turns: {peak_megabytes(length, server.url):.0f} MB")
            server.requests.clear()
