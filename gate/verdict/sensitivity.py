"""How large a fall a run could have missed."""

from collections import defaultdict
from math import comb

from gate.verdict import suspicion
from gate.verdict.case import Counts, Reading, read
from gate.verdict.ledger import Ledger


def blind_above(ledger: Ledger) -> float | None:
    """Had one reliable case fallen to a rate above this, the run would more often than not have missed it."""
    cases = [case for case, table in ledger.tables.items() if table.length and not ledger.rules[case].waived]
    if not cases or ledger.unscreened:
        return None
    typical = max(cases, key=lambda case: (ledger.compared(case), -ledger.tables[case].counts.failed))
    low, high = 0, 100
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if detection(ledger, typical, middle / 100) >= 0.5 else (low, middle)
    return low / 100


def detection(ledger: Ledger, case: str, rate: float) -> float:
    """The chance of red if the case passed at `rate` and its base always: every path, followed to its end."""
    runs, red = ledger.runs, 0.0
    most_pairs = max(0, min(ledger.tables[case].base_ends - runs, 1000))
    # Past 1,000 the terms below overflow, and the answer is at its limit anyway.
    runs = min(runs, 1000)
    for screened in range(1, runs + 1):
        chance = comb(runs, screened) * (1 - rate) ** screened * rate ** (runs - screened)
        bars = ledger.bars(case, suspicion.weight(screened, runs))._replace(runs=runs)
        paths, extra = {0: chance}, 0
        while paths := {lost: p for lost, p in paths.items() if p > 1e-4}:
            following: dict[int, float] = defaultdict(float)
            pairs = int(min(extra, most_pairs))
            for lost, p in paths.items():
                failed = screened + lost
                paired = lost if pairs == extra else 0
                reading = read(Counts(runs + extra - failed, failed, runs + pairs, 0, paired, 0, pairs), bars)
                if reading in (Reading.BELOW_FLOOR, Reading.WORSE):
                    red += p
                elif reading is not Reading.CLEAR:
                    following[lost] += p * rate
                    following[lost + 1] += p * (1 - rate)
            paths, extra = following, extra + 1
    return red
