"""`gate record`: the proxy on its own, which appends a trace for each turn that passes."""

import asyncio
import json
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.capture.log import append, keep_history, open_private
from gate.errors import BadInput
from gate.pipeline.catalog import Catalog
from gate.pipeline.console import say, secrets
from gate.records.messages import Message
from gate.records.serving import Server
from gate.records.text import count
from gate.records.traces import Failure, Feedback
from gate.replay.environment import agent_environment
from gate.serving.hosted import read_host
from gate.serving.listening import address_of, leads_to, listen
from gate.serving.recorder import Recorder
from gate.serving.turns import Turn, Turns
from gate.store.config import load_settings

DEFAULT_PORT = 11500


@dataclass
class _Log:
    path: Path
    history: bool
    written: int = 0

    def turn(self, turn: Turn, error: Failure | None) -> None:
        if self.history:
            said = [*turn.messages, *filter(None, [turn.reply])]
            messages = [_openai_style(secrets().masked(turn.secrets.masked(message))) for message in said]
            keep_history(self.path, turn.id, messages, as_given=False)
        trace = secrets().masked(turn.secrets.masked(turn.trace(error)))
        line = trace.model_dump(mode="json", exclude_none=True, exclude={"turns", "log"})
        self.written += append(self.path, line)

    def feedback(self, trace_id: str, feedback: Feedback) -> bool:
        return append(
            self.path, {"feedback_for": trace_id, "feedback": secrets().masked(feedback).model_dump()}
        )


def record(
    command: Sequence[str],
    path: Path,
    history: bool,
    address: tuple[str, int | None],
    patience: float,
    given: dict[str, Any],
) -> int:
    """The command's exit code, or 0 without one."""
    settings = load_settings(given)
    hosted = read_host(settings.openai_url, False, os.environ) if settings.openai_url else None
    if len(settings.ollama_url) > 1:
        raise BadInput("gate record uses one Ollama server. Name it with --ollama-url.")
    host, port = address[0], (0 if command else DEFAULT_PORT) if address[1] is None else address[1]
    for upstream in [*settings.ollama_url, *([hosted.server.url] if hosted else [])]:
        if port and leads_to(upstream, host, port):
            raise BadInput(f"gate record would forward to itself on port {port}. Choose another --port.")
    try:
        open_private(path).close()
    except OSError as error:
        raise BadInput(
            f"Cannot write to {path}: {error.strerror}. Name another file with --traces."
        ) from None
    log = _Log(path, history)
    with ExitStack() as stack:
        catalog = Catalog(settings.ollama_url, stack)
        models = [catalog.ready(spec).name for spec in settings.model]
        ollama = [] if hosted and not models else list(catalog.servers())
        # Only now, or the search for Ollama could find this very socket at OLLAMA_HOST.
        listening = stack.enter_context(listen(host, port))
        url = address_of(listening)

        async def route(path: str, headers: Mapping[str, str], model: object) -> Server:
            declared = isinstance(model, str) and catalog.declares(model, "head")
            if hosted and not declared and hosted.takes(path, headers):
                return hosted.server
            return (ollama or await asyncio.to_thread(catalog.servers))[0]

        recorder = Recorder(Turns(log.turn, patience), route, log.feedback)

        async def serve() -> int:
            async with recorder.serving(listening):
                work = asyncio.create_task(_run(command, url, models) if command else _wait(url, path))
                while not (await asyncio.wait([work], timeout=min(1, patience)))[0]:
                    recorder.turns.sweep()
                return work.result()

        code = asyncio.run(serve())
    say(f"Recorded {count(log.written, 'trace')} in {path}.")
    if command and not log.written:
        say("To be recorded, the agent's client has to read OLLAMA_HOST or OPENAI_BASE_URL.")
    return code


async def _wait(url: str, path: Path) -> int:
    stop = asyncio.Event()
    # SIGTERM and SIGHUP arrive as SIGINT.
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop.set)
    say(f"Recording to {path}. Start the agent with OLLAMA_HOST={url} or OPENAI_BASE_URL={url}/v1")
    await stop.wait()
    return 0


async def _run(command: Sequence[str], url: str, models: list[str]) -> int:
    env = agent_environment(os.environ, url, models[0] if models else None)
    # This is no replay, so the interpreter keeps its own settings. @traced would log each run a second time.
    env = {**os.environ, **{k: v for k, v in env.items() if not k.startswith("PYTHON")}, "GATE_TRACES": "off"}
    try:
        process = await asyncio.create_subprocess_exec(*command, env=env)
    except OSError as error:
        raise BadInput(f"Cannot run {command[0]}: {error.strerror}. Check the command after --.") from None

    def pass_on(number: int) -> None:
        with suppress(ProcessLookupError):
            if not (number == signal.SIGINT and _in_foreground()):
                process.send_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, pass_on, number)
    code = await process.wait()
    return code if code >= 0 else 128 - code


def _in_foreground() -> bool:
    """If so, the terminal has sent Ctrl-C to the command already."""
    return any(os.isatty(stream) and os.tcgetpgrp(stream) == os.getpgrp() for stream in (0, 2))


def _openai_style(message: Message) -> dict[str, Any]:
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.args)},
        }
        for call in message.calls
    ]
    more = {"tool_calls": calls, "tool_call_id": message.call_id, "name": message.name}
    return {"role": message.role, "content": message.content, **{k: v for k, v in more.items() if v}}
