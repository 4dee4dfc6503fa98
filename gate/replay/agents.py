"""The kinds of agent. Each gives an answer or a failure for one input."""

import asyncio
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from gate.capture.worker import MAX_ANSWER, MAX_LOG
from gate.errors import BadInput
from gate.records.settings import AGENT_KINDS, Settings
from gate.records.text import as_text, clip, load_json
from gate.records.traces import Failure
from gate.replay.worker import Launch, Worker


@dataclass(frozen=True)
class Ending:
    value: Any = None
    error: Failure | None = None
    log: str = ""


class Clock(Protocol):
    """A trial's time, which stands still while the trial waits its turn at the model."""

    @property
    def halted(self) -> asyncio.Future[None]: ...

    def spent(self) -> float: ...


def launch_for(settings: Settings, root: Path) -> Launch:
    flags = ["--" + kind.replace("_", "-") for kind in AGENT_KINDS]
    given = [flag for flag, kind in zip(flags, AGENT_KINDS, strict=True) if getattr(settings, kind)]
    if not given:
        raise BadInput(f"Name the agent with one of {', '.join(flags)}, such as --agent my_agent:run.")
    if len(given) > 1:
        raise BadInput(f"Give only one of {' and '.join(given)}.")
    if settings.agent and not all(settings.agent.rpartition(":")):
        raise BadInput(f"--agent takes module:function, such as my_agent:run, not {settings.agent!r}.")
    return Launch(root, settings.agent, settings.timeout)


class ProcessAgent:
    """A Python function or a command, run in a process of its own for each trial."""

    def __init__(self, settings: Settings, launch: Launch, env: dict[str, str]) -> None:
        self._settings = settings
        self._worker = Worker(launch, env)

    @property
    def started(self) -> bool:
        return self._worker.started

    async def start(self) -> None:
        await self._worker.start()

    async def close(self) -> None:
        await self._worker.close()

    async def ask(self, input: Any, env: dict[str, str], clock: Clock) -> Ending:
        settings = self._settings
        job: dict[str, Any]
        if settings.agent:
            job = {"function": settings.agent, "args": [input], "env": env}
        else:
            job = {"command": settings.agent_cmd, "stdin": as_text(input), "env": env}
        running = asyncio.ensure_future(self._worker.run(job))
        try:
            if not await in_time(running, clock, settings.timeout):
                self._worker.stop()
                return Ending(error=timed_out(settings.timeout), log=(await running)["log"])
        finally:
            running.cancel()
        return _ending(running.result(), bool(settings.agent))


async def in_time(running: asyncio.Future[Any], clock: Clock, timeout: float) -> bool:
    """Waits for the work to end. False if the deadline passed, or the clock was halted, first."""
    while not running.done():
        left = timeout - clock.spent()
        if left <= 0 or clock.halted.done():
            return False
        # The clock jumps when a model call is charged, so look again at least once a second.
        wait = min(max(left, 0.05), 1)
        await asyncio.wait([running, clock.halted], timeout=wait, return_when=asyncio.FIRST_COMPLETED)
    return clock.spent() <= timeout


def timed_out(timeout: float) -> Failure:
    return Failure(category="timeout", message=f"no answer within the deadline of {timeout:g} s (--timeout)")


def _ending(ended: dict[str, Any], is_function: bool) -> Ending:
    status, answer, log = ended["status"], ended["answer"], ended["log"]

    def failed(category: str, message: str, more: str = "") -> Ending:
        return Ending(error=Failure(category=category, message=clip(message, 500)), log=log + more)

    if ended["flooded"]:
        limits = f"{MAX_ANSWER >> 20} MB of answer or {MAX_LOG >> 20} MB of log"
        return failed("output_flood", f"the agent wrote more than {limits}")
    if status < 0:
        return failed("crash", f"the agent was killed by signal {-status} ({signal.strsignal(-status)})")
    if status or not answer.strip():
        last = f": {log.strip().splitlines()[-1]}" if log.strip() else ""
        return failed(
            "crash" if status else "no_answer", f"the agent exited with status {status} and no answer{last}"
        )
    if not is_function:
        return Ending(value=answer.rstrip("\r\n"), log=log)
    try:
        reply = load_json(answer)
    except ValueError as error:
        return failed("crash", f"the agent's answer could not be read: {error}")
    if "error" in reply:
        return failed("crash", f"the agent raised {reply['error']}", reply["traceback"])
    if reply["value"] is None:
        return failed("no_answer", "the agent returned None")
    return Ending(value=reply["value"], log=log)
