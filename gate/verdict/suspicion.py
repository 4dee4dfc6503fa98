"""Whether more trials are worth their cost. These are guesses: they can miss a fall, but not invent one."""

from functools import cache
from math import exp, log, sqrt

from gate.verdict.evidence import log_sum

# (pass rate, share of cases), roughly as in suites that are in use.
_RATES = ((0.995, 0.5), (0.96, 0.2), (0.87, 0.11), (0.75, 0.08), (0.62, 0.07), (0.4, 0.03), (0.1, 0.01))
# (what a real fall multiplies the rate by, share of falls).
_FALLS = ((0.5, 0.6), (0.05, 0.4))
# The same two, among the cases that pass too seldom for `_RATES` to describe.
_LOW_RATES = ((0.02, 0.5), (0.15, 0.15), (0.3, 0.15), (0.45, 0.1), (0.65, 0.1))
_UNRELIABLE = (0.35, 0.55, 0.75)
# A fall from 65% takes many times the trials of a fall from 99% to show, so it is looked for less.
_RELIABLE = 6
# A fall that the model's odds foretell is this much likelier than one that nothing points to.
_FORETOLD = 5
_DOUBT_WEIGHT = 6
# Set with benchmarks/verdict.py. Lower costs trials on every run, and higher misses partial falls.
IMPLAUSIBLE_FALL = log(0.1)
# Suspects at these odds go first: if one is confirmed, the rest need no trials at all.
PROMISING = log(5)
# Few cases fall in any one change, so it takes these odds to make a fall more likely than not.
LIKELY = log(10)


@cache
def fall(passed: int, failed: int, base_passed: int, base_failed: int, doubt: float = 1) -> float:
    """The log of how much better a real fall explains the counts than no change does.

    `doubt` is the head's odds of its right steps, as a share of the base's.
    """
    falls = (*_FALLS, (doubt, _FORETOLD)) if doubt < 1 else _FALLS
    fell = log_sum(
        log(w * share * rate**_RELIABLE)
        + _chance(rate * by, passed, failed)
        + _chance(rate, base_passed, base_failed)
        for rate, w in _RATES
        for by, share in falls
    )
    return fell - _unchanged(passed + base_passed, failed + base_failed)


@cache
def base_tells_more(passed: int, failed: int, base_passed: int, base_failed: int) -> bool:
    """Whether a trial of the base would clear an unchanged case sooner than one of the head."""
    seen = (passed + base_passed, failed + base_failed)
    p = exp(_unchanged(seen[0] + 1, seen[1]) - _unchanged(*seen))
    head = base = 0.0
    for chance, up, down in ((p, 1, 0), (1 - p, 0, 1)):
        head += chance * fall(passed + up, failed + down, base_passed, base_failed)
        base += chance * fall(passed, failed, base_passed + up, base_failed + down)
    return base < head


def _unchanged(passed: int, failed: int) -> float:
    return log_sum(log(w) + _chance(rate, passed, failed) for rate, w in _RATES)


def breach(passed: int, failed: int, floor: float) -> float:
    """The log of how much better a rate well below the floor explains the counts than one above it."""
    below, above = max(floor - 0.25, floor / 2), floor + (1 - floor) / 3
    return _chance(below, passed, failed) - _chance(above, passed, failed)


def implausible_breach(floor: float) -> float:
    """A low floor has the comparison beside it. A high one is a case's only guard, and holds on longer."""
    return log(0.3 if floor <= 0.5 else 0.1)


def slip(lost: int, won: int, pairs: int) -> bool:
    """Whether the suite may have fallen by ten points or so: the gap is near half that, and not noise."""
    return lost - won >= max(0.045 * pairs, 1.5 * sqrt(lost + won), 3)


def weight(failed: int, runs: int, doubted: bool = False) -> float:
    """A case's claim on the error budget. The worse it screened, the sooner it can be confirmed."""
    return max(1 + 12 * (failed / runs) ** 3 if failed else 0, _DOUBT_WEIGHT * doubted)


def _chance(rate: float, passed: int, failed: int) -> float:
    return passed * log(rate) + failed * log(1 - rate)


@cache
def collapse(passed: int, failed: int, base_passed: int, base_failed: int) -> float:
    """Like `fall`, for a case that was unreliable already and now hardly passes."""
    fell = log_sum(
        log(share / len(_UNRELIABLE))
        + _chance(rate * by, passed, failed)
        + _chance(rate, base_passed, base_failed)
        for rate in _UNRELIABLE
        for by, share in _FALLS
    )
    return fell - log_sum(
        log(w) + _chance(rate, passed + base_passed, failed + base_failed) for rate, w in _LOW_RATES
    )
