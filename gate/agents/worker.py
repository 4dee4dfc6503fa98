"""The gate's end of a warm worker (gate/capture/worker.py)."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import sys
import time
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any

from gate.capture import worker as program
from gate.errors import BadInput
from gate.store.decoding import load_json

# A short trial deadline should not rule out an agent whose libraries are slow to import.
MIN_IMPORT_SECONDS = 60
_STOP_SECONDS = 5
_COMPUTING_SHARE, _FIRST_JOB_SECONDS = 0.5, 1.5


class CannotStart(BadInput):
    """The agent could not be imported."""


@dataclass
class Launch:
    """How to start a worker. The workers of one side share it, and so what one learns about forking."""

    root: Path
    preload: str | None
    timeout: float
    python: str = sys.executable
    # Apple's frameworks abort in a child that was forked after they were used.
    forkable: bool = sys.platform == "linux"
    # What the preloaded function takes, once a worker has imported it.
    signature: dict[str, Any] | None = None
    # The tools that are known to ask for their fakes.
    faked: set[str] = field(default_factory=set)
    # The tools of frameworks that the import made, and whether a server has more.
    tools: set[str] = field(default_factory=set)
    has_servers: bool = False


def _advice(error: str, python: str) -> str:
    kind = error.partition(":")[0]
    if kind in ("ModuleNotFoundError", "ImportError"):
        return f"Check its name, and that its packages are installed for {python} (or give --python)."
    if kind in ("AttributeError", "TypeError", "FileNotFoundError"):
        return "Check its name in gate.toml or --agent, and the error below."
    if kind == "KeyError":
        return "If it needs this variable, export it; in the action, also name it in pass-env."
    return f"Fix this error, which it gave under {python}."


class Worker:
    def __init__(
        self, launch: Launch, env: dict[str, str], folder: Path | None = None, preload: str | None = None
    ) -> None:
        """`folder` and `preload` are for a worker that runs in a copy of the launch's folder."""
        self._launch, self._folder = launch, folder or launch.root
        self._env, self._preload = env, preload or launch.preload
        self._process: asyncio.subprocess.Process | None = None
        self._leaving: asyncio.subprocess.Process | None = None
        self._log = b""
        # Over the jobs so far: their time, and the processor's time in them.
        self._took = self._computed = 0.0
        self._first_job = inf

    @property
    def is_computing(self) -> bool:
        """As against waiting for something. A first job is taken to be, while it finishes its imports."""
        if self._took:
            return self._computed > _COMPUTING_SHARE * self._took
        return time.monotonic() - self._first_job < _FIRST_JOB_SECONDS

    @property
    def started(self) -> bool:
        return self._process is not None

    async def start(self) -> None:
        launch = self._launch
        preload = self._preload if launch.forkable or launch.signature is None else None
        message = await self._spawn(preload)
        launch.signature = message.get("signature", launch.signature)
        if tools := message.get("tools"):
            launch.tools, launch.has_servers = set(tools["names"]), tools["has_servers"]
        launch.faked.update(message.get("faked", ()), launch.tools)
        if message.get("unforkable") or ("signature" in message and not launch.forkable):
            self._launch.forkable = False
            await self.close()
            message = await self._spawn(None)
        elif libraries := message.get("libraries"):
            # Each trial imports the agent itself, and finds what is slow to import already there.
            await self.close()
            self._env = message["env"]
            await self._spawn(None)
            self._writer.write(json.dumps({"libraries": libraries}).encode() + b"\n")
            message = await self._receive()
        if not message.get("ready"):
            await self.close()
            detail = message.get("traceback") or f"It exited.\n{self._log.decode(errors='replace')}"
            advice = _advice(message.get("error", ""), launch.python)
            raise CannotStart(f"Cannot import the agent {launch.preload}. {advice}\n{detail}".strip())

    async def run(self, job: dict[str, Any]) -> dict[str, Any]:
        """How the job's process ended. `stop` ends it early."""
        self._writer.write(json.dumps(job).encode() + b"\n")
        started = time.monotonic()
        self._first_job = min(self._first_job, started)
        ended = await self._receive()
        self._took += time.monotonic() - started
        self._computed += ended.get("computed", 0)
        if "status" not in ended:
            await self.close()
            return {"status": -signal.SIGKILL, "answer": "", "log": "", "flooded": False}
        return ended

    def stop(self) -> None:
        self._writer.write(b"\n")

    async def close(self) -> None:
        # Kept until it is gone, so that a close that was cancelled is finished by the next.
        process = self._leaving = self._process or self._leaving
        self._process = None
        if process is None:
            return
        self._writer.close()
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGTERM)
        try:
            await asyncio.wait([self._draining], timeout=_STOP_SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        self._leaving = None

    async def _spawn(self, preload: str | None) -> dict[str, Any]:
        ours, theirs = socket.socketpair()
        # JSON may spend six bytes on one.
        self._reader, self._writer = await asyncio.open_connection(sock=ours, limit=8 * program.MAX_ANSWER)
        with theirs:
            self._process = await asyncio.create_subprocess_exec(
                *(self._launch.python, program.__file__, str(theirs.fileno()), preload or ""),
                cwd=self._folder,
                env=self._env,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._draining = asyncio.create_task(self._drain(self._process))
        limit = max(self._launch.timeout, MIN_IMPORT_SECONDS)
        try:
            return await asyncio.wait_for(self._receive(), limit)
        except TimeoutError:
            return {"traceback": f"The import was still running after {limit:g} s."}

    async def _receive(self) -> dict[str, Any]:
        try:
            return dict(load_json(await self._reader.readline()))
        except (ValueError, ConnectionError):
            return {}

    async def _drain(self, process: asyncio.subprocess.Process) -> None:
        while process.stdout and (data := await process.stdout.read(1 << 16)):
            self._log = (self._log + data)[-program.LOG_TAIL :]
