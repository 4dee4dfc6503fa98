"""What the reports say about why a case broke. Only what an experiment has shown is called a cause."""

from collections import defaultdict
from collections.abc import Hashable

from gate.text import number
from gate.verdict.results import CaseResult, Cause, Search

TOGETHER = "These edits break the case only together, so taking one of them back is enough."
_MOST_PLACES = 8


def place(cause: Cause) -> str:
    return f"{cause.file}:{number(cause.line, 'd')}" + f"-{number(cause.last_line, 'd')}" * (
        cause.last_line > cause.line
    )


def evidence(cause: Cause) -> str:
    """Holds no text from the result."""
    is_a_line = cause.line == cause.last_line and any(line.startswith("+") for line in cause.diff)
    without, with_it = ("/".join(map(number, counts)) for counts in (cause.without, cause.with_it))
    return f"Runs that passed: without this {'line' if is_a_line else 'edit'} {without}, with it {with_it}."


def progress(search: Search) -> list[str]:
    """How far a search came that showed no cause."""
    lists = {"Ruled out as the only cause": search.ruled_out, "Still open": search.suspects}
    return [
        f"No cause was shown: {search.stopped}.",
        *(f"{title}: {_some(places)}" for title, places in lists.items() if places),
    ]


def _some(places: list[str]) -> str:
    more = len(places) - _MOST_PLACES
    return ", ".join(places[:_MOST_PLACES]) + f" and {more:,} more" * (more > 0)


def lines(search: Search) -> list[str]:
    found = []
    for cause in search.causes:
        found += [f"Cause: {place(cause)}. {evidence(cause)}", *(f"  {line}" for line in cause.diff)]
    return [*found, *[TOGETHER] * search.together] if found else progress(search)


def grouped(cases: list[CaseResult]) -> list[list[CaseResult]]:
    """By culprit. A case that has none goes with those that look like it. The largest group is first."""
    culprits = {_symptom(case): tuple(case.culprits) for case in reversed(cases) if case.culprits}
    groups: dict[Hashable, list[CaseResult]] = defaultdict(list)
    for case in sorted(cases, key=lambda case: (not case.culprits, not case.search)):
        groups[tuple(case.culprits) or culprits.get(_symptom(case)) or _symptom(case)].append(case)
    return sorted(groups.values(), key=len, reverse=True)


def _symptom(case: CaseResult) -> Hashable:
    """What the model saw change, or else how the case fails."""
    if (example := case.example) is None:
        return None
    changes = tuple((change.what, *change.diff) for change in example.changes or [])
    return changes or example.root or example.category
