"""Scores trials, with the files that their checks name."""

from collections.abc import Callable
from pathlib import Path

from gate.records.cases import Case
from gate.records.checks import Check
from gate.records.traces import Trace
from gate.records.trials import Score
from gate.scoring.score import score


class Grader:
    def __init__(self, root_of: Callable[[Check], Path] = lambda _: Path.cwd()) -> None:
        """`root_of` gives the folder that a check's files are read from."""
        self._root_of = root_of

    async def grade(self, case: Case, trace: Trace) -> list[Score]:
        return score(case.checks, trace, self._root_of)

    async def aclose(self) -> None:
        pass
