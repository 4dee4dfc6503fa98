"""How large a fall a run could have missed."""

from collections import defaultdict
from math import comb

from gate.verdict import doubts, suspicion
from gate.verdict.case import Counts, Reading, read
from gate.verdict.ledger import Ledger


def blind_above(ledger: Ledger, in_call: bool = False) -> float | None:
    """Had one reliable case fallen to a rate above this, the run would more often than not have missed it.

    `in_call` is for a fall in a tool call. That has a figure of its own only if the odds would show it.
    """
    cases = [case for case, table in ledger.tables.items() if table.length and not ledger.rules[case].waived]
    if not cases or ledger.unscreened:
        return None
    if in_call and not _has_odds(ledger, cases):
        return None
    typical = max(cases, key=lambda case: (ledger.compared(case), -ledger.tables[case].counts.failed))
    low, high = 0, 100
    while high - low > 1:
        middle = (low + high) // 2
        is_seen = _is_mostly_red(ledger, typical, middle / 100, in_call)
        low, high = (middle, high) if is_seen else (low, middle)
    return low / 100


def _has_odds(ledger: Ledger, cases: list[str]) -> bool:
    """Whether each side that has passed a compared case has told its odds."""
    tables = [ledger.tables[case] for case in cases if ledger.compared(case)]
    return any(table.odds for table in tables) and all(
        side in table.odds
        for table in tables
        for side, passed in (("head", table.counts.passed), ("base", table.counts.base_passed))
        if passed
    )


def _is_mostly_red(ledger: Ledger, case: str, rate: float, in_call: bool) -> bool:
    """Were the case to pass at `rate` and its base always. Every path is followed until that is settled."""
    runs, red, green = ledger.runs, 0.0, 0.0
    most_pairs = max(0, min(ledger.tables[case].base_ends - runs, 1000))
    # Past 1,000 the terms below overflow, and the answer is at its limit anyway.
    runs = min(runs, 1000)
    for screened in range(runs + 1):
        chance = comb(runs, screened) * (1 - rate) ** screened * rate ** (runs - screened)
        doubt = doubts.ratio(rate, 1) if in_call and screened < runs else 1
        bars = ledger.bars(case, suspicion.weight(screened, runs, doubt < 1))._replace(runs=runs)
        paths, extra = {0: chance}, 0
        while paths := {lost: p for lost, p in paths.items() if p > 1e-4}:
            following: dict[int, float] = defaultdict(float)
            pairs = int(min(extra, most_pairs))
            for lost, p in paths.items():
                failed = screened + lost
                paired = lost if pairs == extra else 0
                passed = runs + extra - failed
                reading = read(Counts(passed, failed, runs + pairs, 0, paired, 0, pairs, doubt), bars)
                if reading in (Reading.BELOW_FLOOR, Reading.WORSE):
                    red += p
                elif reading is Reading.CLEAR:
                    green += p
                else:
                    following[lost] += p * rate
                    following[lost + 1] += p * (1 - rate)
            if max(red, green) >= 0.5:
                return red >= 0.5
            paths, extra = following, extra + 1
    return False
