"""The trials so far, and how the error budget is shared among the tests on them."""

from collections.abc import Collection
from dataclasses import dataclass
from math import ceil, log

from gate.checks.findings import Outcome
from gate.verdict import suspicion
from gate.verdict.case import Bars, Reading, Table, read
from gate.verdict.suite import Pooled, pool
from gate.verdict.trials import Request

FLOOR_WITH_BASE = 0.5
FLOOR_ALONE = 0.9
# The shares of the error budget when there is a base. Without one, the floors get it all.
FLOORS_SHARE, CASES_SHARE, SUITE_SHARE = 0.15, 0.6, 0.25
# How many more trials the base gets in which to show a waived case's critical failure too.
CRITICAL_LOOKS = 12


@dataclass(frozen=True)
class Rule:
    # The floor where the case is compared with the base, and where it is not.
    floor: float = FLOOR_WITH_BASE
    floor_alone: float = FLOOR_ALONE
    # The base's dataset does not have the case.
    new: bool = False
    waived: bool = False
    # Its floor holds even if the base is no better: the user set it, or this is the default branch.
    strict: bool = False


class Ledger:
    def __init__(
        self, rules: dict[str, Rule], runs: int, error_budget: float, has_base: bool, whole: int | None = None
    ) -> None:
        """For a shard, `whole` is the number of cases in all the shards."""
        error_budget *= max(1, len(rules)) / whole if whole else 1
        self.rules = rules
        self.runs = runs
        self.has_base = has_base
        self.tables = {case: Table(runs) for case in rules}
        # Ordered sets, so that the same outcomes always lead to the same trials, and so to the cache.
        self.unscreened = dict.fromkeys(rules)
        self.suspects: dict[str, None] = {}
        self.suite_bar = -log(error_budget * SUITE_SHARE / (2 if whole else 1))
        self._error_budget = error_budget
        self._fingerprints: dict[tuple[str, int], tuple[Outcome | None, str]] = {}
        # Until it is screened a case counts for the most that it could, which only raises others' bars.
        self._weights = dict.fromkeys(rules, suspicion.weight(runs, runs))
        self._total_weight = sum(self._weights.values())
        self._changed: set[str] = set()
        self._pooled: Pooled | None = None
        self._readings: dict[str, Reading] = {}

    def record(
        self,
        request: Request,
        outcome: Outcome | None,
        critical: Collection[str] = (),
        fingerprint: str | None = None,
        odds: float | None = None,
    ) -> None:
        """No outcome means that the trial cannot be had. Equal fingerprints mean equal model calls."""
        case, side, trial, if_free = request
        table = self.tables[case]
        if outcome in ("pass", "fail"):
            (table.head if side == "head" else table.base)[trial] = outcome == "pass"
            (table.critical if side == "head" else table.base_critical).update(critical)
        elif outcome is None and not if_free:
            table.base_ends = min(table.base_ends, trial - 1)
        elif not if_free:
            table.unscored = True
        if odds and outcome == "pass" and trial <= self.runs:
            table.odds[side] = max(odds, table.odds.get(side, 0))
        if fingerprint and trial <= self.runs and self.has_base:
            if side == "head":
                self._fingerprints[case, trial] = outcome, fingerprint
            else:
                table.identical += self._fingerprints.pop((case, trial), None) == (outcome, fingerprint)
        self._changed.add(case)
        # A suspect's extra trials lie past the rows that are pooled, and need no new pass over the suite.
        if self._pooled and (trial <= self._pooled.rows or self._pooled.wanted or self.unscreened):
            self._pooled = None

    def lose_base(self) -> None:
        self.has_base = False
        self._pooled = None
        for table in self.tables.values():
            table.base.clear()
            table.odds.pop("base", None)
        self._changed.update(self.tables)

    def update(self) -> None:
        """Takes in what was recorded. Everything below reads the state as of the last update."""
        for case in sorted(self._changed):
            table = self.tables[case]
            table.recount()
            self._readings.pop(case, None)
            is_suspect = table.counts.failed or (table.is_doubtful and self.compared(case))
            if table.critical or (is_suspect and not self.rules[case].waived):
                self.suspects[case] = None
            if table.length >= self.runs:
                self.unscreened.pop(case, None)
                self._weigh(case)
        self._changed.clear()

    def _weigh(self, case: str) -> None:
        table = self.tables[case]
        failed = sum(not table.head[trial + 1] for trial in range(self.runs))
        weight = suspicion.weight(failed, self.runs, table.counts.doubt < 1 or self._awaits_odds(case))
        if weight != self._weights[case]:
            self._total_weight += weight - self._weights[case]
            self._weights[case] = weight
            self._readings.clear()

    def _awaits_odds(self, case: str) -> bool:
        """Until the base is screened too, a doubtful case's claim on the budget is not settled."""
        table = self.tables[case]
        return table.is_doubtful and self.compared(case) and bool(table.unpaired(1, self.runs))

    def compared(self, case: str) -> bool:
        return self.has_base and not self.rules[case].new and self.tables[case].base_ends > 0

    def bars(self, case: str, weight: float | None = None) -> Bars:
        """`weight` asks what the bars would be had the case screened otherwise."""
        rule, compared = self.rules[case], self.compared(case)
        floor_bar = log(len(self.rules) / self._error_budget / (FLOORS_SHARE if self.has_base else 1))
        bars = Bars(self.runs, rule.floor if compared else rule.floor_alone, floor_bar, None)
        bars = bars._replace(lenient=compared and not rule.strict)
        own = self._weights[case] if weight is None else weight
        if not (compared and own) or (weight is None and self._awaits_odds(case)):
            return bars
        total = self._total_weight - self._weights[case] + own
        # Rounding up is safe, and lets cases share their readings.
        return bars._replace(fall_bar=ceil(20 * log(total / own / self._error_budget / CASES_SHARE)) / 20)

    def read(self, case: str) -> Reading:
        if case not in self._readings:
            table, bars = self.tables[case], self.bars(case)
            # Where the model saw no change in any screening trial, there is no fall to look for.
            unchanged = table.identical >= self.runs
            self._readings[case] = read(table.counts, bars._replace(fall_bar=None) if unchanged else bars)
        return self._readings[case]

    def shown(self, case: str) -> bool:
        """Whether the case is red on trials that have all run."""
        table, reading = self.tables[case], self.read(case)
        if self.rules[case].waived:
            return self.newly_critical(case) and not table.unpaired(1, self.runs + CRITICAL_LOOKS)
        if reading is Reading.WORSE and not table.unpaired(self.runs + 1, table.length):
            return True
        return bool(table.critical) or reading is Reading.BELOW_FLOOR

    def newly_critical(self, case: str) -> bool:
        """Whether the head fails a critical check in a way that the base has not, so far."""
        table = self.tables[case]
        return self.compared(case) and bool(table.critical - table.base_critical)

    def poolable(self) -> dict[str, Table]:
        return {c: table for c, table in self.tables.items() if self.compared(c) and not self.rules[c].waived}

    def pooled(self) -> Pooled:
        if self._pooled is None:
            self._pooled = pool(self.poolable(), self.runs, self.suite_bar)
        return self._pooled

    def red(self) -> bool:
        return self.pooled().worse or any(self.shown(case) for case in self.suspects)
