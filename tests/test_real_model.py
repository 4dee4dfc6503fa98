"""Real Ollama and real models. The demo's model is kept in the usual cache between runs."""

import json
import os
import re
import socket
import subprocess
import sys

import pytest
import requests

from gate.ollama.models import ready_model
from gate.ollama.server import ollama_server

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
        options = ["--runs", "1", "--case", "order-status", "--cache-dir", tmp_path / "replies"]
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
    assert (free["cost"]["model_calls"], free["cost"]["cached_calls"]) == (0, green["cost"]["model_calls"])

    old, new = re.search(r"^  - (.+)\n  \+ (.+)$", advice, re.MULTILINE).groups()
    tools.write_text(tools.read_text().replace(old, new))
    _, red = demo(1)
    assert red["verdict"] == "regression"
    assert red["cases"][0]["passed"] == 0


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
