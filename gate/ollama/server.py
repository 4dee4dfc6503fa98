"""Finds a running Ollama server, or starts one that never outlives the gate."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gate.console import say
from gate.errors import BadInput, Outage
from gate.ollama import api
from gate.ollama.address import Server, normalise_url, shown
from gate.ollama.blobs import models_folder
from gate.ollama.install import ollama_program, pinned_program

# A service container often comes up a moment after the job's first step.
_RETRY_PAUSES = (0.25, 0.5, 1.0, 2.0)
_START_SECONDS = 120
_PORT_ATTEMPTS = 3

_SHAPES_OUTPUT = (
    "OLLAMA_CONTEXT_LENGTH",
    "OLLAMA_FLASH_ATTENTION",
    "OLLAMA_GO_TEMPLATE",
    "OLLAMA_KV_CACHE_TYPE",
    "OLLAMA_LLM_LIBRARY",
    "OLLAMA_NEW_ENGINE",
    # Newer releases run llama-server, which reads any of its flags from these.
    "LLAMA_ARG_",
)
_WITHHELD = ("GITHUB_", "GH_", "ACTIONS_", "INPUT_", "GATE_")

# Runs as the leader of its own process group, and kills the group (the server and its runners)
# when the server ends or stdin closes. The kernel closes stdin however the gate dies.
_KEEPER = '("$0" serve; kill -s KILL 0) </dev/null & read _; kill -s KILL 0'


@contextmanager
def ollama_server(url: str | None, home: Path) -> Iterator[Server]:
    """The server at `url`, else the one that the user runs, else one of our own."""
    if url:
        yield _wait_for(normalise_url(url))
        return
    usual = normalise_url(os.environ.get("OLLAMA_HOST", ""))
    if version := api.version(usual):
        say(f"Using Ollama {version} at {shown(usual)}")
        yield Server(url=usual, version=version)
        return
    if os.environ.get("OLLAMA_HOST"):
        say(f"Nothing answers at OLLAMA_HOST ({shown(usual)}), so the gate starts its own Ollama")
    home, slots = home.absolute(), _slots()
    with _own_server(ollama_program(home), _environment(home, slots), slots) as server:
        yield server


@contextmanager
def pinned_server(home: Path, models: Path) -> Iterator[Server]:
    """The pinned release, whatever else is installed, with its models in a folder of their own."""
    home = home.absolute()
    environment = _environment(home, 1) | {"OLLAMA_MODELS": str(models)}
    with _own_server(pinned_program(home), environment, 1) as server:
        yield server


def _wait_for(url: str) -> Server:
    for pause in (0, *_RETRY_PAUSES):
        time.sleep(pause)
        if version := api.version(url):
            return Server(url=url, version=version)
    raise Outage(
        f"No Ollama server answers at {shown(url)}. "
        "Start it, or leave out --ollama-url and the gate starts its own."
    )


@contextmanager
def _own_server(program: Path, environment: dict[str, str], slots: int) -> Iterator[Server]:
    settings = {
        name: value for name, value in environment.items() if value and name.startswith(_SHAPES_OUTPUT)
    }
    for _ in range(_PORT_ATTEMPTS):
        host = f"127.0.0.1:{_free_port()}"
        url = f"http://{host}"
        with tempfile.TemporaryFile("a+", errors="replace") as log:
            with _kept(program, environment | {"OLLAMA_HOST": host}, log.fileno()) as keeper:
                if version := _wait_until_up(url, keeper):
                    say(f"Started Ollama {version}")
                    yield Server(url=url, version=version, settings=settings, slots=slots)
                    return
            log.seek(0)
            tail = "".join(log.readlines()[-10:]).rstrip()
        if "address already in use" not in tail.lower():
            break
    raise Outage(f"{program} did not start. Fix that, or pass --ollama-url. Its log ends:\n{tail}")


@contextmanager
def _kept(program: Path, environment: dict[str, str], log: int) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        ["/bin/sh", "-c", _KEEPER, program],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        start_new_session=True,
    ) as keeper:
        try:
            yield keeper
        finally:
            # macOS answers PermissionError for a group that has already ended.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(keeper.pid, signal.SIGKILL)


def _wait_until_up(url: str, keeper: subprocess.Popen[bytes]) -> str | None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        version = api.version(url)
        if keeper.poll() is not None:
            return None
        if version:
            return version
        time.sleep(0.02)
    return None


def _slots() -> int:
    # On a CPU, several slots were slower than one: each reads the shared prompt again.
    text = os.environ.get("OLLAMA_NUM_PARALLEL", "").strip() or "1"
    if not text.isdecimal():
        raise BadInput(f"OLLAMA_NUM_PARALLEL is {text!r}. Set it to a whole number, or unset it.")
    return max(1, int(text))


def _environment(home: Path, slots: int) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
    environment |= {
        "OLLAMA_MODELS": str(models_folder(home)),
        "OLLAMA_NO_CLOUD": "1",
        # Pruning at start would delete the blobs that another gate is in the middle of importing.
        "OLLAMA_NOPRUNE": "1",
        "OLLAMA_NUM_PARALLEL": str(slots),
    }
    if not os.access(Path.home() / ".ollama", os.W_OK):
        # It writes a key under HOME. Someone who does not use Ollama should not find one there.
        environment["HOME"] = str(home)
    return environment


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])
