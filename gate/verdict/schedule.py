"""Screen, then confirm: chooses the next trials. docs/verdict.md gives the rule and its guarantee."""

from gate.verdict import suspicion
from gate.verdict.case import MOST_EXTRA, Reading, Table
from gate.verdict.evidence import below_floor
from gate.verdict.ledger import CRITICAL_LOOKS, Ledger
from gate.verdict.trials import Request

_TOGETHER = 4


class Schedule:
    def __init__(self, ledger: Ledger, hurry: bool = False) -> None:
        """With `hurry`, time may run out, so the trials most likely to find a regression come first."""
        self._ledger = ledger
        self._hurry = hurry
        self._rows_asked = 0
        self._base_asked = False

    def next(self) -> list[Request]:
        """The next trials, most useful first. Empty once no trial could change the verdict."""
        self._ledger.update()
        early = self._confirm() if self._hurry else []
        return early or self._screen() or self._screen_base() or self._confirm() or self._widen()

    def _screen(self) -> list[Request]:
        ledger = self._ledger
        requests: list[Request] = []
        while not requests and self._rows_asked < ledger.runs:
            first = self._rows_asked + 1
            self._rows_asked = first if self._hurry else ledger.runs
            # A case's trials stay together, so that the server can reuse the prompt that they share.
            requests = [
                Request(case, "head", trial)
                for case in ledger.unscreened
                for trial in range(first, self._rows_asked + 1)
                if not ledger.tables[case].unscored
            ]
        return requests

    def _screen_base(self) -> list[Request]:
        ledger = self._ledger
        if self._base_asked or not ledger.has_base:
            return []
        self._base_asked = True
        tables = ledger.tables.items()
        return [
            Request(c, "base", trial, True) for c, table in tables for trial in table.unpaired(1, ledger.runs)
        ]

    def _confirm(self) -> list[Request]:
        ledger = self._ledger
        if ledger.pooled().worse:
            return []
        red = ledger.red()
        if ledger.pooled().urgent and self._base_asked and (requests := self._widen()):
            return requests
        wants = {case: requests for case in ledger.suspects if (requests := wanted(ledger, case, red))}
        chances = {case: odds(ledger, case) for case in wants}
        ranked = sorted(wants, key=lambda case: -chances[case])
        promising = [case for case in ranked if chances[case] >= suspicion.PROMISING]
        return [request for case in promising or ranked for request in wants[case]]

    def _widen(self) -> list[Request]:
        ledger = self._ledger
        stuck = any(table.unscored for table in ledger.tables.values())
        return [] if stuck or ledger.red() else list(ledger.pooled().wanted)


def wanted(ledger: Ledger, case: str, red: bool) -> list[Request]:
    """The trials that a suspect needs next. `red` is whether the verdict is settled without it."""
    table, runs = ledger.tables[case], ledger.runs
    if table.unscored:
        return []
    if case in ledger.unscreened:
        return [Request(case, "head", trial) for trial in range(table.length + 1, runs + 1)]
    if ledger.rules[case].waived:
        looks = table.unpaired(1, runs + CRITICAL_LOOKS) if ledger.newly_critical(case) else []
        return [Request(case, "base", trial) for trial in looks[:1]]
    if ledger.compared(case) and (missing := table.unpaired(1, runs)):
        return [Request(case, "base", trial) for trial in missing]
    reading = ledger.read(case)
    if reading is Reading.CLEAR or ledger.shown(case):
        return []
    # Once the gate is red, only cases that are probably broken too are worth the wait.
    if red and odds(ledger, case) < suspicion.LIKELY:
        return []
    if reading is Reading.WORSE:
        unpaired, bars = table.unpaired(runs + 1, table.length), ledger.bars(case)
        # Fewer failures of the head alone may well settle it by the floor.
        hoped = table.counts.failed + len(unpaired) - 1
        if bars.lenient or table.counts.passed or below_floor(0, hoped, bars.floor) < bars.floor_bar:
            return [Request(case, "base", trial) for trial in unpaired]
    if reading is Reading.MAY_BE_WORSE and table.counts.doubt < 1 and not table.counts.base_failed:
        # The odds vouch for the base. A mild fall takes many trials, and those that run together are cheaper.
        return [Request(case, "head", table.length + 1 + at) for at in range(_TOGETHER)]
    if reading is Reading.MAY_BE_WORSE and _base_is_next(table):
        # Shared luck makes an unchanged base likeliest to fail where the head did.
        trials = sorted(table.unpaired(runs + 1, runs + MOST_EXTRA), key=lambda t: table.head.get(t, True))
        if trials:
            return [Request(case, "base", trials[0])]
    return [Request(case, "head", table.length + 1)]


def _base_is_next(table: Table) -> bool:
    counts = table.counts
    if counts.fall_odds <= suspicion.IMPLAUSIBLE_FALL:
        # Only a collapse is left to rule out, and that is a question about the base.
        return len(table.base) <= table.length
    # The base need not be asked about a case that hardly ever passes, until the head has failed enough.
    return counts.failed < 5 * counts.passed and suspicion.base_tells_more(*counts[:4])


def odds(ledger: Ledger, case: str) -> float:
    """The log of how much likelier a suspect's trials are if it is broken."""
    counts, floor = ledger.tables[case].counts, ledger.bars(case).floor
    below = suspicion.breach(counts.passed, counts.failed, floor) if floor < 1 else 0
    return max(below, counts.fall_odds) if ledger.compared(case) else below
