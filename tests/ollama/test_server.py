import json
import os
import signal
import socket
import subprocess
import sys
import threading

import psutil
import pytest
import requests

from gate.errors import BadInput, Outage
from gate.ollama.address import normalise_url
from gate.ollama.server import ollama_server

# Starts a runner as Ollama does, and reports its environment and both process ids.
PROGRAM = """
import http.server, json, os, pathlib, subprocess, sys
failures = pathlib.Path(__file__).with_name("failures")
if failures.exists() and (lines := failures.read_text().splitlines()):
    failures.write_text("\\n".join(lines[1:]))
    sys.exit(lines[0])
runner = subprocess.Popen(["sleep", "600"])
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        facts = {"version": "9.9", "env": dict(os.environ), "pids": [os.getpid(), runner.pid]}
        self.wfile.write(json.dumps(facts).encode())
host, port = os.environ["OLLAMA_HOST"].split(":")
http.server.HTTPServer((host, int(port)), Handler).serve_forever()
"""


@pytest.fixture
def closed():
    """An address that is ours and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def program(tmp_path, monkeypatch, closed):
    path = tmp_path / "my bin" / "ollama"
    path.parent.mkdir()
    path.write_text(f"#!{sys.executable}\n{PROGRAM}")
    path.chmod(0o755)
    for name in [name for name in os.environ if name.startswith("OLLAMA_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{path.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("OLLAMA_HOST", closed)
    return path


def facts(server):
    return requests.get(server.url, timeout=30).json()


def assert_ended(pids):
    def running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(1000):
        if not any(map(running, pids)):
            return
        threading.Event().wait(0.02)
    pytest.fail(f"{pids} are still running")


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("box", "http://box:11434"),
        (":1234", "http://127.0.0.1:1234"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("http://box", "http://box:80"),
        ("https://box/ollama/", "https://box:443/ollama"),
        (' "box:1" ', "http://box:1"),
        ("::1", "http://[::1]:11434"),
        ("[::]:5", "http://[::1]:5"),
        ("http://me:secret@box:1", "http://me:secret@box:1"),
    ],
)
def test_addresses_are_read_as_ollama_reads_them(typed, url):
    assert normalise_url(typed) == url


@pytest.mark.parametrize("typed", ["box:port", "ftp://box", "box:99999", "two words"])
def test_a_bad_address_is_refused(typed):
    with pytest.raises(BadInput, match="not the address"):
        normalise_url(typed)


def test_a_given_server_is_used_and_no_proxy_is_asked(ollama, tmp_path, monkeypatch, closed):
    monkeypatch.setenv("http_proxy", f"http://{closed}")
    monkeypatch.setenv("no_proxy", "")
    with ollama_server(ollama.url + "/", tmp_path) as server:
        assert (server.url, server.version, server.slots) == (ollama.url, "0.24.0", None)


def test_a_server_without_a_version_counts_as_up(ollama, tmp_path):
    with ollama_server(ollama.url + "/elsewhere", tmp_path) as server:
        assert server.version == "unknown"


def test_a_given_server_that_is_down_is_an_outage_that_shows_no_password(closed, tmp_path):
    with pytest.raises(Outage, match=closed) as raised, ollama_server(f"me:secret@{closed}", tmp_path):
        pass
    assert "secret" not in str(raised.value)


def test_the_users_running_server_is_preferred(ollama, tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama.url)
    with ollama_server(None, tmp_path) as server:
        assert server.url == ollama.url


def test_our_own_server_is_offline_has_no_tokens_and_is_stopped(tmp_path, monkeypatch):
    for name in ("GITHUB_TOKEN", "GH_TOKEN", "ACTIONS_RUNTIME_TOKEN", "INPUT_GITHUB-TOKEN"):
        monkeypatch.setenv(name, "hush")
    shaping = {"OLLAMA_CONTEXT_LENGTH": "8192", "OLLAMA_GO_TEMPLATE": "0", "LLAMA_ARG_SAMPLERS": "top_k"}
    for name, value in shaping.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(KeyError), ollama_server(None, tmp_path / "home") as server:
        seen = facts(server)
        raise KeyError
    assert (server.version, server.slots, server.settings) == ("9.9", 1, shaping)
    assert "hush" not in seen["env"].values()
    assert seen["env"]["OLLAMA_NO_CLOUD"] == seen["env"]["OLLAMA_NOPRUNE"] == "1"
    assert seen["env"]["OLLAMA_MODELS"] == str(tmp_path / "home/models")
    assert_ended(seen["pids"])


def test_the_users_models_and_parallelism_are_respected(tmp_path, monkeypatch):
    (tmp_path / ".ollama/models").mkdir(parents=True)
    monkeypatch.setenv("OLLAMA_NUM_PARALLEL", "3")
    with ollama_server(None, tmp_path / "home") as server:
        assert server.slots == 3
        assert facts(server)["env"]["OLLAMA_MODELS"] == str(tmp_path / ".ollama/models")
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "chosen"))
    with ollama_server(None, tmp_path / "home") as server:
        assert facts(server)["env"]["OLLAMA_MODELS"] == str(tmp_path / "chosen")


def test_the_server_outlives_the_thread_that_started_it_but_not_a_killed_gate(tmp_path):
    script = """
import json, pathlib, sys, threading, requests
from gate.ollama.server import ollama_server
manager, started = ollama_server(None, pathlib.Path(sys.argv[1])), []
thread = threading.Thread(target=lambda: started.append(manager.__enter__()))
thread.start()
thread.join()
print(json.dumps(requests.get(started[0].url).json()["pids"]), flush=True)
input()
"""
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], stdin=-1, stdout=-1) as gate:
        pids = json.loads(gate.stdout.readline())
        assert all(map(psutil.pid_exists, pids))
        gate.send_signal(signal.SIGKILL)
    assert_ended(pids)


def test_a_taken_port_is_retried(program, tmp_path):
    program.with_name("failures").write_text("Error: bind: address already in use\n" * 2)
    with ollama_server(None, tmp_path) as server:
        assert server.version == "9.9"


def test_a_failed_start_shows_the_log(program, tmp_path):
    program.with_name("failures").write_text("Error: no room for the key")
    with pytest.raises(Outage, match="no room for the key"), ollama_server(None, tmp_path):
        pass
