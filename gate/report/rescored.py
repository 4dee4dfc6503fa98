"""A stored run that was scored again, as a page for the terminal."""

from dataclasses import dataclass, field

from tabulate import tabulate

from gate.checks.findings import Outcome
from gate.report.words import standing
from gate.text import count, plain
from gate.verdict.results import RED, Result
from gate.verdict.trials import Trial

_MOST_EXPLAINED = 20


@dataclass
class Row:
    """One case's trials of the head, as they were scored and as they are now."""

    before: list[Outcome] = field(default_factory=list)
    now: list[Outcome] = field(default_factory=list)
    problem: str | None = None

    def add(self, old: Trial, new: Trial) -> None:
        if problem := new.problem:
            first_failure = new.outcome == "fail" and "fail" not in self.now
            if first_failure or not self.problem:
                self.problem = f"trial {new.trial}, {problem.category}: {problem.reason}"
        self.before.append(old.outcome)
        self.now.append(new.outcome)

    @property
    def changed(self) -> int:
        return sum(old != new for old, new in zip(self.before, self.now, strict=True))


def rescored(result: Result, rows: dict[str, Row]) -> str:
    table = [
        (plain(case.id), case.status, _tally(rows[case.id].now), _tally(rows[case.id].before))
        for case in result.cases
    ]
    blocks = [tabulate(table, ("case", "status", "passed", "before"), disable_numparse=True)]
    troubled = [case for case in result.cases if case.why or rows[case.id].problem]
    troubled.sort(key=lambda case: (case.status not in RED, not rows[case.id].changed))
    for case in troubled[:_MOST_EXPLAINED]:
        heading = standing(case) + (f": {case.why}" if case.why else "")
        blocks.append(plain("\n  ".join(filter(None, [heading, rows[case.id].problem]))))
    trials, changed = sum(len(row.now) for row in rows.values()), sum(row.changed for row in rows.values())
    advice = " `gate run` can run the trials that are missing." if result.verdict == "undecided" else ""
    summary = (
        f"Scored {count(trials, 'trial')} again; {changed:,} changed. Verdict: {result.verdict}.{advice}"
    )
    return "\n\n".join([*blocks, summary])


def _tally(outcomes: list[Outcome]) -> str:
    unscored = outcomes.count("unscored")
    return f"{outcomes.count('pass')}/{len(outcomes)}" + f" ({unscored} unscored)" * bool(unscored)
