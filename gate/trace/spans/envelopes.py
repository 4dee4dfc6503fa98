"""Reads the envelopes of spans: OTLP, Tempo, Jaeger and flat lists."""

import base64
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from gate.text import quote
from gate.trace.fields import Raw, first, number, objects, spelt, text

_HEX = re.compile(r"(?:0x)?([0-9a-f]+)", re.IGNORECASE)
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_BASE64 = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)
# A collector may write every signal to one file. The last two hold no spans.
_RESOURCES = ("resource_spans", "batches", "resource_logs", "resource_metrics", "resource_profiles")
_OPENINFERENCE_KINDS = (
    "AGENT",
    "CHAIN",
    "LLM",
    "TOOL",
    "RETRIEVER",
    "RERANKER",
    "EMBEDDING",
    "GUARDRAIL",
    "EVALUATOR",
)
_WHOLE_VALUES = ("value", "json_schema", "parameters", "arguments", "metadata")
_SCOPES = ("scope_spans", "instrumentation_library_spans", "scope_logs")


class Event(NamedTuple):
    name: str
    at: float
    attributes: Raw
    body: Any = None


@dataclass(slots=True)
class Span:
    trace: str
    id: str
    parent: str = ""
    # None for a log record, which only adds an event to its span.
    name: str | None = None
    # The library that recorded it.
    scope: str = ""
    start: float = 0
    end: float = 0
    attributes: Raw = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    error: str | None = None
    # The SDK's limits cost it some attributes or events.
    dropped: bool = False


def read_spans(raw: Raw) -> list[Span] | None:
    """None if this is not an export."""
    if not raw.keys().isdisjoint(_RESOURCES):
        scopes = [
            spelt(s)
            for key in _RESOURCES
            for r in objects(raw.get(key))
            for s in objects(first(spelt(r), *_SCOPES))
        ]
        return [span for scope in scopes for span in _scope(scope)]
    if isinstance(raw.get("spans"), list):
        return _scope(raw)
    if "context.span_id" in raw:
        # A row of Phoenix's data frame.
        columns = {key.removeprefix("attributes."): raw[key] for key in raw if key.startswith("attributes.")}
        return [_span({key.removeprefix("context."): raw[key] for key in raw} | {"attributes": columns}, "")]
    if "span_id" in raw or "span_id" in spelt(raw.get("context")):
        if "name" in raw or "operation_name" in raw:
            return [_span(raw, "")]
        return [_log(raw)] if "body" in raw or "event_name" in raw else None
    # Jaeger's and Tempo's query APIs wrap the rest.
    inner = first(raw, "data", "trace", "result")
    found = [read_spans(spelt(each)) for each in (inner if isinstance(inner, list) else [inner]) if each]
    if inner == [] or any(spans is not None for spans in found):
        return [span for spans in found for span in spans or []]
    return None


def _scope(raw: Raw) -> list[Span]:
    name = text(spelt(first(raw, "scope", "instrumentation_library")).get("name")) or ""
    logs = [_log(spelt(record)) for record in objects(raw.get("log_records"))]
    return [*(_span(spelt(span), name) for span in objects(raw.get("spans"))), *logs]


def _span(raw: Raw, scope: str) -> Span:
    raw = spelt(raw.get("context")) | raw
    if not raw.get("trace_id") or not raw.get("span_id"):
        raise ValueError("a span needs a trace id and a span id. Export the spans again, with both.")
    attributes = _attributes(first(raw, "attributes", "tags"))
    # Phoenix keeps these beside the attributes, as MLflow once did the status.
    if isinstance(kind := raw.get("span_kind"), str) and kind.upper() in _OPENINFERENCE_KINDS:
        attributes = {"openinference.span.kind": kind} | _flat(attributes)
    status = spelt(raw.get("status")) or {
        "code": raw.get("status_code"),
        "message": raw.get("status_message"),
    }
    start = read_time(first(raw, "start_time_unix_nano", "start_time"))
    end = (
        read_time(first(raw, "end_time_unix_nano", "end_time"))
        or start + number(raw.get("duration") or 0, "duration") / 1e6
    )
    events = [_event(spelt(event)) for event in objects(first(raw, "events", "span_events", "logs"))]
    return Span(
        trace=_id(raw["trace_id"]),
        id=_id(raw["span_id"]),
        parent=_parent(raw),
        name=text(first(raw, "name", "operation_name")) or "",
        scope=text(
            spelt(raw.get("scope")).get("name") or first(attributes, "otel.scope.name", "otel.library.name")
        )
        or scope,
        start=start,
        end=end,
        attributes=attributes,
        events=events,
        error=_error(status, attributes, events),
        dropped=any(str(raw.get(f"dropped_{what}_count") or 0) != "0" for what in ("attributes", "events")),
    )


