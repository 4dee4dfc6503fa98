"""Reads the exports of Langfuse, LangSmith, MLflow and Braintrust, as spans that the conventions know."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gate.store.decoding import load_json, parsed
from gate.text import as_text
from gate.trace.feedback import read_feedback
from gate.trace.fields import Raw, first, objects, spelt, text
from gate.trace.spans.envelopes import Event, Span, read_spans, read_time

# Any other kind of span is the agent's own work, or is named as the conventions name it.
_KINDS = {
    **dict.fromkeys(("generation", "chat_model"), "llm"),
    **dict.fromkeys(("event", "parser", "score", "memory"), "evaluator"),
}
# Other scores are a grader's, and a high one may be bad.
_FROM_USERS = re.compile(r"(?i)user|thumb|feedback|helpful|satisf|rating|correct|vote|like")


def read_vendors(raw: Raw) -> list[Span] | None:
    """None if this is no export of theirs."""
    if "run_type" in raw and "id" in raw:
        return list(_langsmith(raw))
    if "root_span_id" in raw and "span_id" in raw:
        return [_braintrust(raw)]
    if isinstance(raw.get("info"), dict) and "spans" in spelt(raw.get("data")):
        return _mlflow(raw)
    if isinstance(raw.get("observations"), list):
        return _langfuse(spelt(raw.get("trace")) | raw)
    if {"id", "trace_id", "type", "start_time"} <= raw.keys():
        return [_observation(raw)]
    if {"trace_id", "name", "value", "data_type"} <= raw.keys():
        events = _score(raw) or [Event("", 0, {})]
        return [Span(str(raw["trace_id"]), _root_of(raw["trace_id"]), events=events)]
    # A page of a list in their APIs.
    listed = objects(first(raw, "data", "events", "runs", "traces"))
    return [span for each in listed for span in read_vendors(spelt(each)) or []] or None


def _attributes(kind: Any, given: Any, returned: Any, about: Raw) -> Raw:
    """`about` may name a model, its tools, its tokens, a user and a conversation."""
    kind = _KINDS.get(str(kind).lower(), str(kind or "chain").lower())
    given, returned = parsed(given), parsed(returned)
    found = {
        "openinference.span.kind": kind,
        "user.id": first(about, "user_id", "mlflow.trace.user"),
        "session.id": first(about, "thread_id", "session_id", "conversation_id", "mlflow.trace.session"),
    }
    if kind == "llm":
        found |= _model_call(given, returned, about)
    else:
        # A function's only argument is what the user asked, whatever it is called.
        is_one = kind != "tool" and isinstance(given, dict) and len(given) == 1 and "messages" not in given
        values = {"input.value": next(iter(given.values())) if is_one else given, "output.value": returned}
        found |= {key: text(value) for key, value in values.items()}
    return {key: value for key, value in found.items() if value is not None}


def _model_call(given: Any, returned: Any, about: Raw) -> Raw:
    request, response = spelt(given), spelt(returned)
    sent = first(request, "messages", "input", "contents", "prompt") if request else given
    choice = _first_of(first(response, "choices", "generations") or returned)
    reply = first(spelt(choice), "message", "output", "text") if "role" not in spelt(choice) else choice
    reply = choice if reply is None and not isinstance(choice, dict) else reply
    usage = spelt(first(response, "usage", "usage_metadata") or about.get("usage_metadata")) | about
    return {
        "gen_ai.input.messages": sent[0]
        if isinstance(sent, list) and sent and isinstance(sent[0], list)
        else sent,
        "gen_ai.output.messages": [reply] if isinstance(reply, dict) else reply,
        "gen_ai.tool.definitions": request.get("tools") or about.get("tools"),
        "gen_ai.request.model": first(about, "model", "provided_model_name", "ls_model_name")
        or request.get("model"),
        "gen_ai.response.finish_reasons": spelt(choice).get("finish_reason"),
        # A count that was never measured is stored as 0.
        "gen_ai.usage.input_tokens": first(usage, "prompt_tokens", "input_tokens") or None,
        "gen_ai.usage.output_tokens": first(usage, "completion_tokens", "output_tokens") or None,
    }


def _first_of(choices: Any) -> Any:
    """LangChain has a list of choices for each prompt. The items of one reply are no choices."""
    while isinstance(choices, list) and choices:
        if not (isinstance(choices[0], list) or spelt(choices[0]).keys() & {"message", "generation_info"}):
            break
        choices = choices[0]
    return choices


def _feedback(name: Any, value: Any, comment: Any) -> list[Event]:
    if not _FROM_USERS.search(str(name)):
        return []
    key = "rating" if re.search("(?i)rating|star", str(name)) else "score"
    found = read_feedback({key: value, "comment": comment})
    if found is None:
        return []
    label = {True: "good", False: "bad", None: None}[found.good]
    return [Event("gen_ai.evaluation.result", 0, {"label": label, "explanation": found.comment or comment})]


def _utc(value: Any) -> float:
    is_bare = isinstance(value, str) and re.search(r":\d\d:\d\d(\.\d+)?$", value)
    return read_time(f"{value}Z" if is_bare else value)


def _span(trace: Any, id: Any, parent: Any, name: Any, times: tuple[Any, Any], **more: Any) -> Span:
    start = _utc(times[0])
    return Span(
        str(trace), str(id), text(parent) or "", text(name) or "", "", start, _utc(times[1]) or start, **more
    )


def _root_of(trace: Any) -> str:
    return f"trace {trace}"


def _langfuse(raw: Raw) -> list[Span]:
    if not raw.get("id"):
        raise ValueError("a trace with observations needs an id. Export it again, whole.")
    spans = [_observation({"trace_id": raw["id"]} | spelt(each)) for each in objects(raw["observations"])]
    starts = [each for each in (_utc(raw.get("timestamp")), *(span.start for span in spans)) if each]
    times = min(starts, default=0), max((span.end for span in spans), default=0)
    attributes = _attributes("agent", raw.get("input"), raw.get("output"), raw)
    events = [event for score in objects(raw.get("scores")) for event in _score(spelt(score))]
    return [
        _span(
            raw["id"], _root_of(raw["id"]), None, raw.get("name"), times, attributes=attributes, events=events
        ),
        *spans,
    ]


def _observation(raw: Raw) -> Span:
    about = raw | _counts(raw.get("usage_details") or raw.get("usage"))
    return _span(
        raw["trace_id"],
        raw.get("id"),
        raw.get("parent_observation_id") or _root_of(raw["trace_id"]),
        raw.get("name"),
        (raw.get("start_time"), raw.get("end_time")),
        attributes=_attributes(raw.get("type"), raw.get("input"), raw.get("output"), about),
        error=(text(raw.get("status_message")) or "error") if raw.get("level") == "ERROR" else None,
    )


def _counts(usage: Any) -> Raw:
    counts = spelt(parsed(usage))
    return {f"{key}_tokens": counts[key] for key in ("input", "output") if key in counts} | counts


def _score(raw: Raw) -> list[Event]:
    is_worded = raw.get("data_type") == "CATEGORICAL"
    return _feedback(raw.get("name"), raw.get("string_value" if is_worded else "value"), raw.get("comment"))


def _langsmith(raw: Raw) -> Iterator[Span]:
    extra, given, returned = spelt(raw.get("extra")), raw.get("inputs"), raw.get("outputs")
    if isinstance(returned, dict) and returned.keys() == {"output"}:
        returned = returned["output"]
    # LangChain's tools record their arguments as one printed text.
    if isinstance(given, dict) and given.keys() == {"input"} and as_text(given["input"]).startswith("{"):
        given = given["input"]
    # Here, session_id is the project's.
    counts = {key: raw[key] for key in ("prompt_tokens", "completion_tokens") if raw.get(key)}
    about = spelt(extra.get("invocation_params")) | spelt(extra.get("metadata")) | counts
    scores = ((name, spelt(each).get("avg")) for name, each in spelt(raw.get("feedback_stats")).items())
    # Inputs and outputs that were hidden are left as {}.
    is_hidden = not given and returned == {}
    yield _span(
        raw.get("trace_id") or raw["id"],
        raw["id"],
        raw.get("parent_run_id"),
        raw.get("name"),
        (raw.get("start_time"), raw.get("end_time")),
        attributes=_attributes(raw["run_type"], *((None, None) if is_hidden else (given, returned)), about),
        events=[event for name, value in scores for event in _feedback(name, value, None)],
        error=text(raw.get("error")) or None,
    )
    for child in map(spelt, objects(raw.get("child_runs"))):
        yield from (
            read_vendors({"trace_id": raw.get("trace_id") or raw["id"], "parent_run_id": raw["id"]} | child)
            or []
        )


def _braintrust(raw: Raw) -> Span:
    own, metrics = spelt(raw.get("span_attributes")), spelt(raw.get("metrics"))
    parents, scores = raw.get("span_parents"), spelt(raw.get("scores"))
    return _span(
        raw["root_span_id"],
        raw["span_id"],
        parents[0] if isinstance(parents, list) and parents else None,
        own.get("name"),
        (metrics.get("start") or raw.get("created"), metrics.get("end")),
        attributes=_attributes(
            own.get("type"), raw.get("input"), raw.get("output"), spelt(raw.get("metadata")) | metrics
        ),
        events=[event for name, value in scores.items() for event in _feedback(name, value, None)],
        error=text(raw.get("error")) or None,
    )


def _mlflow(raw: Raw) -> list[Span]:
    """Its spans are OpenTelemetry's, with each attribute in JSON."""
    info, spans = spelt(raw["info"]), read_spans(spelt(raw["data"])) or []
    metadata = first(info, "trace_metadata", "request_metadata")
    for span in spans:
        own = {key.removeprefix("mlflow."): _decoded(value) for key, value in span.attributes.items()}
        about = {
            **spelt(own.get("chat.tokenUsage")),
            "model": own.get("llm.model"),
            "tools": own.get("chat.tools"),
        }
        about |= metadata if isinstance(metadata, dict) else {}
        span.attributes = _attributes(
            own.get("spanType"), own.get("spanInputs"), own.get("spanOutputs"), about
        )
        span.trace = text(first(info, "trace_id", "request_id")) or span.trace
    for each in map(spelt, objects(info.get("assessments")) if spans else []):
        if each.get("valid") is not False:
            name, value = first(each, "assessment_name", "name"), spelt(each.get("feedback")).get("value")
            spans[0].events += _feedback(name, value, each.get("rationale"))
    return spans


def with_langfuses_attributes(span: Span) -> Span:
    """Langfuse's SDK sends OpenTelemetry spans, which a collector can keep too."""
    if "langfuse.observation.type" not in span.attributes:
        return span
    own = {key.removeprefix("langfuse.observation."): value for key, value in span.attributes.items()}
    if {"input", "output"} & own.keys():
        about = {"model": own.get("model.name"), **_counts(own.get("usage_details"))}
        span.attributes = (
            _attributes(own["type"], own.get("input"), own.get("output"), about) | span.attributes
        )
    return span


def _decoded(value: Any) -> Any:
    with suppress(ValueError):
        return load_json(value) if isinstance(value, str) else value
    return value
