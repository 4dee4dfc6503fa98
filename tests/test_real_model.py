"""Real Ollama and real models. The demo's model is kept in the usual cache between runs."""

import asyncio
import json
import os
import re
import runpy
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
import requests
from ollama._utils import convert_function_to_tool

from benchmarks.odds import DEMO, PATHS
from benchmarks.speed import MODEL
from gate.ollama.models import ready_model
from gate.ollama.server import ollama_server
from gate.proxy.forwarding import new_client
from gate.proxy.odds.choices import Interest
from gate.proxy.upstream import Upstream
from gate.store.files import home
from gate.trace.dialects import DIALECTS

pytestmark = pytest.mark.model


@pytest.fixture(autouse=True)
def no_running_server(monkeypatch):
    """Points OLLAMA_HOST at a closed port, so that a developer's own server is left alone."""
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "GATE_", "OLLAMA_"))]:
        if name != "GATE_HOME":
            monkeypatch.delenv(name)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{closed.getsockname()[1]}")
        yield


def test_the_demo_is_green_then_free_then_red(tmp_path):
    def demo(expected_code):
        options = [
            "--runs",
            "1",
            "--search-time",
            "300",
            "--case",
            "order-status",
            "--cache-dir",
            tmp_path / "replies",
        ]
        done = subprocess.run(
            [sys.executable, "-m", "gate", "demo", *options], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == expected_code, done.stdout + done.stderr
        return done.stderr, json.loads((tmp_path / "gate-demo/gate-report/result.json").read_text())

    advice, green = demo(0)
    assert green["verdict"] == "pass"
    assert green["cost"]["model_calls"] >= 2

    tools = tmp_path / "gate-demo/tools.py"
    tools.write_text(tools.read_text() + "# Only a comment.\n")
    _, free = demo(0)
    # The base runs too, from the same replies.
    assert (free["cost"]["model_calls"], free["cost"]["cached_calls"]) == (
        0,
        2 * green["cost"]["model_calls"],
    )

    old, new = re.search(r"^  - (.+)\n  \+ (.+)$", advice, re.MULTILINE).groups()
    tools.write_text(tools.read_text().replace(old, new))
    _, red = demo(1)
    assert red["verdict"] == "regression"
    assert red["cases"][0]["passed"] == 0
    [culprit] = red["cases"][0]["culprits"]
    assert new in tools.read_text().splitlines()[culprit["line"] - 1]


def test_both_apis_tell_a_doubtful_call_and_its_rival(monkeypatch):
    monkeypatch.setitem(sys.modules, "tools", SimpleNamespace(**runpy.run_path(DEMO / "tools.py")))
    tools = [
        convert_function_to_tool(tool).model_dump(exclude_none=True) for tool in sys.modules["tools"].TOOLS
    ]
    tools[2]["function"]["description"] = "Old. Use check_stock."
    said = {"system": runpy.run_path(DEMO / "agent.py")["PROMPT"], "user": "Where is my order 1043?"}
    messages = [{"role": role, "content": text} for role, text in said.items()]

    async def first_choice(server, path):
        body = {"model": "smollm2-tools", "messages": messages, "tools": tools, "stream": False}
        async with new_client() as http:
            upstream = Upstream(server, http, 1, 600)
            # Now and then this model answers in words.
            for seed in range(1, 6):
                sent, _ = DIALECTS[path].prepare(body, seed)
                answer, reply = await upstream.call(path, sent, DIALECTS[path], {}, Interest())
                assert b"logprobs" not in answer.body
                if reply.message.calls:
                    return answer.choices[0]
        pytest.fail("The model made no call.")

    with ollama_server(None, home()) as server:
        ready_model(server, MODEL, home(), DEMO)
        for path in PATHS.values():
            choice = asyncio.run(first_choice(server, path))
            assert {choice["step"], choice["rival"]} == {"get_order_status", "check_stock"}
            assert 0.1 < choice["chance"] < 0.9


def test_from_an_empty_cache_to_a_reply(tmp_path, monkeypatch, capsys):
    home = tmp_path / "home"
    spec = "tiny=hf.co/HuggingFaceTB/SmolLM2-135M-Instruct"
    monkeypatch.setenv("OLLAMA_MODELS", str(home / "models"))
    with ollama_server(None, home) as server:
        model = ready_model(server, spec, home, tmp_path)
        assert "tools" in model.capabilities
        assert capsys.readouterr().err
        assert ready_model(server, spec, home, tmp_path) == model
        assert capsys.readouterr().err == ""

        # Only the quantised weights are kept.
        [weights] = [path for path in home.glob("models/blobs/*") if path.stat().st_size > 100_000]
        assert not list(home.glob("downloads/*"))

        (tmp_path / "tuned.gguf").symlink_to(weights)
        (tmp_path / "Modelfile").write_text("PARAMETER temperature 0\nPARAMETER num_predict 12\n")
        tuned = ready_model(server, "tuned.gguf", home, tmp_path)
        assert "tools" in tuned.capabilities
        question = [{"role": "user", "content": "What is the capital of France?"}]
        body = {"model": tuned.name, "messages": question, "stream": False}
        reply = requests.post(f"{server.url}/api/chat", json=body, timeout=300).json()
        assert "Paris" in reply["message"]["content"]
    with pytest.raises(requests.ConnectionError):
        requests.get(server.url, timeout=5)
