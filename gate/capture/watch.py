"""Notes what a Python agent does during a trial that the proxy cannot see. It changes nothing."""

from __future__ import annotations

import os
import re
import socket
import ssl
import subprocess
import sys
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

_ADDRESSES = ("OLLAMA_HOST", "GATE_FAKES_URL")
_MODEL_PATH = re.compile(
    rb"POST \S*/(api/(chat|generate)|completions|responses|messages|converse|\S+:\w*[gG]enerate)"
)
_OFFERS_TOOLS = re.compile(rb'"(tools|functions)": ?\[\s*\{')
# With these loaded, a model may be reached without HTTP.
_OTHER_WAYS = ("grpc", "llama_cpp", "mlx_lm", "torch", "vllm")
# Libraries run these to learn about the machine. Any other program may be the agent itself.
_PROBES = ("uname", "file", "lsb_release", "ldconfig", "sysctl", "git")


class Watch:
    def __init__(self) -> None:
        # Requests that offered tools to a model, and did not go to the proxy.
        self._bypassed = 0
        self._went_elsewhere = False
        self._answer_tools: list[str] = []
        # Connections whose latest request is such a model's. Its body may follow in a later write.
        self._asking: set[int] = set()

    def install(self, agent_is_here: bool) -> None:
        """In the trial's process, after the agent's imports."""
        self._went_elsewhere = not agent_is_here
        self._ours = [f"host: {urlsplit(os.environ.get(name, '')).netloc}\r".encode() for name in _ADDRESSES]
        for owner, name in (
            *((socket.socket, name) for name in ("send", "sendall")),
            (ssl.SSLSocket, "send"),
            (ssl.SSLObject, "write"),
        ):
            _before(owner, name, self._sent)
        _before(subprocess.Popen, "__init__", self._started_program)
        # LangChain has the model give a structured answer as a call to a tool of any name.
        structured = sys.modules.get("langchain.agents.structured_output")
        if binding := getattr(structured, "OutputToolBinding", None):
            _before(binding, "parse", lambda own, *_: self._answer_tools.append(own.tool.name))

    def report(self) -> dict[str, Any]:
        marks = getattr(sys.modules.get("gate.capture.runs"), "marked_tools", ())
        return {
            "marked": sorted({*os.environ.get("GATE_FAKED", "").splitlines(), *marks}),
            "bypassed": self._bypassed,
            "only_proxy": not self._went_elsewhere and sys.modules.keys().isdisjoint(_OTHER_WAYS),
            "answer_tools": self._answer_tools,
        }

    def _sent(self, connection: object, data: Any = b"", *_: Any) -> None:
        if (head := bytes(data[:4096])).startswith((b"POST ", b"PRI * HTTP/2")):
            self._asking.discard(id(connection))
            if not any(host in head.lower() for host in self._ours):
                self._went_elsewhere = True
                if _MODEL_PATH.match(head):
                    self._asking.add(id(connection))
        if id(connection) in self._asking and _OFFERS_TOOLS.search(data):
            self._asking.discard(id(connection))
            self._bypassed += 1

    def _started_program(self, process: object, command: Any = None, *_: Any) -> None:
        program = command[0] if isinstance(command, (list, tuple)) else ""
        self._went_elsewhere |= str(program).rpartition("/")[2] not in _PROBES


def _before(owner: Any, name: str, note: Any) -> None:
    original = getattr(owner, name)

    def watched(*args: Any, **kwargs: Any) -> Any:
        with suppress(Exception):
            note(*args)
        return original(*args, **kwargs)

    setattr(owner, name, watched)
