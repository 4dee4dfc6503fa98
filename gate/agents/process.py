"""A Python function or a command, run in a process of its own for each trial."""

import asyncio
import signal
from collections.abc import Set
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from gate.agents.base import Agent, Ending, failed, in_time, timed_out
from gate.agents.dialogue import Dialogue, Signature
from gate.agents.endpoint import TrialEndpoint
from gate.agents.fakes import Fakes, FakeUnused, NoFixture, find_marks
from gate.agents.worker import CannotStart, Launch, Worker
from gate.capture.shapes import as_messages
from gate.capture.worker import MAX_ANSWER, MAX_LOG
from gate.dataset.cases import Case
from gate.dataset.settings import Conversation, Settings
from gate.dataset.tools import Response
from gate.store.decoding import load_json, parsed
from gate.text import as_text, clip, last_error
from gate.trace.replayed import Watched
from gate.trace.traces import ToolCall, Trace

# The shell's statuses for a command that it cannot execute, and for one that it cannot find.
_NOT_RUN = (126, 127)


class ProcessAgent(Agent):
    def __init__(self, settings: Settings, launch: Launch, env: dict[str, str], folder: Path) -> None:
        self._settings = settings
        self._launch = launch
        self._endpoint = TrialEndpoint()
        addresses = {
            "GATE_FAKES_URL": f"{self._endpoint.url}/fake",
            "GATE_TURN_URL": f"{self._endpoint.url}/turn",
        }
        self._worker = Worker(launch, env | addresses, folder, settings.agent)
        self._signature = Signature({})

    @property
    def started(self) -> bool:
        return self._worker.started

    async def start(self) -> None:
        await self._endpoint.start()
        await self._worker.start()
        self._signature = Signature(self._launch.signature or {})

    async def close(self) -> None:
        await self._worker.close()
        await self._endpoint.aclose()

    def style(self, case: Case) -> Conversation | None:
        if self._settings.agent:
            return self._signature.style
        # A command ends with its answer, so it remembers nothing.
        return "messages" if case.turns else None

    def check_fakes(self, tools: Set[str]) -> None:
        if tools - self._launch.faked:
            marks = find_marks(self._launch.root, self._settings.agent_cmd or "")
            self._launch.faked |= marks.tools
            if (unmarked := tools - self._launch.faked) and not marks.open_ended:
                raise self._unused(min(unmarked), "would run for real")

    def check_calls(self, trace: Trace, fakes: Fakes) -> None:
        for call in trace.tool_calls:
            ran = call.result and not call.error
            if ran and fakes.covers(call.name) and call.name not in self._launch.faked:
                raise self._unused(call.name, "ran for real")

    def _unused(self, tool: str, harm: str) -> FakeUnused:
        close = "".join(f" Did you mean {each!r}?" for each in get_close_matches(tool, self._launch.faked, 1))
        return FakeUnused(
            f"There is a fake for {tool!r}, but no tool of that name asks for it, so the tool {harm}.{close} "
            "Mark it with @fake (from gate import fake) or, in another language, "
            "have it POST to $GATE_FAKES_URL."
        )

    async def ask(self, dialogue: Dialogue, fakes: Fakes, env: dict[str, str]) -> Ending:
        settings = self._settings
        self._endpoint.handlers = {
            "/fake": partial(self._fixture, fakes, dialogue),
            "/ran": lambda call: dialogue.tool_ran(ToolCall.model_validate(call)),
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
            self._endpoint.handlers = {}

    def _fixture(self, fakes: Fakes, dialogue: Dialogue, call: Any) -> dict[str, Any]:
        if not isinstance(call, dict) or not isinstance(call.get("tool"), str):
            raise ValueError('send {"tool": NAME, "args": {...}}')
        tool, args = call["tool"], call.get("args") or {}
        self._launch.faked.add(tool)
        try:
            response = fakes.answer(tool, args)
        except NoFixture as missing:
            # Agents catch their tools' errors, so the trial is stopped from here.
            dialogue.session.halt(missing)
            response = Response(error=str(missing))
        result = response.error or as_text(response.result)
        dialogue.tool_ran(ToolCall(name=tool, args=args, result=result, error=bool(response.error)))
        return {"error": response.error} if response.error else {"result": response.result}

    def _next_turn(self, dialogue: Dialogue, answer: Any) -> dict[str, Any]:
        dialogue.hear(answer)
        return self._signature.call(dialogue)

    async def _run(self, job: dict[str, Any], dialogue: Dialogue) -> Ending:
        timeout = self._settings.timeout
        running = asyncio.ensure_future(self._worker.run(job))
        try:
            if not await in_time(running, dialogue.session, timeout):
                self._worker.stop()
                return timed_out(timeout, (await running)["log"])
        finally:
            running.cancel()
        ended = running.result()
        if "command" in job and ended["status"] in _NOT_RUN and not dialogue.session.calls:
            raise CannotStart(f"Cannot run the agent. Check its command and PATH: {clip(ended['log'], 500)}")
        return _broken(ended) or (_printed if "stdin" in job else _returned)(ended, dialogue)


def _is_a_chat(dialogue: Dialogue) -> bool:
    return bool(dialogue.case.turns) or dialogue.is_long or isinstance(dialogue.case.input, str)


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
    text = ended["answer"].rstrip("\r\n")
    # Other JSON stays as it was written.
    dialogue.hear(value if as_messages(value := parsed(text)) else text)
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
    dialogue.watched = Watched(**reply["watched"])
    dialogue.hear(reply["value"])
    return Ending(log=log)
