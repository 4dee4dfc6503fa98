"""Puts the spans of one trace together."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from gate.importers.traces import conventions
from gate.importers.traces.chat import read_messages
from gate.importers.traces.feedback import read_feedback
from gate.importers.traces.fields import Raw, first, parsed, spelt, text
from gate.importers.traces.spans import Span
from gate.importers.traces.steps import C, Seen, merge, once, same_model_call, same_tool_call
from gate.records.messages import Message
from gate.records.traces import Exchange, Failure, Feedback, ModelCall, Step, Trace

_BLIND = (
    "the spans record neither tool calls nor every reply. Let the instrumentation capture message content"
)
_ASKED = ("input", "task", "query", "question", "prompt")
_ANSWERED = ("output", "answer", "result", "response")


class _Tree:
    def __init__(self, parts: list[Span]) -> None:
        self._by_id = {span.id: span for span in parts if span.name is not None}
        for log in sorted((part for part in parts if part.name is None), key=lambda log: log.events[0].at):
            # An exporter that retries sends a record twice.
            if (owner := self._by_id.get(log.id)) and log.events[0] not in owner.events:
                owner.events += log.events
        self.spans = sorted(self._by_id.values(), key=lambda span: (span.start, -span.end, self._depth(span)))
        for span in self.spans:
            conventions.gather(span)
        self.kinds = {span.id: conventions.kind(span) for span in self.spans}

    def of(self, kind: str) -> list[Span]:
        return [span for span in self.spans if self.kinds[span.id] == kind]

    def above(self, span: Span) -> Iterator[Span]:
        seen = {span.id}
        while span.parent in self._by_id and span.parent not in seen:
            seen.add(span.parent)
            yield (span := self._by_id[span.parent])

    def within(self, span: Span, *kinds: str) -> Span | None:
        return next((outer for outer in self.above(span) if self.kinds[outer.id] in kinds), None)

    def seen(self, span: Span, call: C) -> Seen[C]:
        start, seconds = span.start - self.spans[0].start, span.end - span.start
        timed = call.model_copy(update={"start": round(start, 6), "seconds": round(seconds, 6)})
        return Seen(span, timed, self.within(span, "model", "tool"))

    def find(self, *keys: str) -> str | None:
        return text(next(filter(None, (first(span.attributes, *keys) for span in self.spans)), None))

    def _depth(self, span: Span) -> int:
        return sum(1 for _ in self.above(span))


def assemble(parts: list[Span]) -> Trace | None:
    """None if no span is about an agent."""
    tree = _Tree(parts)
    if not any(tree.kinds.values()):
        return None
    models = once([tree.seen(s, conventions.model_call(s)) for s in tree.of("model")], same_model_call)
    tools = once([tree.seen(s, conventions.tool_call(s)) for s in tree.of("tool")], same_tool_call)
    steps = merge(models, tools)
    # A model that a tool calls does not speak to the user.
    own = [each for each in models if not tree.within(each.span, "tool")]
    agents = [span for span in tree.of("agent") if not tree.within(span, "tool", "model")]
    around = [s for s in agents if all(s in tree.above(each.span) for each in (*own[:1], *own[-1:]))]
    if not own:
        around = [span for span in around if not tree.within(span, "agent")]
    error = _failure(tree, own)
    begun = tree.spans[0].start
    return Trace(
        id=parts[0].trace,
        at=datetime.fromtimestamp(begun, UTC) if 0 < begun < 1e11 else None,
        user=tree.find("user.id", "enduser.id", "traceloop.association.properties.user_id"),
        conversation=tree.find("gen_ai.conversation.id", "session.id", "gcp.vertex.agent.session_id"),
        case=tree.find("test.case.name", "case", "task_id"),
        feedback=_feedback(tree.spans),
        **_dialogue(around, [each.call for each in own], steps) | ({"answer": None} if error else {}),
        steps=steps,
        error=error,
        seconds=round(max(span.end for span in tree.spans) - begun, 6),
        blind=None if tools or (models and all(m.call.reply or m.call.error for m in models)) else _BLIND,
    )


def _dialogue(around: list[Span], calls: list[ModelCall], steps: list[Step]) -> Raw:
    """The agent's own spans know best, because a prompt may wrap the user's words."""
    asked = next(filter(None, map(_asked, around)), None)
    said = next(filter(None, map(_said, around)), None)
    prompts = [call.prompt.messages if call.prompt else [] for call in calls]
    places = {step.start: at for at, step in enumerate(steps) if isinstance(step, ModelCall)}
    turns: list[Raw] = []
    for call, prompt in zip(calls, prompts, strict=True):
        ending = [(message.role, message.content) for message in prompt[-2:]]
        if not turns:
            turns.append({"input": asked or _input(prompt), "first_step": 0})
        elif not asked and ending[:1] == [("assistant", turns[-1]["answer"])] and ending[-1][0] == "user":
            turns.append({"input": ending[-1][1], "first_step": places[call.start]})
        turns[-1]["answer"] = call.reply.content if call.reply and not call.reply.calls else None
    last = turns[-1] if turns else {"input": asked, "answer": None}
    last["answer"] = said or last["answer"]
    exchanges = [Exchange(**turn) for turn in turns] if len(turns) > 1 else []
    return {"input": last["input"], "answer": last["answer"], "turns": exchanges}


def _asked(span: Span) -> Any:
    value = parsed(first(span.attributes, *conventions.INPUTS))
    return _input(conventions.sent(span) or _messages(value)) or _plain(value, _ASKED)


def _said(span: Span) -> str | None:
    value = parsed(first(span.attributes, *conventions.OUTPUTS))
    messages = _messages(value) or conventions.received(span)
    spoken = [m.content for m in messages[-1:] if m.role == "assistant" and not m.calls]
    return _plain(value, _ANSWERED) or next(iter(spoken), None)


def _messages(value: Any) -> list[Message]:
    return read_messages(spelt(value).get("messages", value))


def _plain(value: Any, keys: tuple[str, ...]) -> str | None:
    value = first(value, *keys) if isinstance(value, dict) else value
    return value if isinstance(value, str) else None


def _input(messages: list[Message]) -> Any:
    """The user's words, or the messages up to them where earlier turns came before this trace."""
    talk = [message for message in messages if message.role in ("user", "assistant") and message.content]
    while talk and talk[-1].role != "user":
        talk.pop()
    if any(message.role == "assistant" for message in talk):
        return [{"role": message.role, "content": message.content} for message in talk]
    return "\n".join(message.content for message in talk) or None


def _failure(tree: _Tree, own: list[Seen[ModelCall]]) -> Failure | None:
    """An error inside the run may have been handled. One at its top, or in its last call, was not."""
    tops = [span for span in tree.of("agent") if not tree.within(span, "agent", "model", "tool")]
    errors = [span.error for span in (*tops[-1:], *(s for s in tree.spans[:1] if not s.parent))]
    message = next(filter(None, [*errors, *(each.call.error for each in own[-1:])]), None)
    return Failure(category="crash", message=message) if message else None


def _feedback(spans: list[Span]) -> Feedback | None:
    keys = {"feedback": "score.label", "score": "score.value", "comment": "explanation"}
    results = [e.attributes for span in spans for e in span.events if e.name == "gen_ai.evaluation.result"]
    found = [
        read_feedback({k: each.get(f"gen_ai.evaluation.{v}") for k, v in keys.items()}) for each in results
    ]
    return min(filter(None, found), key=lambda feedback: feedback.good is not False, default=None)
