"""Tells formats apart by their content."""

from collections.abc import Sequence
from typing import Any

from gate.text import clip, snake
from gate.trace.fields import Raw, spelt
from gate.trace.logs import MESSAGES, read_log, read_summary
from gate.trace.native import read_native, read_trial
from gate.trace.spans.envelopes import Span, read_spans
from gate.trace.traces import Trace

_FIELDS = frozenset(Trace.model_fields)


class UnknownFormat(ValueError):
    pass


def read_value(value: Any, id: str) -> Sequence[Trace | Span]:
    """`id` is for a trace that has none. Raises ValueError for what cannot be read."""
    raw = {"messages": value} if isinstance(value, list) else spelt(value)
    if isinstance(value, dict) and len(raw) < len(value):
        _refuse_two_spellings(value, raw)
    if raw.get("feedback_for") is not None:
        return []
    if "outcome" in raw and isinstance(raw.get("trace"), dict):
        return read_trial(raw)
    if isinstance(raw.get("format"), int) and "model" not in raw:
        return [read_native(raw, id)]
    if spans := read_spans(raw):
        return spans
    if not raw.keys().isdisjoint((*MESSAGES, "request")):
        return [read_log(raw, id)]
    if "input_summary" in raw or "output_text" in raw:
        return [read_summary(raw, id)]
    if "steps" in raw or "answer" in raw or (raw and raw.keys() <= _FIELDS):
        return [read_native(raw, id)]
    if spans is not None:
        return []
    found = f"an object with the keys {clip(', '.join(raw), 100)}" if raw else "not an object with keys"
    raise UnknownFormat(f"this is {found}. Expected a trace, OpenTelemetry spans or chat messages.")


def _refuse_two_spellings(value: Raw, raw: Raw) -> None:
    for key, item in value.items():
        if item != raw[snake(key)]:
            raise ValueError(f"the key {snake(key)!r} is given twice, in two spellings. Remove one.")
