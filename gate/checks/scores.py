"""How one check ended."""

from gate.checks.findings import Aspect, Outcome
from gate.store.records import Record


class Score(Record):
    scorer: str
    outcome: Outcome
    aspect: Aspect = "outcome"
    # The kind of failure, from a short fixed list, and what a person needs in order to act on it.
    category: str | None = None
    reason: str | None = None
    # The cause without this case's values, so that failures of different cases can be grouped.
    signature: str | None = None
    cause: str | None = None
    critical: bool = False
    # From 1, for a check on one turn.
    turn: int | None = None
    # It does not count: its judge is untrusted, or a person has overruled it.
    advice: bool = False
    # A judge's.
    rubric: str | None = None
    reasoning: str | None = None
    raw: str | None = None
    probability: float | None = None

    @property
    def root(self) -> str:
        """Equal for failures that probably have one cause."""
        return self.cause or self.signature or self.category or self.scorer
