"""The comparison pooled over the suite, which catches a broad slip that no single case shows."""

from typing import NamedTuple

from gate.verdict import suspicion
from gate.verdict.case import Table
from gate.verdict.evidence import WHOLE_SUITE, worse_than_base
from gate.verdict.trials import Request

# Enough to confirm a slip of ten points, with room to spare.
_MOST_EXTRA_PAIRS = 600


class Pooled(NamedTuple):
    # Only trials that every case has had count, so that the suspects' extra ones cannot tilt it.
    rows: int = 0
    lost: int = 0
    won: int = 0
    worse: bool = False
    wanted: tuple[Request, ...] = ()
    # Only trials of the base stand between this and red.
    urgent: bool = False


def pool(tables: dict[str, Table], runs: int, bar: float) -> Pooled:
    rows = min((table.length for table in tables.values()), default=0)
    pairs = lost = won = 0
    for table in tables.values():
        span = table.pairs(1, rows)
        down, up = table.disagreements(span)
        pairs, lost, won = pairs + len(span), lost + down, won + up
    found = Pooled(rows, lost, won)
    shown = worse_than_base(lost, won, WHOLE_SUITE) >= bar
    if not (shown or suspicion.slip(lost, won, pairs)):
        return found
    if missing := [
        Request(c, "base", trial) for c, table in tables.items() for trial in table.unpaired(1, rows)
    ]:
        return found._replace(wanted=tuple(missing), urgent=shown)
    if shown:
        return found._replace(worse=True)
    if (rows - runs) * len(tables) >= _MOST_EXTRA_PAIRS or all(t.base_ends <= rows for t in tables.values()):
        return found
    return found._replace(
        wanted=tuple(Request(c, "head", rows + 1) for c, t in tables.items() if t.length == rows)
    )


def likeliest(tables: dict[str, Table], rows: int) -> set[str]:
    """The pooled test names no case. These lost most of their pairs, or lost the most."""
    gaps = {}
    for case, table in tables.items():
        lost, won = table.disagreements(table.pairs(1, rows))
        gaps[case] = lost - won
    least = min(max(gaps.values()), rows // 2 + 1)
    return {case for case, gap in gaps.items() if gap >= least}
