"""The evidence that can turn the gate red. Nothing else in the verdict bears on the guarantee.

Each test is a likelihood ratio, averaged over a few alternatives and given as its log. Where the null
holds, the chance that the ratio ever reaches 1/a is at most a (Ville's inequality). So it may be read
after every trial, and the trials may be chosen in any way.
"""

from collections.abc import Iterable
from functools import cache
from math import comb, exp, log

# (the pass rate as a share of the floor, weight). Most real breakage is total.
_BELOW_FLOOR = ((0.02, 0.55), (0.35, 0.2), (0.65, 0.15), (0.85, 0.1))
# (the share of disagreeing pairs that the head loses, weight).
ONE_CASE = ((0.98, 0.65), (0.88, 0.25), (0.75, 0.1))
WHOLE_SUITE = ((0.97, 0.25), (0.85, 0.4), (0.75, 0.25), (0.62, 0.1))


@cache
def below_floor(passed: int, failed: int, floor: float) -> float:
    """Against "the case passes at least `floor` of its runs"."""
    return log_sum(
        log(weight) + passed * log(share) + failed * log((1 - floor * share) / (1 - floor))
        for share, weight in _BELOW_FLOOR
    )


@cache
def worse_than_base(lost: int, won: int, alternatives: tuple[tuple[float, float], ...]) -> float:
    """Against "the head is no worse", from the pairs in which only one side passed.

    With equal pass rates such a pair falls either way evenly, however much luck the sides share.
    """
    return log_sum(log(weight) + lost * log(2 * p) + won * log(2 - 2 * p) for p, weight in alternatives)


def rates_differ(first: int, second: int, trials: int) -> float:
    """Against "both have one pass rate", given how many of the trials passed on each. Any rate is as likely.

    It names causes, and plays no part in the verdict.
    """
    apart = (trials + 1) ** 2 * comb(trials, first) * comb(trials, second)
    return log((2 * trials + 1) * comb(2 * trials, first + second) / apart)


def log_sum(logs: Iterable[float]) -> float:
    values = list(logs)
    top = max(values)
    return top + log(sum(exp(value - top) for value in values))
