"""What the trials of one case show."""

from enum import Enum, auto
from functools import cache
from math import inf
from typing import NamedTuple

from gate.verdict import doubts, suspicion
from gate.verdict.evidence import ONE_CASE, below_floor, worse_than_base

# A case that is still open after this many extra trials is near the line, on one side or the other.
MOST_EXTRA = 90


class Counts(NamedTuple):
    passed: int = 0
    failed: int = 0
    base_passed: int = 0
    base_failed: int = 0
    # Pairs after screening in which only the base passed, or only the head. A base trial that has not
    # run is taken for a pass here, and is run before anything rests on that.
    lost: int = 0
    won: int = 0
    pairs: int = 0
    # The head's odds of its right steps as a share of the base's, if they are clearly lower.
    doubt: float = 1

    @property
    def fall_odds(self) -> float:
        return suspicion.fall(*self[:4], self.doubt)

    @property
    def collapse_odds(self) -> float:
        return suspicion.collapse(*self[:4]) if self.failed >= 2 * self.passed else -inf

    @property
    def both_fail(self) -> bool:
        return self.failed > self.passed and self.base_failed > self.base_passed


class Bars(NamedTuple):
    """What a case is held to. The bars are logs of the evidence needed."""

    runs: int
    floor: float
    floor_bar: float
    # None where the case is not compared with the base.
    fall_bar: float | None
    # The case answers only for a fall. Its floor counts only where the base cannot show one.
    lenient: bool = False


class Reading(Enum):
    BELOW_FLOOR = auto()
    WORSE = auto()
    MAY_BE_WORSE = auto()
    MAY_BE_BELOW = auto()
    CLEAR = auto()


@cache
def read(counts: Counts, bars: Bars) -> Reading:
    passed, failed = counts.passed, counts.failed
    if not failed and counts.doubt == 1:
        return Reading.CLEAR
    extra = passed + failed - bars.runs
    # Fewer pairs than extra trials means that the base has no more to give.
    paired = extra <= counts.pairs
    has_floor = failed and not (bars.lenient and (paired or counts.both_fail))
    if has_floor and (bars.floor == 1 or below_floor(passed, failed, bars.floor) >= bars.floor_bar):
        return Reading.BELOW_FLOOR
    if bars.fall_bar is not None:
        if worse_than_base(counts.lost, counts.won, ONE_CASE) >= bars.fall_bar:
            return Reading.WORSE
        odds = max(counts.fall_odds, counts.collapse_odds if bars.lenient else -inf)
        if paired and counts.pairs < MOST_EXTRA and odds > suspicion.IMPLAUSIBLE_FALL:
            return Reading.MAY_BE_WORSE
    if not has_floor:
        return Reading.CLEAR
    # Under a low floor each failure says little, so even a case that never passes needs longer.
    spent = extra >= max(MOST_EXTRA, 5 * bars.floor_bar / bars.floor)
    if spent or suspicion.breach(passed, failed, bars.floor) <= suspicion.implausible_breach(bars.floor):
        return Reading.CLEAR
    return Reading.MAY_BE_BELOW


class Table:
    """One case's scored trials on each side, by trial number."""

    def __init__(self, runs: int) -> None:
        self.head: dict[int, bool] = {}
        self.base: dict[int, bool] = {}
        # The last trial that the base can give, where it is a stored run.
        self.base_ends = inf
        self.unscored = False
        # The ways in which each side has failed a critical check.
        self.critical: set[str] = set()
        self.base_critical: set[str] = set()
        # Screening trials in which both sides made the same model calls, to the same end.
        self.identical = 0
        # The model has nothing left to chance, so the screening trials are one look at it.
        self.one_look = False
        # On each side, the best odds of the steps in a screening trial that passed.
        self.odds: dict[str, float] = {}
        # Only an unbroken run of trials from the first is evidence: a gap could depend on the outcome.
        self.length = 0
        self.counts = Counts()
        self._runs = runs

    def recount(self) -> None:
        while self.length + 1 in self.head:
            self.length += 1
        passed = sum(self.head[trial + 1] for trial in range(self.length))
        base_passed = sum(self.base.values())
        base_failed = len(self.base) - base_passed
        pairs = self.pairs(self._runs + 1, self.length)
        lost, won = self.disagreements(pairs)
        doubt = doubts.ratio(self.odds.get("head"), self.odds.get("base"))
        failed = self.length - passed
        self.counts = Counts(passed, failed, base_passed, base_failed, lost, won, len(pairs), doubt)

    @property
    def is_doubtful(self) -> bool:
        return self.length >= self._runs and self.odds.get("head", 1) <= doubts.DOUBTFUL

    def pairs(self, first: int, last: int) -> range:
        return range(first, int(min(last, self.base_ends)) + 1)

    def repeats(self, trial: int) -> bool:
        return self.one_look and 1 < trial <= self._runs

    def disagreements(self, trials: range) -> tuple[int, int]:
        looks = (trial for trial in trials if not self.repeats(trial))
        gaps = [self.base.get(trial, True) - self.head[trial] for trial in looks]
        return gaps.count(1), gaps.count(-1)

    def unpaired(self, first: int, last: int) -> list[int]:
        return [trial for trial in self.pairs(first, last) if trial not in self.base]
