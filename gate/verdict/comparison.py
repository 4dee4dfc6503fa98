"""Compares models on paired trials, and chooses further ones. docs/compare.md has the method."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from math import ceil, log, sqrt
from statistics import fmean, median
from typing import Literal, NamedTuple

from gate.store.records import Record
from gate.verdict.evidence import WHOLE_SUITE, worse_than_base
from gate.verdict.rates import interval, observed
from gate.verdict.results import Cost

# How often equal models may be called different, over all the pairs of models together.
FALSE_DIFFERENCES = 0.05
MOST_EXTRA_TRIALS = 21
# A case that has had one outcome for this many trials on every model runs no more. With fewer, small
# differences go missing, and what is left can favour one of two equal models.
_QUIET_TRIALS = 6
# A case separates two models if their rates on it are this far apart.
_APART = 0.5


class Outcome(NamedTuple):
    """One scored trial."""

    passed: bool
    # Equal for trials that could not have differed.
    same_as: str | None = None
    tokens: int | None = None
    dollars: float | None = None
    seconds: float | None = None


# One model's trials, by case and by number.
Trials = Mapping[str, Mapping[int, Outcome]]


class Contender(Record):
    name: str
    # The mean of the cases' rates, with its 95% interval.
    pass_rate: float
    interval: tuple[float, float]
    trials: int
    # For one trial, over each case's first `runs`. None if not known for all of them.
    tokens: float | None
    dollars: float | None
    median_seconds: float | None
    p95_seconds: float | None


class Difference(Record):
    """The second model's pass rate minus the first's."""

    first: str
    second: str
    difference: float
    interval: tuple[float, float]
    # The pairs of trials that only the second passed, and that only the first did.
    won: int
    lost: int
    # None unless the difference is more than noise.
    better: str | None


class ComparedCase(Record):
    id: str
    # For each model: how many trials passed, of how many.
    counts: list[tuple[int, int]]
    intervals: list[tuple[float, float]]
    separates: bool


class Comparison(Record):
    format: Literal[1] = 1
    models: list[Contender]
    differences: list[Difference]
    cases: list[ComparedCase]
    notes: list[str] = []
    cost: Cost = Cost()


class Contest:
    def __init__(self, trials: Mapping[str, Trials], runs: int) -> None:
        """`trials` are by model, and have the same cases."""
        self._trials, self._runs = trials, runs
        self._cases = list(next(iter(trials.values())))
        self._pairs = list(combinations(trials, 2))
        self._bar = log(2 * len(self._pairs) / FALSE_DIFFERENCES)

    def wanted(self, done: int) -> dict[str, list[str]]:
        """The cases that each model should run again, once all have run `done` trials.

        Every case that can still tell runs equally often. Picking those on which one model leads would
        show a difference where each model only has its own strengths.
        """
        models = {model for pair in self._pairs if self._could_settle(pair, done) for model in pair}
        cases = [case for case in self._cases if self._is_telling(case, done)]
        return {model: cases for model in self._trials if model in models and cases}

    def comparison(self) -> Comparison:
        return Comparison(
            models=[self._contender(model) for model in self._trials],
            differences=[self._difference(*pair) for pair in self._pairs],
            cases=[self._case(case) for case in self._cases],
        )

    def _is_telling(self, case: str, done: int) -> bool:
        models = [trials[case].values() for trials in self._trials.values()]
        kinds = [{each.same_as for each in own} for own in models]
        can_differ = any(len(own) > 1 or None in own for own in kinds)
        return can_differ and (
            done < _QUIET_TRIALS or len({each.passed for own in models for each in own}) > 1
        )

    def _gaps(self, first: str, second: str, case: str) -> list[int]:
        """For each independent pair of trials: 1 if only the second passed, and -1 if only the first did."""
        a, b = self._trials[first][case], self._trials[second][case]
        looks = {(a[n].same_as, b[n].same_as) if a[n].same_as and b[n].same_as else n: n for n in a if n in b}
        return [b[n].passed - a[n].passed for n in looks.values()]

    def _score(self, pair: tuple[str, str]) -> tuple[int, int]:
        gaps = [gap for case in self._cases for gap in self._gaps(*pair, case)]
        return gaps.count(1), gaps.count(-1)

    def _is_shown(self, ahead: int, behind: int) -> bool:
        return worse_than_base(ahead, behind, WHOLE_SUITE) >= self._bar

    def _could_settle(self, pair: tuple[str, str], done: int) -> bool:
        """Whether the trials that are left would do it, with a lead a little above the present one."""
        behind, ahead = sorted(self._score(pair))
        most = self._runs + MOST_EXTRA_TRIALS
        if done >= most or not ahead or self._is_shown(ahead, behind):
            return False
        luck, scale = min(behind, sqrt(ahead + behind) / 2), most / done - 1
        return self._is_shown(ahead + round((ahead + luck) * scale), behind + round((behind - luck) * scale))

    def _rate(self, model: str) -> float:
        cases = (trials.values() for trials in self._trials[model].values() if trials)
        return fmean(fmean(each.passed for each in trials) for trials in cases)

    def _contender(self, model: str) -> Contender:
        cases = [trials for trials in self._trials[model].values() if trials]
        first = [each for trials in cases for number, each in trials.items() if number <= self._runs]
        rate = self._rate(model)
        # Extra trials go to a few cases, and are left out of the interval's width.
        looks = sum(min(self._runs, _counts(trials)[1]) for trials in cases)
        seconds = sorted(each.seconds for each in first if each.seconds is not None)
        return Contender(
            name=model,
            pass_rate=round(rate, 4),
            interval=interval(rate * looks, looks),
            trials=sum(map(len, cases)),
            tokens=_mean([each.tokens for each in first]),
            dollars=_mean([each.dollars for each in first]),
            median_seconds=median(seconds) if seconds else None,
            p95_seconds=seconds[ceil(0.95 * len(seconds)) - 1] if seconds else None,
        )

    def _difference(self, first: str, second: str) -> Difference:
        cases = [gaps for case in self._cases if (gaps := self._gaps(first, second, case))] or [[0]]
        won, lost = self._score((first, second))
        mean = self._rate(second) - self._rate(first)
        # One more disagreement than was seen, so that none at all does not mean certainty.
        variance = (
            sum((fmean(map(abs, gaps)) - fmean(gaps) ** 2) / len(gaps) for gaps in cases) / len(cases) ** 2
        )
        spread = sqrt(2 * self._bar * (variance + 1 / sum(map(len, cases)) ** 2))
        low, high = max(-1, mean - spread), min(1, mean + spread)
        better = None
        if mean > 0 and self._is_shown(won, lost):
            better, low = second, max(low, 0)
        elif mean < 0 and self._is_shown(lost, won):
            better, high = first, min(high, 0)
        else:
            low, high = min(low, 0), max(high, 0)
        span = round(low, 3), round(high, 3)
        return Difference(
            first=first,
            second=second,
            difference=round(mean, 4),
            interval=span,
            won=won,
            lost=lost,
            better=better,
        )

    def _case(self, case: str) -> ComparedCase:
        counts = [_counts(trials[case]) for trials in self._trials.values()]
        rates = [passed / trials for passed, trials in counts if trials] or [0]
        intervals = [interval(*each) for each in counts]
        return ComparedCase(
            id=case, counts=counts, intervals=intervals, separates=max(rates) - min(rates) >= _APART
        )


def _counts(trials: Mapping[int, Outcome]) -> tuple[int, int]:
    return observed([(each.passed, each.same_as) for each in trials.values()])


def _mean(values: Sequence[float | None]) -> float | None:
    return None if not values or None in values else sum(filter(None, values)) / len(values)
