"""Figures about pass rates."""

from collections.abc import Sequence
from math import comb, sqrt
from statistics import fmean


def interval(passed: float, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval."""
    if not trials:
        return 0, 1
    z = 1.96
    centre = passed + z * z / 2
    spread = z * sqrt(passed * (trials - passed) / trials + z * z / 4)
    return round(abs(centre - spread) / (trials + z * z), 3), round((centre + spread) / (trials + z * z), 3)


def observed(trials: Sequence[tuple[bool, str | None]]) -> tuple[int, int]:
    """How many passed, of how many. Trials that could not have differed share a text, and count as one."""
    if len(set(trials)) == 1 and trials[0][1]:
        return int(trials[0][0]), 1
    return sum(passed for passed, _ in trials), len(trials)


def pass_hat(counts: Sequence[tuple[int, int]], k: int) -> float:
    """pass^k: the chance that k runs of a case all pass, averaged over cases given as (passed, trials)."""
    return fmean(comb(passed, k) / comb(trials, k) for passed, trials in counts)
