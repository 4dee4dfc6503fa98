"""The record of a run, and what the records say about a case over time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property, reduce
from hashlib import sha256
from itertools import islice
from operator import or_
from typing import Literal, NamedTuple, Self

from pydantic import model_validator

from gate.store.records import Record
from gate.verdict.results import RED, Result, Status

# Each commit with its parents.
Ancestry = Mapping[str, Sequence[str]]
_FAILING = (*RED, "known")


class RunRecord(Record):
    """One run. Its cases are in columns, which keeps it small and quick to read."""

    format: Literal[1] = 1
    # None outside git.
    commit: str | None
    # The run had edits that were not committed, so it does not stand for the commit.
    edited: bool
    at: datetime
    # Equal for runs with the same flags for the agent and its models.
    setup: str
    cases: list[str]
    statuses: list[Status]
    passed: list[int]
    trials: list[int]
    # Means for one trial.
    tokens: list[float | None]
    dollars: list[float | None]
    seconds: list[float | None]

    @model_validator(mode="after")
    def _has_whole_columns(self) -> Self:
        columns = (self.statuses, self.passed, self.trials, self.tokens, self.dollars, self.seconds)
        if any(len(column) != len(self.cases) for column in columns) or 0 in self.trials:
            raise ValueError("each column needs one value for each case, and each case a trial")
        return self

    @classmethod
    def of(cls, result: Result, commit: str | None, edited: bool, at: datetime) -> Self:
        cases = [case for case in result.cases if case.trials]
        means = {
            key: [case.usage and getattr(case.usage, key) for case in cases]
            for key in ("tokens", "dollars", "seconds")
        }
        return cls(
            commit=commit,
            edited=edited,
            at=at,
            setup=sha256((result.replay or "").encode()).hexdigest()[:12],
            cases=[case.id for case in cases],
            statuses=[case.status for case in cases],
            passed=[case.passed for case in cases],
            trials=[case.trials for case in cases],
            **means,
        )

    @cached_property
    def places(self) -> dict[str, int]:
        return {id: at for at, id in enumerate(self.cases)}

    @cached_property
    def failing(self) -> set[str]:
        """One unlucky trial is not enough: the case was red, or failed most of its trials."""
        rows = zip(self.cases, self.statuses, self.passed, self.trials, strict=True)
        return {
            id
            for id, status, passed, trials in rows
            if passed < trials and (status in _FAILING or (status == "waived" and 2 * passed < trials))
        }

    @cached_property
    def flaky(self) -> set[str]:
        return {id for id, status in zip(self.cases, self.statuses, strict=True) if status == "flaky"}

    def has_settled(self, case: str) -> bool:
        return case in self.places and self.statuses[self.places[case]] != "undecided"

    def rate(self, case: str) -> float:
        return self.passed[self.places[case]] / self.trials[self.places[case]]


class Onset(NamedTuple):
    """Where a case began to fail."""

    commit: str
    # How many commits before it have no run of the case, and so may be the one. None if it never passed.
    untried: int | None


class History:
    def __init__(self, runs: Sequence[RunRecord], ancestry: Ancestry, has_every_commit: bool) -> None:
        """Both are oldest first, and the last commit of the ancestry is the present one."""
        self.runs, self._ancestry = runs, ancestry
        self.has_every_commit = has_every_commit
        # A run that tried another model or agent by a flag says nothing of its commit.
        usual = dict(Counter(run.setup for run in runs[:-21:-1]).most_common(1))
        self._by_commit: dict[str, list[RunRecord]] = {}
        for run in runs:
            if run.commit and not run.edited and run.setup in usual:
                self._by_commit.setdefault(run.commit, []).insert(0, run)

    def of_case(self, case: str, most: int | None = None) -> list[RunRecord]:
        """The latest that ran it, oldest first."""
        return [*islice((run for run in reversed(self.runs) if case in run.places), most)][::-1]

    def onset(self, case: str) -> Onset | None:
        """Follows the failure back through the commits, into a merged branch if it came from there."""
        found, starts = None, [*self._ancestry][-1:]
        while True:
            nearest, untried = self._nearest(case, starts)
            failing = next((commit for commit, fails in nearest.items() if fails), None)
            if failing is None:
                return Onset(found, untried if nearest else None) if found else None
            found, starts = failing, list(self._ancestry[failing])

    def _nearest(self, case: str, starts: list[str]) -> tuple[dict[str, bool], int]:
        """The first commit with a run of the case on each way back, with whether it failed there."""
        nearest, seen, waiting = {}, set(), starts[::-1]
        while waiting:
            if (commit := waiting.pop()) not in seen and commit in self._ancestry:
                seen.add(commit)
                run = next((run for run in self._by_commit.get(commit, ()) if run.has_settled(case)), None)
                if run:
                    nearest[commit] = case in run.failing
                else:
                    waiting += reversed(self._ancestry[commit])
        # A branch that forked long ago leads to commits that later runs have overtaken.
        latest = {
            commit: fails
            for commit, fails in nearest.items()
            if len(nearest) == 1 or not self._is_overtaken(commit, nearest)
        }
        return latest, sum(not self._is_overtaken(commit, nearest) for commit in seen - nearest.keys())

    def _is_overtaken(self, commit: str, by: Mapping[str, bool]) -> bool:
        return any(other != commit and self._ancestors[other] >> self._numbers[commit] & 1 for other in by)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {commit: number for number, commit in enumerate(self._ancestry)}

    @cached_property
    def _ancestors(self) -> dict[str, int]:
        """Each commit's, as one bit for each."""
        found: dict[str, int] = {}
        for commit, parents in self._ancestry.items():
            found[commit] = reduce(
                or_, (found.get(parent, 0) for parent in parents), 1 << self._numbers[commit]
            )
        return found
