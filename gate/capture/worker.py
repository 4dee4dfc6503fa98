"""The warm worker: imports the agent once, then forks a process for each trial.

The gate runs this file by its path with the agent's own interpreter, which may be as old as 3.9, and
speaks JSON Lines to it over a socket. A line with a job starts a trial; an empty line stops it.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import importlib.machinery
import importlib.util
import json
import os
import select
import signal
import socket
import sys
import tempfile
import threading
import traceback
from pathlib import Path
from typing import Any, NoReturn

MAX_ANSWER = 16 << 20
MAX_LOG = 64 << 20
LOG_TAIL = 4000
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_prctl = getattr(ctypes.CDLL(None), "prctl", lambda option, value: None)
_HERE = Path(__file__).parent
# A worker runs either an agent or a scorer.
_IS_AGENT = "GATE_TURN_URL" in os.environ


def _sibling(name: str) -> Any:
    """See site/_gate.py."""
    sys.path.insert(0, str(_HERE / "site"))
    try:
        return importlib.import_module(f"_gate.{name}")
    finally:
        del sys.path[0]


_calls, _fakes, _watch = _sibling("calls"), _sibling("fakes"), _sibling("watch").Watch()
_freshness, _targets, _frameworks = map(_sibling, ("freshness", "targets", "frameworks"))
_import = _freshness.Import()


class _GateFinder:
    """Makes `from gate import fake` work where the gate is not installed, and exposes nothing else."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if name != "gate":
            return None
        return importlib.machinery.PathFinder.find_spec(name, [str(_HERE.parent.parent)])


def load(target: str) -> Any:
    return _targets.load_agent(target) if _IS_AGENT else _targets.load_function(target)


def _about(target: str) -> dict[str, Any]:
    function = load(target)
    # Each of these has to be there, or its fake would do nothing.
    for line in os.environ.get("GATE_TOOL_FUNCTIONS", "").splitlines():
        try:
            _targets.load(named := line.partition("=")[2])
        except (AttributeError, ImportError, FileNotFoundError) as error:
            raise LookupError(f"tool_functions in gate.toml names {named}: {error}") from None
    is_object = isinstance(function, _frameworks.Adapted)
    return {
        "signature": function.describe() if is_object else _calls.signature(function),
        "tools": _frameworks.tools(),
    }


def describe(error: BaseException) -> dict[str, str]:
    """The error, and its traceback without the gate's and the import system's frames."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        each
        for each in frames
        if _HERE not in Path(each.filename).parents and "importlib" not in each.filename
    ]
    message = f"{type(error).__name__}: {error}"
    return {"error": message, "traceback": "".join(traceback.format_list(own[-8:])) + message}


def _run_function(job: dict[str, Any], answer: int) -> None:
    _import.reseed()
    try:
        if "folder" in job:
            _freshness.relocate(str(Path.cwd()), job["folder"])
        function = load(job["function"]) if "function" in job else _calls.line_by_line(job["command"])
        if "folder" in job:
            os.chdir(job["folder"])
        function = _targets.with_context(function, job)
        _watch.install("function" in job)
        value = _calls.converse(function, job, _fakes.post)
        text = json.dumps({"value": value, "watched": _watch.report()}, default=_calls.plain)
    except BaseException as error:
        text = json.dumps(describe(error))
    with contextlib.suppress(Exception):
        sys.stdout.flush()
        sys.stderr.flush()
    with os.fdopen(answer, "w") as pipe:
        pipe.write(text)


def _run_command(job: dict[str, Any], answer: int) -> None:
    with tempfile.TemporaryFile() as stdin:
        stdin.write(job["stdin"].encode())
        stdin.seek(0)
        os.dup2(stdin.fileno(), 0)
    os.dup2(answer, 1)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv("/bin/sh", ["sh", "-c", job["command"]])


def _have_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _sweep() -> None:
    """Kills what left the trial's process group. As the subreaper, this process inherits it all."""
    while _have_children() and Path("/proc/self").exists():
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError, IndexError):
                if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                    os.kill(int(stat.parent.name), signal.SIGKILL)


