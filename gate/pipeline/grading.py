"""Scores traces, with the files and functions that their checks name."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from pathlib import Path

from pydantic import ValidationError

from gate.errors import BadInput
from gate.pipeline.functions import Function
from gate.records.cases import Case
from gate.records.checks import Check
from gate.records.checks.run import Python
from gate.records.checks.structured import JsonSchema
from gate.records.parsing import explain, json_document
from gate.records.traces import Trace
from gate.records.trials import Score
from gate.scoring.findings import Finding
from gate.scoring.score import Task, conclude, examine, plan
from gate.store.files import read_text


class Grader:
    def __init__(
        self, root_of: Callable[[Check], Path] = lambda _: Path.cwd(), python: str | None = None
    ) -> None:
        """`root_of` gives the folder that a check's files are read from. `python` is the setting."""
        self._root_of, self._python = root_of, python
        self._schemas: dict[tuple[Path, bool], JsonSchema] = {}
        self._functions: dict[tuple[Path, str], Function] = {}

    def verify(self, cases: Iterable[Case]) -> None:
        """Raises BadInput unless each schema file is valid and each function can be imported."""
        tried = set()
        for case in cases:
            for check in (check for check in case.all_checks if check.files()):
                root = self._root_of(check)
                try:
                    if isinstance(check, JsonSchema):
                        self._inlined(check)
                    elif (
                        isinstance(check, Python)
                        and (key := (root, check.function, *check.uses)) not in tried
                    ):
                        tried.add(key)
                        self._try(check, root)
                except BadInput as error:
                    raise BadInput(f"In the case {case.id!r}: {error}") from None

    async def grade(self, case: Case, trace: Trace) -> list[Score]:
        """The checks that need no model."""
        tasks = (task for task in plan(case, trace) if task.check.scorer != "judge")
        return conclude(trace, [task.score(await self._examine(task)) for task in tasks])

    async def aclose(self) -> None:
        await asyncio.gather(*(function.aclose() for function in self._functions.values()))

    async def _examine(self, task: Task) -> Finding | None:
        check = task.check
        if check.scorer == "python":
            key = self._root_of(check), check.function
            if key not in self._functions:
                self._functions[key] = Function(check, key[0], self._python)
            return await self._functions[key].call(check, task.scope)
        if check.scorer == "json_schema" and check.files():
            check = self._inlined(check)
        return examine(check, task.scope)

    def _inlined(self, check: JsonSchema) -> JsonSchema:
        [name] = check.files()
        key = self._root_of(check) / name, check.bare
        if key not in self._schemas:
            try:
                if not isinstance(schema := json_document(read_text(key[0]), name), dict):
                    raise BadInput(f"{name}: a JSON Schema must be an object.")
                fields = {"scorer": check.scorer, "schema": schema, "bare": check.bare}
                self._schemas[key] = JsonSchema.model_validate(fields)
            except ValidationError as error:
                raise BadInput(f"{name}: {explain(error)[0].removeprefix('schema: ')}") from None
            except RecursionError:
                raise BadInput(f"{name}: the schema is nested too deeply.") from None
        return self._schemas[key]

    def _try(self, check: Python, root: Path) -> None:
        if missing := [name for name in check.uses if not (root / name).exists()]:
            raise BadInput(f"The scorer {check.function} uses {missing[0]}, which is not there.")

        async def start() -> None:
            async with aclosing(Function(check, root, self._python)) as function:
                await function.start()

        # The caller may have an event loop running, and a thread has room for only one.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, start()).result()
