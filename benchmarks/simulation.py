"""Simulated pull requests, put through the product's own scheduler."""

import random
from dataclasses import dataclass
from math import exp

from gate.verdict.decide import decide
from gate.verdict.ledger import Ledger, Rule
from gate.verdict.results import RED
from gate.verdict.schedule import Schedule

REFERENCE = [0.99] * 35 + [0.95] * 8 + [0.85] * 4 + [0.65] * 3
# On the real model, a harmless edit moved the log-odds of a doubtful call by about this much.
ODDS_NOISE = 0.55
# It made no sure call doubtful, in too few tries to rule out this share.
STRAY_DOUBTS = 0.02


@dataclass(frozen=True)
class Simulated:
    red: bool
    undecided: bool
    fresh_runs: int


def told_odds(base, head, rng: random.Random, falls_in_calls: bool) -> dict[str, list[float]]:
    """What the model says of each case's right call, on each side.

    Half of the unreliable cases are so in a tool call. The noise moves the odds and not the pass rate.
    """
    odds = {"base": [], "head": []}
    for before, after in zip(base, head, strict=True):
        in_base = before if before < 0.99 and rng.random() < 0.5 else 1
        in_head = in_base * after / before if falls_in_calls else in_base
        if in_head == 1 and rng.random() < STRAY_DOUBTS:
            in_head = rng.uniform(0.5, 0.95)
        odds["base"].append(in_base)
        odds["head"].append(in_head / (in_head + (1 - in_head) * exp(rng.gauss(0, ODDS_NOISE))))
    return odds


def simulate(
    base, head, rng: random.Random, shared_luck=0.0, runs=3, warm=True, hurry=False, falls_in=None
) -> Simulated:
    """`base` and `head` are each case's true pass rate; `base` is None for a run with no base.

    With `warm`, the base's first `runs` trials are free. `shared_luck` is the chance that a pair of
    trials is decided by the same draw. For a model that gives odds, `falls_in` is "calls" or "wording".
    """
    ledger = Ledger({str(case): Rule() for case in range(len(head))}, runs, 0.01, base is not None)
    schedule = Schedule(ledger, hurry)
    odds = falls_in and told_odds(base, head, rng, falls_in == "calls")
    draws = {}
    fresh = 0
    while requests := schedule.next():
        for request in requests:
            if request.if_free and not warm:
                ledger.record(request, None)
                continue
            key, case = (request.case, request.trial), int(request.case)
            if key not in draws or rng.random() >= shared_luck:
                draws[key] = rng.random()
            rate = (head if request.side == "head" else base)[case]
            outcome = "pass" if draws[key] < rate else "fail"
            ledger.record(request, outcome, odds=odds and odds[request.side][case])
            fresh += not (warm and request.side == "base" and request.trial <= runs)
    statuses = {decision.status for decision in decide(ledger).values()}
    red = not statuses.isdisjoint(RED)
    return Simulated(red, not red and "undecided" in statuses, fresh)
