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
from gate.agents.fakes import Fakes, FakeUnused, Unsuited, find_marks
from gate.agents.mistakes import cannot_run, not_ready, outage_in, provider_down
from gate.agents.toolcalls import ToolCalls
from gate.agents.worker import CannotStart, Launch, Worker
from gate.capture.shapes import as_messages
from gate.capture.worker import MAX_ANSWER, MAX_LOG
from gate.dataset.cases import Case
from gate.dataset.settings import Conversation, Settings
from gate.store.decoding import load_json, parsed
from gate.text import as_text, last_error
from gate.trace.replayed import Watched
from gate.trace.traces import Trace


class ProcessAgent(Agent):
    def __init__(self, settings: Settings, launch: Launch, env: dict[str, str], folder: Path) -> None:
        self._settings = settings
        self._launch = launch
        self._endpoint = TrialEndpoint()
        addresses = {
            "GATE_FAKES_URL": f"{self._endpoint.url}/fake",
            "GATE_TURN_URL": f"{self._endpoint.url}/turn",
            "GATE_TOOL_FUNCTIONS": "\n".join(
                f"{each.tool}={each.target}" for each in settings.named_functions
            ),
        }
        self._worker = Worker(launch, env | addresses, folder, settings.agent)
        self._signature = Signature({})

    @property
    def started(self) -> bool:
        return self._worker.started

    @property
    def is_computing(self) -> bool:
        return self._worker.is_computing

    async def start(self) -> None:
        await self._endpoint.start()
        await self._worker.start()
        self._signature = Signature(self._launch.signature or {})

    async def close(self) -> None:
        await self._worker.close()
        await self._endpoint.aclose()

    def check_case(self, case: Case) -> None:
        self._given(case)

    def style(self, case: Case) -> Conversation | None:
        if self._settings.agent:
            return self._signature.style
        # A command ends with its answer, so it remembers nothing.
        return "messages" if case.is_conversation else None

    def check_fakes(self, tools: Set[str]) -> None:
        launch = self._launch
        if tools - launch.faked:
            marks = find_marks(launch.root, self._settings.agent_cmd or "")
            launch.faked |= marks.tools
            named = {each.tool for each in self._settings.named_functions}
            # What the import has made is known for certain, and under its real name.
            guessed = set() if self._signature.is_object and launch.tools else marks.of_frameworks
            unmarked = tools - launch.faked - guessed - named
            arrives_later = launch.has_servers or (launch.signature or {}).get("is_made_later")
            if unmarked and not (marks.open_ended or arrives_later):
                raise self._unused(min(unmarked), "would run for real")

    def check_calls(self, trace: Trace, fakes: Fakes) -> None:
        for call in trace.tool_calls:
            ran = call.result and not call.error
            if ran and fakes.covers(call.name) and call.name not in self._launch.faked:
                raise self._unused(call.name, "gave a result that was not the fake's")

    def _unused(self, tool: str, harm: str) -> FakeUnused:
        close = "".join(f" Did you mean {each!r}?" for each in get_close_matches(tool, self._launch.faked, 1))
        return FakeUnused(
            f"There is a fake for {tool!r}, but no tool of that name asks for it, so the tool {harm}.{close} "
            f'Name it in gate.toml, as in tool_functions = ["module:{tool}"], or mark it with @fake '
            "(from gate import fake). In another language, have it POST to $GATE_FAKES_URL. "
            "If the tool is gone, remove the fake.",
            tool,
        )

    async def ask(self, dialogue: Dialogue, fakes: Fakes, env: dict[str, str]) -> Ending:
        settings, session = self._settings, dialogue.session
        given = self._given(dialogue.case)
        calls = ToolCalls(fakes, dialogue, self._launch.faked, self._signature.is_object)
        self._endpoint.handlers = {
            **calls.handlers,
            **({"/fake": calls.fixture_or_real} if self.may_run_marked_tools else {}),
            "/turn": partial(self._next_turn, dialogue),
            "/elsewhere": lambda call: session.went_elsewhere(call["origin"], outage_in(call)),
            "/unusable": lambda message: session.halt(
                CannotStart(f"In the case {dialogue.case.id}: {message}")
            ),
            "/debugging": lambda _: session.stop_the_clock(),
        }
        if not settings.agent:
            env = env | {f"GATE_{key.upper()}": as_text(value) for key, value in given.items()}
        try:
            if settings.agent or (settings.conversation == "text" and _is_a_chat(dialogue)):
                what = (
                    {"function": settings.agent, **given}
                    if settings.agent
                    else {"command": settings.agent_cmd}
                )
                return await self._run({**what, **self._signature.call(dialogue), "env": env}, dialogue)
            ending = Ending()
            while not ending.error and await dialogue.goes_on():
                job = {"command": settings.agent_cmd, "stdin": as_text(dialogue.say()), "env": env}
                ending = await self._run(job, dialogue)
            return ending
        finally:
            self._endpoint.handlers = {}

    def _given(self, case: Case) -> dict[str, Any]:
        """The trial's context and starting state. A case's keys replace the suite's."""
        settings, signature = self._settings, self._signature
        maker, context = (
            (settings.context, {}) if isinstance(settings.context, str) else (None, settings.context)
        )
        if case.context is not None:
            context = {**context, **case.context} if isinstance(case.context, dict) else case.context
        parts = {"context": context, "state": {**settings.state, **case.state}}
        given = {key: value for key, value in parts.items() if value != {} or (maker and key == "context")}
        if not settings.agent:
            return given
        if lacking := [key for key in given if not (signature.is_object or signature.takes([key]))]:
            raise Unsuited(
                f"The case {case.id} has a {lacking[0]}, and {settings.agent} has no such parameter."
            )
        if unfilled := signature.unfilled(given):
            raise CannotStart(
                f"{settings.agent} needs {', '.join(unfilled)} besides the input. "
                "Name a function that takes only the input, or the framework's agent itself."
            )
        return {**given, "context_maker": maker, "takes": signature.takes(given)}

    async def _next_turn(self, dialogue: Dialogue, answer: Any) -> dict[str, Any] | None:
        dialogue.hear(answer)
        return self._signature.call(dialogue) if await dialogue.goes_on() else None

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
        ending = _broken(ended) or (_printed if "stdin" in job else _returned)(ended, dialogue)
        if self._signature.is_object:
            marked = sorted({*dialogue.watched.marked, *self._launch.tools})
            dialogue.watched = dialogue.watched.model_copy(update={"marked": marked})
        if not (ending.error and ending.error.category == "crash"):
            return ending
        unrun = cannot_run(ended["status"], ended["log"]) if "command" in job else None
        if not dialogue.session.asked and (mistake := unrun or not_ready(ending.error.message)):
            raise CannotStart(mistake)
        dialogue.session.outage = dialogue.session.outage or provider_down(ending.error.message, ending.log)
        return ending


def _is_a_chat(dialogue: Dialogue) -> bool:
    return dialogue.case.is_conversation or dialogue.is_long or isinstance(dialogue.case.input, str)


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
