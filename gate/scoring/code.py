"""Applies the checks that need no model, each to the part of a trace that it is about."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any, NamedTuple

from gate.checks.base import Check, CodeCheck
from gate.checks.findings import Finding, Score, broken
from gate.checks.kinds.forbidden_tools import ForbiddenTools
from gate.checks.kinds.python import Python
from gate.checks.scope import Scope
from gate.dataset.cases import Case
from gate.errors import BadInput
from gate.scoring.functions import Function
from gate.text import clip
from gate.trace.traces import USER_FAULT, Trace

_MOST_REASON = 1000


class Task(NamedTuple):
    """One check, and the part of the run that it is about."""

    check: Check
    scope: Scope
    turn: int | None = None

    def score(self, finding: Finding | None, **more: Any) -> Score:
        about = {"scorer": self.check.scorer, "aspect": self.check.concerns, "turn": self.turn, **more}
        if finding is None:
            return Score(outcome="pass", **about)
        reason = clip(f"turn {self.turn}: " * bool(self.turn) + finding.reason, _MOST_REASON)
        told = {**vars(finding), "reason": reason, "signature": clip(finding.signature)}
        return Score(critical=self.check.critical, **told, **about)


def tasks_for(case: Case, trace: Trace) -> list[Task]:
    if trace.error is None:
        return list(_tasks(case, trace))
    if trace.error.blameless and not trace.was_stopped and trace.error.category != USER_FAULT:
        return []
    # A run that broke off has no last answer, but harm that it had already done still counts.
    partial = trace.model_copy(update={"answer": None, "blind": "the run broke off", "marked": None})
    return [
        task
        for task in _tasks(case, partial)
        if isinstance(task.check, ForbiddenTools)
        or ((task.check.critical or trace.was_stopped) and isinstance(task.check, CodeCheck))
    ]


def examine(check: CodeCheck, scope: Scope) -> Finding | None:
    try:
        return check.examine(scope)
    except TimeoutError as error:
        return broken(str(error))
    except Exception as error:
        return broken(clip(f"the scorer crashed: {type(error).__name__}: {error}"))


def conclude(trace: Trace, scores: list[Score]) -> list[Score]:
    """A trace's scores, given those of its tasks."""
    if (error := trace.error) is None:
        return scores
    broke = Score(
        scorer="agent",
        outcome="unscored" if error.blameless else "fail",
        category=error.category,
        reason=error.message,
        signature=f"the run ended in {error.category}",
    )
    failed = [score for score in scores if score.outcome == "fail"]
    return failed if failed and trace.was_stopped else [broke, *failed]


def _tasks(case: Case, trace: Trace) -> Iterator[Task]:
    whole = Scope(trace)
    # A trace that is not split into turns can stand only for a conversation of one.
    seen = whole.turns if trace.turns or len(case.turns) == 1 else []
    for at, turn in enumerate(case.turns):
        scope = seen[at] if at < len(seen) else Scope(Trace(blind="the trace does not record this turn"))
        yield from (Task(check, scope, at + 1) for check in turn.checks)
    yield from (Task(check, whole) for check in case.checks)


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

    async def scores(self, case: Case, trace: Trace, folder: Path | None = None) -> list[Score]:
        """`folder` holds the files as the trial left them, if it wrote any."""
        scores = []
        for task in tasks_for(case, trace):
            if isinstance(check := task.check, CodeCheck):
                scores.append(task.score(examine(self._ready(check), task.scope)))
            elif isinstance(check, Python):
                scores.append(task.score(await self._function(check).call(check, task.scope, folder)))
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
