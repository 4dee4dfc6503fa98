"""A person's verdict overrules the checks, for the exact trace that they saw."""

from collections.abc import Iterable

from gate.checks.findings import Score
from gate.dataset.cases import Case
from gate.dataset.labels import Label
from gate.trace.traces import Trace

# The same steps can cost more on another day, and the reviewer did not rule on that.
_NOT_REVIEWED = ("tokens", "seconds")


class Labels:
    def __init__(self, labels: Iterable[Label] = ()) -> None:
        # A later line replaces an earlier one.
        self._by_trace = {(label.trace, label.case): label for label in labels}
        self._passed = {label.case for label in self._by_trace.values() if label.verdict == "pass"}

    def may_pass(self, case: str) -> bool:
        """Whether a person has passed some run that may be of this case."""
        return not self._passed.isdisjoint((case, None))

    def find(self, case: str | None, trace: Trace) -> Label | None:
        if not self._by_trace or (trace.error and trace.error.blameless):
            return None
        digest = trace.digest
        return self._by_trace.get((digest, case)) or self._by_trace.get((digest, None))

    def standing(self) -> list[Label]:
        return list(self._by_trace.values())


def overrule(label: Label, case: Case, scores: list[Score]) -> list[Score]:
    # The judge is not asked about a labelled trace, so its critical checks fail unless the person met them.
    met = {each.rubric for each in label.rubrics if each.verdict == "pass"}
    critical = any(check.critical and check.key not in met for check in case.judged)
    critical |= any(score.critical and score.outcome == "fail" for score in scores)
    failed = label.verdict == "fail"
    person = Score(
        scorer="human",
        outcome=label.verdict,
        category="human_review" if failed else None,
        reason=f"{label.author}: {label.reason}",
        signature="a person marked it wrong" if failed else None,
        critical=failed and critical,
    )
    return [
        person,
        *(score if _stands(score) else score.model_copy(update={"advice": True}) for score in scores),
    ]


def _stands(score: Score) -> bool:
    return score.category == "over_budget" and any(unit in (score.signature or "") for unit in _NOT_REVIEWED)
