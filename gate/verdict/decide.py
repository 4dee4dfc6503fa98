"""Gives each case its status."""

from collections.abc import Mapping
from typing import NamedTuple

from gate.verdict.case import Reading
from gate.verdict.ledger import Ledger
from gate.verdict.results import Status
from gate.verdict.schedule import wanted
from gate.verdict.suite import likeliest


class Decision(NamedTuple):
    status: Status
    why: str | None = None


def decide(ledger: Ledger, untested: Mapping[str, str] | None = None) -> dict[str, Decision]:
    """`untested` gives, for a case whose passes show nothing, the reason."""
    ledger.update()
    red, pooled = ledger.red(), ledger.pooled()
    slipped = likeliest(ledger.poolable(), pooled.rows) if pooled.worse else set()
    decisions = {}
    for case, table in ledger.tables.items():
        suspect = case in ledger.suspects
        unsettled = (
            suspect and not pooled.worse and (wanted(ledger, case, red) or (pooled.wanted and not red))
        )
        if suspect and ledger.shown(case):
            decisions[case] = _red(ledger, case)
        elif case in slipped:
            why = f"the suite fell as a whole: the head lost {pooled.lost} pairs and won {pooled.won}"
            decisions[case] = Decision("regressed", why)
        elif untested and case in untested and not ledger.rules[case].waived:
            decisions[case] = Decision("undecided", untested[case])
        elif table.unscored:
            decisions[case] = Decision("undecided", "a trial could not be scored")
        elif unsettled or case in ledger.unscreened:
            decisions[case] = Decision("undecided", "the run ended before this case was settled")
        else:
            decisions[case] = Decision(_green(ledger, case))
    return decisions


def _green(ledger: Ledger, case: str) -> Status:
    counts, rule = ledger.tables[case].counts, ledger.rules[case]
    if counts.failed:
        is_known = counts.both_fail and ledger.bars(case).lenient
        return "waived" if rule.waived else "known" if is_known else "flaky"
    if counts.base_failed > 3 * counts.base_passed:
        return "fixed"
    return "new" if rule.new else "passing"


def _red(ledger: Ledger, case: str) -> Decision:
    table, floor = ledger.tables[case], ledger.bars(case).floor
    counts = table.counts
    base_rate = counts.base_passed / max(1, len(table.base))
    fell = ledger.compared(case) and base_rate >= floor and base_rate * table.length > counts.passed
    if ledger.rules[case].waived:
        return Decision("regressed", "a critical check newly fails, which a waiver does not cover")
    if table.critical:
        why = "a critical check failed"
    elif ledger.read(case) is Reading.WORSE:
        return Decision("regressed", f"on fresh pairs, the head lost {counts.lost} and won {counts.won}")
    else:
        below = f"it {'fell' if fell else 'is'} below its floor of {floor:.0%}"
        why = "every trial must pass" if floor == 1 else below
    return Decision("regressed" if fell else "failing", why)
