"""Which cases a report explains together."""

from collections import defaultdict
from collections.abc import Hashable

from gate.verdict.results import CaseResult


def by_cause(cases: list[CaseResult]) -> list[list[CaseResult]]:
    """Cases in which the model saw the same change, or else that fail in the same way. Largest first."""
    groups: dict[Hashable, list[CaseResult]] = defaultdict(list)
    for case in cases:
        example = case.example
        changes = tuple((change.what, *change.diff) for change in example.changes or []) if example else ()
        groups[changes or (example and (example.root or example.category))].append(case)
    return sorted(groups.values(), key=len, reverse=True)
