"""Reads traces from files in any format that the gate knows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from gate.console import say, secrets
from gate.errors import BadInput
from gate.store.parsing import explain
from gate.store.sources import Source, find_sources
from gate.store.spool import Spool
from gate.store.stream import Entry, entries, mentions
from gate.text import clip, count, quote, snake
from gate.trace.feedback import late_feedback
from gate.trace.fields import Raw, spelt
from gate.trace.logs import MESSAGES, read_log, read_summary
from gate.trace.native import read_native, read_trial
from gate.trace.reader import is_message
from gate.trace.spans.assemble import assemble
from gate.trace.spans.envelopes import Span, read_spans
from gate.trace.spans.vendors import read_vendors, with_langfuses_attributes
from gate.trace.traces import Feedback, Trace

_LATE = re.compile(rb'eedback_?[fF]or"')
_FIELDS = frozenset(Trace.model_fields)


def read_traces(paths: Iterable[Path]) -> Iterator[Trace]:
    """Those made of spans come last, because any later line may add to them."""
    sources = find_sources(paths)
    late = _late_feedback(sources)
    unused = dict.fromkeys(late)
    for trace in _traces(sources):
        if trace.id in late:
            unused.pop(trace.id, None)
            feedback = (trace.feedback or Feedback()).model_copy(update=late[trace.id])
            trace = trace.model_copy(update={"feedback": feedback})
        yield trace
    if unused:
        say(f"Feedback names {count(len(unused), 'trace')} not in these files, such as {quote(min(unused))}.")


def trace_lines(paths: Iterable[Path]) -> Iterator[str]:
    """`gate traces`."""
    trace = None
    for trace in read_traces(paths):
        with _blaming(f"trace {trace.id}"):
            line = secrets().masked(trace).model_dump_json()
        yield '{"format":1,' + line[1:]
    if trace is None:
        raise BadInput("There are no traces in these files.")


def _traces(sources: list[Source]) -> Iterator[Trace]:
    with closing(Spool[tuple[str, Span]]()) as spool:
        for source in sources:
            for entry, item in _items(source):
                if isinstance(item, Trace):
                    yield item
                else:
                    spool.add(item.trace, (f"{source.shown}:{entry.place}", item))
        others = 0
        for group in spool.groups():
            with _blaming(group[0][0]):
                trace = assemble([span for _, span in group])
            if trace:
                yield trace
            else:
                others += 1
    if others:
        say(f"Left out {count(others, 'trace')} with no span of an agent, a model or a tool.")


def _items(source: Source) -> Iterator[tuple[Entry, Trace | Span]]:
    log_lines = 0
    for number, entry in enumerate(_conversations(entries(source))):
        try:
            items = read_value(entry.value, f"{source.name}:{entry.place}")
        except (ValueError, RecursionError) as error:
            if isinstance(error, UnknownFormat) and _is_a_log_line(spelt(entry.value)):
                log_lines += 1
                continue
            if isinstance(error, UnknownFormat) and source.found and not number:
                say(f"Left out {source.shown}, which holds no traces.")
                return
            raise _refusal(f"{source.shown}:{entry.place}", error) from None
        for item in items:
            yield entry, item
    if log_lines:
        say(f"Left out {count(log_lines, 'line')} of an application's own log in {source.shown}.")


def _is_a_log_line(raw: Raw) -> bool:
    """A log service exports them together with the spans."""
    has_level = not raw.keys().isdisjoint(("level", "levelname", "severity", "severity_text", "logger"))
    return has_level and not raw.keys().isdisjoint(("message", "msg", "body", "event"))


def _conversations(found: Iterator[Entry]) -> Iterator[Entry]:
    """The messages of one array, or on lines of their own, are one value, with any other items among them."""
    held: list[Entry] = []
    for entry in chain(found, [Entry(0, None, None)]):
        together = bool(held) and (entry.line == held[0].line if held[0].item else entry.item is None)
        is_item = isinstance(entry.value, dict) and "type" in entry.value and "messages" not in entry.value
        if held and not (together and (is_message(entry.value) or is_item)):
            yield Entry(held[0].line, None, [each.value for each in held])
            held = []
        if held or is_message(entry.value):
            held.append(entry)
        elif entry.line:
            yield entry


def _late_feedback(sources: list[Source]) -> dict[str, dict[str, Any]]:
    late: dict[str, dict[str, Any]] = {}
    for source in sources:
        for entry in entries(source, _LATE) if mentions(source, _LATE) else []:
            with _blaming(f"{source.shown}:{entry.place}"):
                if found := late_feedback(entry.value):
                    late.setdefault(found[0], {}).update(found[1].model_dump(exclude_none=True))
    return late


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise _refusal(place, error) from None


def _refusal(place: str, error: Exception) -> BadInput:
    causes = explain(error) if isinstance(error, ValueError) else ["it is nested too deeply to read."]
    return BadInput("\n".join(f"{place}: {cause}" for cause in causes))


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
    if spans := read_vendors(raw) or read_spans(raw):
        return [with_langfuses_attributes(span) for span in spans]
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
