"""Puts the spans of one trace together."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

from gate.trace.builder import build_trace, limit_calls
from gate.trace.feedback import span_feedback
from gate.trace.fields import first, text
from gate.trace.spans import content, conventions
from gate.trace.spans.dialogue import turns_of
from gate.trace.spans.envelopes import Span
from gate.trace.spans.layers import C, Recorded, once, recover_calls, same_model_call, same_tool_call
from gate.trace.traces import Failure, ModelCall, Trace

MAX_DEPTH = 200
_BLIND = (
    "the spans record neither tool calls nor every reply. Let the instrumentation capture message content"
)
_DROPPED = (
    "the exporter dropped some of a model call's attributes or events. Raise "
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT"
)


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


def assemble(parts: list[Span]) -> Trace | None:
    """None if no span is about an agent."""
    tree = Tree(parts)
    if not tree.of("agent", "model", "tool"):
        return None
    limit_calls(len(tree.of("model", "tool")))
    models = once([_seen(tree, s, conventions.model_call(s)) for s in tree.of("model")], same_model_call)
    tools = once([_seen(tree, s, conventions.tool_call(s)) for s in tree.of("tool")], same_tool_call)
    # A model that a tool, a guardrail or an evaluator calls does not speak to the user.
    own = [each for each in models if not tree.within(each.span, "tool", "aside")]
    recover_calls(own)
    limit_calls(sum(len(each.call.reply.calls) for each in models if each.call.reply))
    begun = tree.spans[0].start
    return build_trace(
        turns_of(_around(tree, own), own, models, tools),
        id=parts[0].trace,
        at=datetime.fromtimestamp(begun, UTC) if 0 < begun < 1e11 else None,
        user=tree.find("user.id", "enduser.id", "traceloop.association.properties.user_id"),
        conversation=tree.find("gen_ai.conversation.id", "session.id", "gcp.vertex.agent.session_id"),
        case=tree.find("test.case.name", "case", "task_id"),
        feedback=span_feedback(tree.spans),
        error=_failure(tree, own),
        seconds=round(max(span.end for span in tree.spans) - begun, 6),
        blind=None if tools else _blind(models),
    )


def _seen(tree: Tree, span: Span, call: C) -> Recorded[C]:
    start, seconds = round(span.start - tree.spans[0].start, 6), round(span.end - span.start, 6)
    return Recorded(
        span, call.model_copy(update={"start": start, "seconds": seconds}), tree.within(span, "model", "tool")
    )


def _around(tree: Tree, own: list[Recorded[ModelCall]]) -> list[Span]:
    """The agent's spans that hold the whole run, outermost first."""
    agents = [span for span in tree.of("agent") if not tree.within(span, "tool", "model", "aside")]
    if not own:
        return [span for span in agents if not tree.within(span, "agent")]
    first, last = ({span.id for span in tree.above(each.span)} for each in (own[0], own[-1]))
    return [span for span in agents if span.id in first and span.id in last]


def _blind(models: list[Recorded[ModelCall]]) -> str | None:
    """Without spans of tools, the calls are known only if every reply is whole."""
    if any(each.span.dropped for each in models):
        return _DROPPED
    whole = ((m.call.reply or m.call.error) for m in models)
    return None if models and all(whole) else _BLIND


def _failure(tree: Tree, own: list[Recorded[ModelCall]]) -> Failure | None:
    """An error inside the run may have been handled. One at its top, or in its last call, was not."""
    tops = [span for span in tree.of("agent") if not tree.within(span, "agent", "model", "tool", "aside")]
    errors = [span.error for span in (*tops[-1:], *(s for s in tree.spans[:1] if not s.parent))]
    message = next(filter(None, [*errors, *(each.call.error for each in own[-1:])]), None)
    return Failure(category="crash", message=message) if message else None
