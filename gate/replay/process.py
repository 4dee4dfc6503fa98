"""A Python function or a command, run in a process of its own for each trial."""

import asyncio
import signal
from functools import partial
from typing import Any

from gate.capture.shapes import as_messages
from gate.capture.worker import MAX_ANSWER, MAX_LOG
from gate.records.cases import Case
from gate.records.settings import Conversation, Settings
from gate.records.text import as_text, clip, last_error, load_json
from gate.replay.agents import Ending, failed, in_time, timed_out
from gate.replay.desk import Desk
from gate.replay.dialogue import Dialogue
from gate.replay.fakes import Fakes, NoFixture
from gate.replay.signature import Signature
from gate.replay.worker import CannotStart, Launch, Worker

# The shell's statuses for a command that it cannot execute, and for one that it cannot find.
_NOT_RUN = (126, 127)


class ProcessAgent:
    def __init__(self, settings: Settings, launch: Launch, env: dict[str, str]) -> None:
        self._settings = settings
        self._launch = launch
        self._desk = desk = Desk()
        addresses = {"GATE_FAKES_URL": f"{desk.url}/fake", "GATE_TURN_URL": f"{desk.url}/turn"}
        self._worker = Worker(launch, env | addresses)
        self._signature = Signature({})

    @property
    def started(self) -> bool:
        return self._worker.started

    async def start(self) -> None:
        await self._desk.start()
        await self._worker.start()
        self._signature = Signature(self._launch.signature or {})

    async def close(self) -> None:
        await self._worker.close()
        await self._desk.close()

    def style(self, case: Case) -> Conversation | None:
        if self._settings.agent:
            return self._signature.style
        # A command ends with its answer, so it remembers nothing.
        return "messages" if case.turns else None

    async def ask(self, dialogue: Dialogue, fakes: Fakes, env: dict[str, str]) -> Ending:
        settings = self._settings
        self._desk.handlers = {
            "/fake": partial(_fixture, fakes, dialogue),
            "/turn": partial(self._next_turn, dialogue),
        }
        try:
            if settings.agent or (settings.conversation == "text" and _is_a_chat(dialogue)):
                what = {"function": settings.agent} if settings.agent else {"command": settings.agent_cmd}
                return await self._run({**what, **self._signature.call(dialogue), "env": env}, dialogue)
            ending = Ending()
            while dialogue.more and not ending.error:
                job = {"command": settings.agent_cmd, "stdin": as_text(dialogue.say()), "env": env}
                ending = await self._run(job, dialogue)
            return ending
        finally:
            self._desk.handlers = {}

    def _next_turn(self, dialogue: Dialogue, answer: Any) -> dict[str, Any]:
        dialogue.hear(answer)
        return self._signature.call(dialogue)

    async def _run(self, job: dict[str, Any], dialogue: Dialogue) -> Ending:
        timeout = self._settings.timeout
        running = asyncio.ensure_future(self._worker.run(job))
        try:
            if not await in_time(running, dialogue.clock, timeout):
                self._worker.stop()
                return timed_out(timeout, (await running)["log"])
        finally:
            running.cancel()
        ended = running.result()
        if "command" in job and ended["status"] in _NOT_RUN and not dialogue.clock.calls:
            raise CannotStart(f"Cannot run the agent. Check its command and PATH: {clip(ended['log'], 500)}")
        return _broken(ended) or (_printed if "stdin" in job else _returned)(ended, dialogue)


def _is_a_chat(dialogue: Dialogue) -> bool:
    return bool(dialogue.case.turns) or dialogue.is_long or isinstance(dialogue.case.input, str)


def _fixture(fakes: Fakes, dialogue: Dialogue, call: Any) -> dict[str, Any]:
    if not isinstance(call, dict) or not isinstance(call.get("tool"), str):
        raise ValueError('send {"tool": NAME, "args": {...}}')
    try:
        response = fakes.answer(call["tool"], call.get("args") or {})
    except NoFixture as missing:
        # Agents catch their tools' errors, so the trial is stopped from here.
        dialogue.clock.halt(missing)
        return {"error": str(missing)}
    return {"error": response.error} if response.error else {"result": response.result}


def _broken(ended: dict[str, Any]) -> Ending | None:
    status, log = ended["status"], ended["log"]
    if ended["flooded"]:
        limits = f"{MAX_ANSWER >> 20} MB of answer or {MAX_LOG >> 20} MB of log"
        return failed("output_flood", f"the agent wrote more than {limits}", log)
    if status < 0:
        return failed("crash", f"the agent was killed by signal {-status} ({signal.strsignal(-status)})", log)
    if status or not ended["answer"].strip():
        last = f": {last_error(log)}" if log.strip() else ""
        message = f"the agent exited with status {status} and no answer{last}"
        return failed("crash" if status else "no_answer", message, log)
    return None


def _printed(ended: dict[str, Any], dialogue: Dialogue) -> Ending:
    dialogue.hear(_messages_or_text(ended["answer"].rstrip("\r\n")))
    return Ending(log=ended["log"])


def _returned(ended: dict[str, Any], dialogue: Dialogue) -> Ending:
    log = ended["log"]
    try:
        reply = load_json(ended["answer"])
    except ValueError as error:
        return failed("crash", f"the agent's answer could not be read: {error}", log)
    if "error" in reply:
        return failed("crash", f"the agent raised {reply['error']}", log + reply["traceback"])
    if reply["value"] is None:
        return failed("no_answer", "the agent returned None", log)
    dialogue.hear(reply["value"])
    return Ending(log=log)


def _messages_or_text(text: str) -> Any:
    """Other JSON stays as it was written."""
    try:
        value = load_json(text)
    except ValueError:
        return text
    return value if as_messages(value) else text
