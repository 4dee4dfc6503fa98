"""The size of a fixed-size test that is as sensitive as the gate."""

import random
from functools import cache
from math import comb

from benchmarks.simulation import simulate


def matching_runs(cases, times=4000):
    """The least N at which Fisher's test with Benjamini-Hochberg, as in signaltest, catches a fall from 99%
    to 50% in a tool call as often as the gate does, at the same 1% of false alarms.

    The base's N runs are taken as free.
    """
    rng, base = random.Random(0), [0.99] * cases
    head = [0.5, *base[1:]]
    ours = sum(simulate(base, head, rng, falls_in="calls").red for _ in range(times))

    def red(runs):
        passes = ([sum(rng.random() < rate for _ in range(runs)) for rate in side] for side in (base, head))
        ranked = sorted(fisher(old, new, runs) for old, new in zip(*passes, strict=True))
        return any(p <= 0.01 * rank / cases for rank, p in enumerate(ranked, 1))

    return next(runs for runs in range(3, 100) if sum(red(runs) for _ in range(times)) >= ours)


@cache
def fisher(base, head, runs):
    """One-sided, which flatters the fixed rule."""
    return sum(comb(runs, k) * comb(runs, base + head - k) for k in range(head + 1)) / comb(
        2 * runs, base + head
    )
