"""The spans of one trace, and which is inside which."""

from collections.abc import Iterator
from itertools import islice

from gate.trace.fields import first, text
from gate.trace.spans import content, conventions
from gate.trace.spans.envelopes import Span

MAX_DEPTH = 200


class Tree:
    def __init__(self, parts: list[Span]) -> None:
        self._by_id = {span.id: span for span in parts if span.name is not None}
        # An exporter that retries sends a record twice.
        logs = {(part.id, repr(part.events)): part for part in parts if part.name is None}
        for log in sorted(logs.values(), key=lambda log: log.events[0].at):
            if owner := self._by_id.get(log.id):
                owner.events += log.events
        self.spans = sorted(self._by_id.values(), key=lambda span: (span.start, -span.end, self._depth(span)))
        for span in self.spans:
            content.gather(span)
        self._kinds = {span.id: conventions.kind(span) for span in self.spans}

    def of(self, *kinds: str) -> list[Span]:
        return [span for span in self.spans if self._kinds[span.id] in kinds]

    def above(self, span: Span) -> Iterator[Span]:
        seen = {span.id}
        while span.parent in self._by_id and span.parent not in seen:
            seen.add(span.parent)
            yield (span := self._by_id[span.parent])

    def within(self, span: Span, *kinds: str) -> Span | None:
        return next((outer for outer in self.above(span) if self._kinds[outer.id] in kinds), None)

    def find(self, *keys: str) -> str | None:
        found = (first(span.attributes, *keys) for span in self.spans)
        return text(next((value for value in found if value not in (None, "")), None))

    def _depth(self, span: Span) -> int:
        depth = sum(1 for _ in islice(self.above(span), MAX_DEPTH + 1))
        if depth > MAX_DEPTH:
            raise ValueError(f"its spans are nested more than {MAX_DEPTH} deep. Check their parent ids.")
        return depth
