"""Groups failures by their likely cause, in one pass and in bounded memory."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from gate.checks.findings import Score
from gate.production.words import Vocabulary
from gate.store.records import Record
from gate.text import clip
from gate.trace.traces import Trace

T = TypeVar("T")

# What a page can hold. Past it, the smallest groups are told only by their kind.
MOST_CLUSTERS = 12
_MOST_SAMPLES = 3
_MOST_GROUPS = 2000
_MOST_VARIANTS = 200
_VALUE = re.compile(r"\w*\d[\w.-]*")
# The words of a complaint's subject are rare among the runs that went well.
_RARE = 0.1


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


@dataclass(eq=False)
class Group(Generic[T]):
    title: str
    category: str
    variants: Counter[str] = field(default_factory=Counter)
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    # The shortest inputs, which make the best examples and the best cases.
    samples: list[tuple[Sample, T]] = field(default_factory=list)
    # Its variants are what a tool said, which cannot stand as a title.
    quoting: bool = False

    @property
    def count(self) -> int:
        return self.vocabulary.inputs

    def keep(self, samples: list[tuple[Sample, T]]) -> None:
        distinct = {entry[0].input: entry for entry in reversed([*self.samples, *samples])}
        shortest = sorted(distinct, key=lambda text: (len(text), text))[:_MOST_SAMPLES]
        self.samples = [distinct[text] for text in shortest]

    def absorb(self, other: "Group[T]") -> None:
        self.variants.update(other.variants)
        self.quoting |= other.quoting
        self.vocabulary.absorb(other.vocabulary)
        self.keep(other.samples)


class Clusters(Generic[T]):
    """`T` is whatever the caller wants back with each sample."""

    def __init__(self) -> None:
        self.passing = Vocabulary()
        self._groups: dict[str, Group[T]] = {}

    def add(self, problem: Score, sample: Sample, item: T, trace: Trace | None = None) -> None:
        category = problem.category or problem.scorer
        has_room = problem.root in self._groups or len(self._groups) < _MOST_GROUPS
        title = problem.root if has_room else _other(category)
        group = self._groups.get(title) or self._groups.setdefault(title, Group(title, category))
        said = _tool_error(trace) if trace and category == "tool_error" else None
        group.quoting |= bool(said)
        signature = said or problem.signature or title
        if signature in group.variants or len(group.variants) < _MOST_VARIANTS:
            group.variants[signature] += 1
        group.vocabulary.add(trace.opening if trace else sample.input)
        if len(group.samples) < _MOST_SAMPLES or len(sample.input) < len(group.samples[-1][0].input):
            group.keep([(sample, item)])

    def finish(self) -> list[tuple[Cluster, list[T]]]:
        """Largest first."""
        groups = _fold_small(self._join_by_word(list(self._groups.values())))
        return [(self._cluster(group), [item for _, item in group.samples]) for group in groups]

    def _join_by_word(self, groups: list[Group[T]]) -> list[Group[T]]:
        """A complaint does not say what went wrong, so complaints about the same subject belong together."""
        complaints = [group for group in groups if group.category == "negative_feedback"]
        pooled = Vocabulary()
        for group in complaints:
            pooled.absorb(group.vocabulary)
        for word, (_, elsewhere) in pooled.telling(self.passing).items():
            about = [group for group in complaints if group in groups and group.vocabulary.has(word) > 0.5]
            if len(about) > 1 and elsewhere <= _RARE:
                joined = _joined(f'negative feedback about "{word}"', about)
                groups = [*(group for group in groups if group not in about), joined]
        return groups

    def _cluster(self, group: Group[T]) -> Cluster:
        alone = len(group.variants) == 1 and not group.quoting
        return Cluster(
            title=next(iter(group.variants)) if alone else group.title,
            count=group.count,
            variants={} if alone else dict(group.variants.most_common()),
            words=group.vocabulary.telling(self.passing),
            samples=[sample for sample, _ in group.samples],
        )


def _tool_error(trace: Trace) -> str | None:
    """What the first tool that failed said, without its ids and amounts."""
    failed = next((call for call in trace.tool_calls if call.error), None)
    return _VALUE.sub("#", clip(failed.result, 120)) if failed and failed.result else None


def _fold_small(groups: list[Group[T]]) -> list[Group[T]]:
    ranked = _ranked(groups)
    for kept in range(len(ranked), -1, -1) if len(ranked) <= MOST_CLUSTERS else range(MOST_CLUSTERS, -1, -1):
        kinds = dict.fromkeys(group.category for group in ranked[kept:])
        if kept + len(kinds) <= MOST_CLUSTERS or kept <= MOST_CLUSTERS // 2:
            break
    rest = [_joined(_other(kind), [g for g in ranked[kept:] if g.category == kind]) for kind in kinds]
    return _ranked([*ranked[:kept], *rest])


def _ranked(groups: list[Group[T]]) -> list[Group[T]]:
    return sorted(groups, key=lambda group: (-group.count, group.title))


def _joined(title: str, groups: list[Group[T]]) -> Group[T]:
    joined: Group[T] = Group(groups[0].title if len(groups) == 1 else title, groups[0].category)
    for group in groups:
        joined.absorb(group)
    return joined


def _other(category: str) -> str:
    return f"other: {category.replace('_', ' ')}"