def _parent(raw: Raw) -> str:
    """Jaeger lists a span's links among its references, and some exporters write no parent as zeros."""
    references = [spelt(each) for each in objects(raw.get("references"))]
    near = [each for each in references if each.get("trace_id", raw["trace_id"]) == raw["trace_id"]]
    near.sort(key=lambda each: each.get("ref_type") == "FOLLOWS_FROM")
    named = first(raw, "parent_span_id", "parent_id") or spelt(raw.get("parent")).get("span_id")
    ids = map(_id, [named, *(each.get("span_id") for each in near)])
    return next((id for id in ids if id != "0" * 16 and id), "")


def _log(raw: Raw) -> Span:
    return Span(_id(raw.get("trace_id")), _id(raw.get("span_id")), events=[_event(raw)])


def _event(raw: Raw) -> Event:
    attributes = _attributes(first(raw, "attributes", "fields"))
    name = raw.get("event_name") or raw.get("name") or first(attributes, "event.name", "event")
    at = read_time(first(raw, "time_unix_nano", "observed_time_unix_nano", "timestamp"))
    return Event(text(name) or "", at, attributes, _value(raw.get("body")))


def _error(status: Raw, attributes: Raw, events: list[Event]) -> str | None:
    code = str(first(status, "code", "status_code") or attributes.get("otel.status_code")).upper()
    marked = attributes.get("error") in (True, "true") or attributes.get("error.type")
    if not (code == "2" or code.endswith("ERROR") or (marked and code != "1" and not code.endswith("OK"))):
        return None
    raised = next((event.attributes for event in events if event.name == "exception"), {})
    said = first(status, "message", "description") or attributes.get("otel.status_description")
    return text(said or raised.get("exception.message") or attributes.get("error.type")) or "error"


def _attributes(listed: Any) -> Raw:
    if isinstance(listed, dict):
        return listed
    pairs = (pair if "key" in pair else spelt(pair) for pair in objects(listed))
    return {str(pair.get("key")): _value(pair.get("value")) for pair in pairs}


def _flat(tree: Raw | list[Any], prefix: str = "") -> Raw:
    """Phoenix nests attributes by the dots in their names."""
    flat: Raw = {}
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        is_tree = isinstance(value, dict) or (value and objects(value) == value)
        if is_tree and not str(key).endswith(_WHOLE_VALUES):
            flat |= _flat(value, f"{prefix}{key}.")
        elif value is not None:
            flat[f"{prefix}{key}"] = value
    return flat


def _value(wrapped: Any) -> Any:
    if not isinstance(wrapped, dict):
        return wrapped
    if "stringValue" in wrapped:
        return wrapped["stringValue"]
    for kind, value in spelt(wrapped).items():
        match kind:
            case "array_value":
                return [_value(item) for item in objects(spelt(value).get("values"))]
            case "kvlist_value":
                return _attributes(spelt(value).get("values"))
            case "int_value":
                return int(value) if _INTEGER.fullmatch(str(value)) else number(value, "intValue")
            case "string_value" | "bool_value" | "double_value" | "bytes_value":
                return value
    return wrapped or None


def _id(value: Any) -> str:
    """In lower-case hex, so that files of different exporters agree."""
    given = text(value) or ""
    if digits := _HEX.fullmatch(given):
        return digits[1].lower()
    return base64.urlsafe_b64decode(given).hex() if _BASE64.fullmatch(given) else given


def read_time(value: Any) -> float:
    """Seconds since 1970. The size of a number gives its unit."""
    if isinstance(value, str) and "-" in value[1:]:
        try:
            return datetime.fromisoformat(value).timestamp()
        except (ValueError, OverflowError):
            raise ValueError(
                f"a span's time must be a number or in ISO 8601, not {quote(value, 40)}"
            ) from None
    found = number(value or 0, "a span's time")
    return next((found / unit for unit in (1e9, 1e6, 1e3) if found > unit * 1e8), found)