class Worker:
    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel
        self.wake, self.waker = os.pipe()
        os.set_blocking(self.waker, False)
        self.imports = _sibling("imports").LateImports()

    def send(self, message: dict[str, Any]) -> None:
        self.channel.sendall(json.dumps(message).encode() + b"\n")

    def serve(self, about: dict[str, Any]) -> None:
        signal.signal(signal.SIGTERM, _leave)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self.waker, warn_on_full_buffer=False)
        sys.stdout.flush()
        # Keeps the collector from touching, and so copying, the imported modules in each child.
        gc.freeze()
        # A short trial then never collects at all.
        gc.set_threshold(20_000)
        self.send({"ready": True, **about})
        for line in self.channel.makefile("rb"):
            if line.strip() and "libraries" in (job := json.loads(line)):
                self.imports.take(job["libraries"])
                self.send({"ready": True})
            elif line.strip():
                self.send(self.trial(job))
                if self.imports.load():
                    with contextlib.suppress(OSError):
                        _sibling("certificates").read_ahead()
                    gc.freeze()

    def trial(self, job: dict[str, Any]) -> dict[str, Any]:
        (answer, answer_end), (log, log_end) = os.pipe(), os.pipe()
        pid = os.fork()
        if pid == 0:
            self.child(job, answer_end, log_end)
        os.close(answer_end)
        os.close(log_end)
        output = _Output(answer, log)
        status, before = None, os.times()
        try:
            status = self.watch(pid, output)
        finally:
            for kill in (os.killpg,) if status is not None else (os.killpg, os.kill):
                with contextlib.suppress(OSError):
                    kill(pid, signal.SIGKILL)
            if status is None:
                os.waitpid(pid, 0)
            _sweep()
        after = os.times()
        computed = after.children_user + after.children_system - before.children_user - before.children_system
        return {"status": status, "computed": computed, **output.finish()}

    def watch(self, pid: int, output: _Output) -> int | None:
        """The child's exit status, or None if it has to be killed."""
        while not output.flooded:
            ready = select.select([self.channel.fileno(), self.wake, *output.open], [], [])[0]
            output.read(ready)
            if self.wake in ready:
                os.read(self.wake, 4096)
                ended, status = os.waitpid(pid, os.WNOHANG)
                if ended:
                    return os.waitstatus_to_exitcode(status)
            if self.channel.fileno() in ready:
                break
        return None

    def child(self, job: dict[str, Any], answer: int, log: int) -> NoReturn:
        try:
            os.setsid()
            _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            os.close(self.channel.fileno())
            os.dup2(log, 1)
            os.dup2(log, 2)
            os.environb.update({name.encode(): value.encode() for name, value in job["env"].items()})
            if "stdin" in job:
                _run_command(job, answer)
            else:
                with self.imports.reported():
                    _run_function(job, answer)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)


class _Output:
    """The answer and the end of the log, read as they come so that a flood fills no memory."""

    def __init__(self, answer: int, log: int) -> None:
        self.pipes = self.answer_pipe, _ = answer, log
        self.open = [answer, log]
        self.answer = bytearray()
        self.log = b""
        self.logged = 0

    @property
    def flooded(self) -> bool:
        return len(self.answer) > MAX_ANSWER or self.logged > MAX_LOG

    def read(self, ready: list[int]) -> None:
        for pipe in set(ready) & set(self.open):
            data = os.read(pipe, 1 << 16)
            if not data:
                self.open.remove(pipe)
            elif pipe == self.answer_pipe:
                self.answer += data
            else:
                self.log = (self.log + data)[-LOG_TAIL:]
                self.logged += len(data)

    def finish(self) -> dict[str, Any]:
        while not self.flooded and (ready := select.select(self.open, [], [], 0)[0]):
            self.read(ready)
        for pipe in self.pipes:
            os.close(pipe)
        answer = "" if self.flooded else self.answer.decode(errors="replace")
        return {"answer": answer, "log": self.log.decode(errors="replace"), "flooded": self.flooded}


def _leave(*_: object) -> NoReturn:
    raise SystemExit(1)


def main(descriptor: str, preload: str = "") -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    signal.signal(signal.SIGTERM, _leave)
    worker = Worker(socket.socket(fileno=int(descriptor)))
    worker.channel.set_inheritable(False)
    sys.path[:] = [str(Path.cwd()), *sys.path]
    sys.argv = [preload]
    sys.meta_path.append(_GateFinder)
    about = {}
    try:
        if preload:
            with _import.watched():
                about = _about(preload)
            about["faked"] = os.environ.get("GATE_FAKED", "").splitlines()
            # Threads do not survive a fork, and child processes would be shared by every trial.
            if threading.active_count() > 1 or _have_children():
                worker.send({"unforkable": True, **about})
                return
            if _import.is_personal:
                worker.send({"libraries": _freshness.libraries(), "env": dict(os.environ), **about})
                return
        worker.serve(about)
    except BaseException as error:
        with contextlib.suppress(OSError):
            worker.send(describe(error))
    finally:
        _sweep()
        os._exit(0)


if __name__ == "__main__":
    # This file's folder must not shadow the agent's modules.
    if sys.path and Path(sys.path[0]) == Path(__file__).resolve().parent:
        del sys.path[0]
    main(*sys.argv[1:])
