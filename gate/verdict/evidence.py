"""Tests that stay valid however often they are read.

Each is a likelihood ratio, averaged over a few alternatives. Where the null holds, the chance that it
ever reaches 1/a is at most a (Ville's inequality), so trials may be added until it does.
"""

from functools import cache
from math import exp, log

# (how far below the floor, as a share of it; weight). Most real breakage is total.
_BELOW_FLOOR = ((0.02, 0.55), (0.35, 0.2), (0.65, 0.15), (0.85, 0.1))


@cache
def below_floor(passed: int, failed: int, floor: float) -> float:
    """The log of the evidence against "passes at least `floor` of its runs"."""
    return _log_sum(
        [
            log(weight) + passed * log(share) + failed * log((1 - floor * share) / (1 - floor))
            for share, weight in _BELOW_FLOOR
        ]
    )


def _log_sum(logs: list[float]) -> float:
    top = max(logs)
    return top + log(sum(exp(value - top) for value in logs))
