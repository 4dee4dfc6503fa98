"""Faults of Ollama, its registry and GitHub, through whole runs."""

import os
import socket
import sys

import pytest

from tests.fakes.github import FakeGitHub, Fault
from tests.fakes.ollama import order_model
from tests.ollama.test_models import lines

ONCE = ("--runs", 1, "--min-pass-rate", 1)
REGISTRY_DOWN = {"error": "pull model manifest: dial tcp: lookup registry.ollama.ai: no such host"}
HALFWAY = {"status": "pulling", "digest": "a", "total": 9, "completed": 4}
GITHUB_FAULTS = {
    "403": ([Fault("POST", 403)], "pull-requests: write"),
    "404": ([Fault("GET", 404)], "pull-requests: write"),
    "422": ([Fault("POST", 422)], "Read report.md"),
    "429": ([Fault("POST", 429, {"Retry-After": 3600})], "rate limit"),
    "5xx": ([Fault("POST", 503)] * 4, "Run the job again"),
    "no answer once created": ([Fault("POST", 0, applied=True)], None),
}
# `ollama serve`, which finds its first port taken, and dies at the call that a file names.
PROGRAM = """
import os, pathlib, signal, socket, sys
sys.path[:0] = {path!r}
from tests.fakes.ollama import FakeOllama, order_model

port, here = int(os.environ["OLLAMA_HOST"].split(":")[1]), pathlib.Path(__file__).parent
if (here / "taken").exists():
    (here / "taken").unlink()
    squatter = socket.create_server(("127.0.0.1", port))

def script(body):
    with (here / "calls").open("a") as calls:
        print(body["messages"][-1]["role"], file=calls)
    if (here / "dies").exists() and body["messages"][-1]["role"] == "tool":
        os.kill(os.getpid(), signal.SIGKILL)
    return order_model(body)

FakeOllama(script, port).serve_forever()
"""


@pytest.fixture
def own(project, tmp_path):
    """Has the gate start its own server, and gives the folder of that program."""
    program = tmp_path / "bin" / "ollama"
    program.parent.mkdir()
    program.write_text(f"#!{sys.executable}\n{PROGRAM.format(path=sys.path)}")
    program.chmod(0o755)
    del project.env["GATE_OLLAMA_URL"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        project.env["OLLAMA_HOST"] = f"127.0.0.1:{closed.getsockname()[1]}"
        project.env["PATH"] = f"{program.parent}:{os.environ['PATH']}"
        yield program.parent


def test_a_server_killed_mid_run_is_undecided_and_finished_calls_are_kept(project, own):
    (own / "dies").touch()
    ran = project.run(*ONCE)
    assert ran.code == 3, ran.output
    assert ran.result["verdict"] == "undecided"
    assert "model server" in ran.output
    (own / "dies").unlink()
    assert project.run(*ONCE).code == 0
    assert (own / "calls").read_text().count("user") == 1


def test_a_taken_port_changes_nothing(project, own):
    (own / "taken").touch()
    assert project.run(*ONCE).code == 0
    assert not (own / "taken").exists()


@pytest.mark.parametrize(
    ("events", "words"),
    [
        ([HALFWAY, {"error": "max retries exceeded: unexpected EOF"}], "unexpected EOF"),
        ([HALFWAY], "before it was done"),
        ([REGISTRY_DOWN], "no such host"),
    ],
    ids=["error halfway", "cut halfway", "registry down"],
)
def test_a_failed_pull_is_undecided(project, ollama, events, words):
    ollama.models = {}
    ollama.routes["/api/pull"] = lambda body: lines(*events)
    ran = project.run("--model", "fake", *ONCE)
    assert (ran.code, ran.result["verdict"], ollama.requests) == (3, "undecided", [])
    assert words in ran.output
    assert "then run again" in ran.output


def test_a_warm_cache_needs_no_registry(project, ollama):
    ollama.routes["/api/pull"] = lambda body: lines(REGISTRY_DOWN)
    assert [project.run("--model", "fake", *ONCE).code for _ in range(2)] == [0, 0]
    assert len(ollama.requests) == 2
    assert "/api/pull" not in dict(ollama.posts)


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize("name", GITHUB_FAULTS)
def test_a_fault_of_github_changes_no_exit_code(project, ollama, tmp_path, name, code):
    faults, advice = GITHUB_FAULTS[name]
    ollama.script = (lambda body: "No idea.") if code else order_model
    base = project.commit()
    with FakeGitHub() as github:
        github.faults += faults
        ran = project.run("--runs", 3, "--min-pass-rate", 1, env=github.env(tmp_path, base=base))
    assert (ran.code, github.faults) == (code, [])
    assert len(github.comments) == (0 if advice else 1)
    assert advice in ran.stderr if advice else "No comment was posted" not in ran.stderr
