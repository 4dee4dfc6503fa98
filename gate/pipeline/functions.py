"""Runs the user's own scorers in their environment, each call in a process of its own."""

import asyncio
import os
from pathlib import Path

from gate.errors import BadInput
from gate.records.checks.run import Python
from gate.records.text import clip, load_json
from gate.replay.environment import agent_environment
from gate.replay.interpreter import find_python
from gate.replay.worker import CannotStart, Launch, Worker
from gate.scoring.custom import arguments, read_reply
from gate.scoring.findings import Finding, broken
from gate.scoring.scope import Scope


class Function:
    def __init__(self, check: Python, root: Path, python: str | None) -> None:
        self._name, self._sources = check.function, check.sources()
        self._launch = Launch(root, check.function, check.timeout, find_python(python))
        # What an agent may see of the environment, without the addresses of a proxy.
        passed_on = agent_environment(os.environ, "", None).keys() & os.environ.keys()
        env = {name: os.environ[name] for name in passed_on} | {"PYTHONDONTWRITEBYTECODE": "1"}
        self._worker = Worker(self._launch, env)
        self._turn = asyncio.Lock()

    async def start(self) -> None:
        # One that is imported from elsewhere could be edited without the gate seeing it.
        if not any((self._launch.root / source).is_file() for source in self._sources):
            raise BadInput(
                f"The scorer {self._name} needs the file {self._sources[0]}, which is not there. "
                "If it is in another folder, name it as path/to/file.py:function."
            )
        try:
            await self._worker.start()
        except CannotStart as error:
            raise BadInput(str(error).replace("the agent", "the scorer", 1)) from None

    async def call(self, check: Python, scope: Scope) -> Finding | None:
        job = {"function": self._name, "args": arguments(check, scope), "env": {}}
        async with self._turn:
            try:
                if not self._worker.started:
                    await self.start()
                ended = await asyncio.wait_for(self._worker.run(job), check.timeout)
            except BadInput as error:
                return broken(str(error))
            except (TimeoutError, asyncio.CancelledError) as error:
                # Its late reply must not be taken for the next call's.
                await self.aclose()
                if isinstance(error, asyncio.CancelledError):
                    raise
                return broken(f"{self._name} was still running after {check.timeout:g} s (timeout)")
        try:
            reply = load_json(ended["answer"])
        except ValueError:
            return broken(
                f"{self._name} ended with status {ended['status']} and no reply: {clip(ended['log'])}"
            )
        if "error" in reply:
            return broken(f"{self._name} raised {reply['error']}")
        return read_reply(check, reply["value"])

    async def aclose(self) -> None:
        await self._worker.close()
