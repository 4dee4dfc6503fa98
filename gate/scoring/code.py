"""Applies the checks that need no model, with the files and functions that they name."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from pathlib import Path

from gate.checks.base import Check, CodeCheck
from gate.checks.kinds.python import Python
from gate.checks.scores import Score
from gate.dataset.cases import Case
from gate.errors import BadInput
from gate.scoring.functions import Function
from gate.scoring.tasks import conclude, examine, tasks_for
from gate.trace.traces import Trace


class CodeChecks:
    def __init__(self, python: str | None = None, held: Sequence[Check] = (), held_in: Path = Path()) -> None:
        """`python` is the setting. The files of the `held` checks are read from `held_in`, not from here."""
        self._python, self._held, self._held_in = python, held, held_in
        self._with_files: dict[tuple[Path, str], CodeCheck] = {}
        self._functions: dict[tuple[Path, str], Function] = {}

    async def verify(self, cases: Iterable[Case]) -> None:
        """Raises BadInput unless each file is valid and each function can be imported."""
        for case in cases:
            for check in (check for check in case.all_checks if check.files()):
                try:
                    if isinstance(check, CodeCheck):
                        self._ready(check)
                    elif isinstance(check, Python):
                        await self._function(check).verify(check)
                except BadInput as error:
                    raise BadInput(f"In the case {case.id!r}: {error}") from None

    async def scores(self, case: Case, trace: Trace) -> list[Score]:
        scores = []
        for task in tasks_for(case, trace):
            if isinstance(check := task.check, CodeCheck):
                scores.append(task.score(examine(self._ready(check), task.scope)))
            elif isinstance(check, Python):
                scores.append(task.score(await self._function(check).call(check, task.scope)))
        return conclude(trace, scores)

    async def aclose(self) -> None:
        await asyncio.gather(*(function.aclose() for function in self._functions.values()))

    def _root(self, check: Check) -> Path:
        return (self._held_in if check in self._held else Path()).absolute()

    def _ready(self, check: CodeCheck) -> CodeCheck:
        if not check.files():
            return check
        if (key := (self._root(check), repr(check))) not in self._with_files:
            self._with_files[key] = check.with_files(key[0])
        return self._with_files[key]

    def _function(self, check: Python) -> Function:
        if (key := (self._root(check), check.function)) not in self._functions:
            self._functions[key] = Function(check, key[0], self._python)
        return self._functions[key]


async def verify_files(cases: Iterable[Case], python: str | None) -> None:
    async with aclosing(CodeChecks(python)) as code:
        await code.verify(cases)
