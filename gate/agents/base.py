"""What every kind of agent has in common."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.agents.dialogue import Dialogue
from gate.agents.fakes import Fakes
from gate.dataset.cases import Case
from gate.dataset.settings import AGENT_KINDS, Conversation, Settings
from gate.errors import BadInput
from gate.proxy.session import Session
from gate.store.files import source_files
from gate.text import clip
from gate.trace.traces import Failure, Trace


@dataclass(frozen=True)
class Ending:
    """How a trial ended. Its answers are in its dialogue."""

    error: Failure | None = None
    log: str = ""


class Agent(ABC):
    # Where they have no fake. It is for recording their results.
    may_run_marked_tools = False

    @property
    def started(self) -> bool:
        return True

    @property
    def is_computing(self) -> bool:
        """Whether its trials spend most of their time on a processor."""
        return False

    async def start(self) -> None:  # noqa: B027 (not every kind has something to start)
        pass

    async def close(self) -> None:  # noqa: B027
        pass

    def check_case(self, case: Case) -> None:
        if case.context is not None or case.state:
            raise BadInput(
                f"The case {case.id} has a context or a state, which only a function or a command takes."
            )

    @abstractmethod
    def style(self, case: Case) -> Conversation | None:
        """How it seems to take this case's input, where the settings do not say."""

    @abstractmethod
    def check_fakes(self, tools: Set[str]) -> None:
        """Once started. Raises FakeUnused where the real tool would run in place of a fake."""

    def check_calls(self, trace: Trace, fakes: Fakes) -> None:  # noqa: B027
        """The same, for what could not be told before the trial."""

    @abstractmethod
    async def ask(self, dialogue: Dialogue, fakes: Fakes, env: dict[str, str]) -> Ending: ...


def check_agent(settings: Settings) -> None:
    names = ["[builtin]" if kind == "builtin" else "--" + kind.replace("_", "-") for kind in AGENT_KINDS]
    given = [name for name, kind in zip(names, AGENT_KINDS, strict=True) if getattr(settings, kind)]
    if not given:
        raise BadInput(
            f"Name the agent with one of {', '.join(names[:-1])}, such as --agent my_agent:run, "
            "or describe one under [builtin] in gate.toml. `gate init` looks for yours."
        )
    if len(given) > 1:
        raise BadInput(f"Give only one of {' and '.join(given)}, as a flag or in gate.toml.")
    if re.search(r"\.[cm]?[jt]s(:|$)", settings.agent or ""):
        raise BadInput(
            "The setting agent is for Python. For another language, set agent_cmd to a command "
            "that reads the input on stdin and prints the answer."
        )
    if settings.agent and not (
        all(settings.agent.rpartition(":")) or settings.agent.endswith("langgraph.json")
    ):
        raise BadInput(f"The setting agent takes module:function, such as bot:run, not {settings.agent!r}.")
    if isinstance(settings.context, str) and not (settings.agent and all(settings.context.rpartition(":"))):
        raise BadInput("The setting context takes a table or, for a Python agent, module:function.")
    for named in settings.named_functions:
        script = named.target.rpartition(":")[0].removesuffix(".py").replace(".", "/")
        files = (path.as_posix() for path in source_files(Path.cwd(), (".py",)))
        if settings.agent_cmd and not any(
            f.endswith((f"/{script}.py", f"/{script}/__init__.py")) for f in files
        ):
            raise BadInput(f"tool_functions names {named.target}, and there is no {script}.py here.")
        if re.search(rf"(^|[\s/]){re.escape(script)}(\.py)?(\s|$)", settings.agent_cmd or ""):
            raise BadInput(
                f"{named.target} is in the script that agent_cmd runs, where the gate cannot replace it. "
                "Name the agent's function with --agent instead."
            )
    if settings.builtin and not (settings.builtin.model or settings.model):
        raise BadInput("The built-in agent needs a model. Set model under [builtin], or give --model.")
    if settings.proxy_port and not settings.agent_url:
        raise BadInput("--proxy-port goes with --agent-url. Other agents are told where the proxy is.")


def failed(category: str, message: str, log: str = "", blameless: bool = False) -> Ending:
    return Ending(Failure(category=category, message=clip(message, 500), blameless=blameless), log)


def timed_out(timeout: float, log: str = "") -> Ending:
    return failed("timeout", f"no answer within the deadline of {timeout:g} s (--timeout)", log)


async def in_time(running: asyncio.Future[Any], session: Session, timeout: float) -> bool:
    """Waits for the work to end. False if the deadline passed, or the session was halted, first."""
    while not running.done():
        left = timeout - session.spent()
        if left <= 0 or session.halted.done():
            return False
        # The session jumps when a model call is charged, so look again at least once a second.
        wait = min(max(left, 0.05), 1)
        await asyncio.wait([running, session.halted], timeout=wait, return_when=asyncio.FIRST_COMPLETED)
    return session.spent() <= timeout


async def by_deadline(work: Coroutine[Any, Any, Ending], session: Session, timeout: float) -> Ending:
    """Runs a trial in this process, and lets it clean up however it ends."""
    running = asyncio.create_task(work)
    try:
        return running.result() if await in_time(running, session, timeout) else timed_out(timeout)
    finally:
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)
