"""Runs the user's own scorers in their environment, each call in a process of its own."""

import asyncio
import os
from pathlib import Path

from gate.agents.environment import without_credentials
from gate.agents.interpreter import find_python
from gate.agents.worker import CannotStart, Launch, Worker
from gate.checks.findings import Finding, broken
from gate.checks.kinds.python import Python
from gate.checks.scope import Scope
from gate.errors import BadInput
from gate.store.decoding import load_json
from gate.text import clip


class Function:
    def __init__(self, check: Python, root: Path, python: str | None) -> None:
        self._name, self._sources = check.function, check.sources()
        self._launch = Launch(root, check.function, check.timeout, find_python(python))
        env = without_credentials(os.environ) | {"PYTHONDONTWRITEBYTECODE": "1"}
        self._worker = Worker(self._launch, env)
        self._turn = asyncio.Lock()

    async def verify(self, check: Python) -> None:
        if missing := [name for name in check.uses if not (self._launch.root / name).exists()]:
            raise BadInput(f"The scorer {self._name} uses {missing[0]}, which is not there.")
        if not self._worker.started:
            await self._start()

    async def _start(self) -> None:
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

    async def call(self, check: Python, scope: Scope, folder: Path | None) -> Finding | None:
        job = {"function": self._name, "args": check.arguments(scope), "env": {}}
        job |= {"folder": str(folder)} if folder else {}
        async with self._turn:
            try:
                if not self._worker.started:
                    await self._start()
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
        return check.read_reply(reply["value"])

    async def aclose(self) -> None:
        await self._worker.close()
