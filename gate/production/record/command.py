"""`gate record`: the proxy on its own, which appends a trace for each turn that passes."""

import asyncio
import os
import signal
from collections.abc import Sequence
from contextlib import aclosing, closing, suppress
from pathlib import Path

from gate.agents.environment import agent_environment
from gate.capture.log import open_private
from gate.console import say
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.ollama.catalog import Catalog
from gate.production.record.loops import leads_to
from gate.production.record.recorder import Recorder
from gate.production.record.turns import TraceLog, Turns
from gate.proxy.hosted import Hosts
from gate.text import count

DEFAULT_PORT = 11500


def record(
    command: Sequence[str],
    path: Path,
    history: bool,
    address: tuple[str, int | None],
    patience: float,
    settings: Settings,
) -> int:
    """The command's exit code, or 0 without one."""
    hosts = Hosts(settings)
    if len(settings.ollama_url) > 1:
        raise BadInput("gate record uses one Ollama server. Name it with --ollama-url.")
    host, port = address[0], (0 if command else DEFAULT_PORT) if address[1] is None else address[1]
    for upstream in [*settings.ollama_url, *(each.server.url for each in hosts)]:
        if port and leads_to(upstream, host, port):
            raise BadInput(f"gate record would forward to itself on port {port}. Choose another --port.")
    try:
        open_private(path).close()
    except OSError as error:
        raise BadInput(
            f"Cannot write to {path}: {error.strerror}. Name another file with --traces."
        ) from None
    log = TraceLog(path, history)

    async def serve() -> int:
        async with aclosing(Recorder((host, port), Turns(log, patience), catalog, hosts)) as recorder:
            await recorder.start()
            work = asyncio.create_task(
                _run(command, hosts.environment(recorder.url), models)
                if command
                else _wait(recorder.url, path)
            )
            while not (await asyncio.wait([work], timeout=min(1, patience)))[0]:
                recorder.turns.sweep()
            return work.result()

    with closing(Catalog(settings.ollama_url)) as catalog:
        models = [catalog.ready(spec).name for spec in settings.model]
        # Before anything listens, or the search for Ollama could find the recorder itself at OLLAMA_HOST.
        if not any(hosts):
            catalog.servers()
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


async def _run(command: Sequence[str], addresses: dict[str, str], models: list[str]) -> int:
    env = agent_environment(os.environ, addresses, models[0] if models else None)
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
