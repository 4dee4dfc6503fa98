"""Failures that seem to have one cause."""

from gate.records.base import Record


class Sample(Record):
    id: str
    input: str
    reason: str


class Cluster(Record):
    title: str
    count: int
    # The signatures under the title, commonest first.
    variants: dict[str, int] = {}
    # Words that set its inputs apart, each with the share that have it: of its own, and of those that passed.
    words: dict[str, tuple[float, float]] = {}
    samples: list[Sample] = []


class Triage(Record):
    traces: int
    passed: int
    clusters: list[Cluster]
