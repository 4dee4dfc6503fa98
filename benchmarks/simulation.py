"""Simulated pull requests, put through the product's own scheduler."""

import random
from dataclasses import dataclass

from gate.verdict.decide import decide
from gate.verdict.ledger import Ledger, Rule
from gate.verdict.results import RED
from gate.verdict.schedule import Schedule

REFERENCE = [0.99] * 35 + [0.95] * 8 + [0.85] * 4 + [0.65] * 3


@dataclass(frozen=True)
class Simulated:
    red: bool
    undecided: bool
    fresh_runs: int


def simulate(base, head, rng: random.Random, shared_luck=0.0, runs=3, warm=True, hurry=False) -> Simulated:
    """`base` and `head` are each case's true pass rate; `base` is None for a run with no base.

    With `warm`, the base's first `runs` trials are free. `shared_luck` is the chance that a pair of
    trials is decided by the same draw.
    """
    ledger = Ledger({str(case): Rule() for case in range(len(head))}, runs, 0.01, base is not None)
    schedule = Schedule(ledger, hurry)
    draws = {}
    fresh = 0
    while requests := schedule.next():
        for request in requests:
            if request.if_free and not warm:
                ledger.record(request, None)
                continue
            key = (request.case, request.trial)
            if key not in draws or rng.random() >= shared_luck:
                draws[key] = rng.random()
            rate = (head if request.side == "head" else base)[int(request.case)]
            ledger.record(request, "pass" if draws[key] < rate else "fail")
            fresh += not (warm and request.side == "base" and request.trial <= runs)
    statuses = {decision.status for decision in decide(ledger).values()}
    red = not statuses.isdisjoint(RED)
    return Simulated(red, not red and "undecided" in statuses, fresh)
