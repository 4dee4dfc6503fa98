"""Reads logs that hold one run in each record: lists of messages, and summaries."""

from typing import Any

from gate.importers.traces.chat import read_messages
from gate.importers.traces.conversation import conversation
from gate.importers.traces.feedback import read_feedback
from gate.importers.traces.fields import Raw, first, number, parsed, spelt, text
from gate.records.messages import Message, objects, read_args
from gate.records.traces import Failure, ModelCall, ToolCall, Trace
from gate.records.transcript import looks_like_error

MESSAGES = ("messages", "traj", "trajectory")


def read_log(raw: Raw, id: str) -> Trace:
    request, response = _body(raw.get("request")) or raw, _body(raw.get("response"))
    messages = read_messages(parsed(first(request, *MESSAGES, "input")))
    if isinstance(request.get("input"), str) and not messages:
        messages = [Message(role="user", content=request["input"])]
    if not messages:
        raise ValueError("messages: must be a list of objects, each with a role and content")
    [choice, *_] = map(spelt, objects(response.get("choices")) or [response])
    replies = read_messages(response.get("output") or [choice.get("message", choice)])
    if isinstance(raw.get("response"), str) and not response:
        replies = [Message(role="assistant", content=raw["response"])]
    error = _failure(raw.get("error") or response.get("error"))
    unanswered = not replies and bool(error or "request" in raw or "response" in raw)
    fields = conversation([*messages, *replies], awaited=unanswered)
    steps, usage = fields["steps"], spelt(response.get("usage")) or response
    if replies and (calls := [at for at, step in enumerate(steps) if isinstance(step, ModelCall)]):
        known = {
            "model": text(response.get("model") or request.get("model")),
            "finish": text(first(choice, "finish_reason", "done_reason", "stop_reason")),
            "input_tokens": first(usage, "prompt_tokens", "input_tokens", "prompt_eval_count"),
            "output_tokens": first(usage, "completion_tokens", "output_tokens", "eval_count"),
        }
        steps[calls[-1]] = ModelCall(**dict(steps[calls[-1]]) | known)
    if not steps or (unanswered and not error and fields["answer"] is None):
        fields["blind"] = "the log does not record a reply"
    return Trace(**fields, **_about(raw, id), error=error)


def read_summary(raw: Raw, id: str) -> Trace:
    """A record with the input, the tool calls and the output, and no model calls."""
    calls, error = raw.get("tool_calls"), _failure(raw.get("error_message"))
    milliseconds = raw.get("duration_ms")
    return Trace(
        **_about(raw, id),
        input=raw.get("input_summary"),
        answer=text(raw.get("output_text")),
        steps=[_tool_call(spelt(call)) for call in objects(calls)],
        error=error,
        seconds=None if milliseconds is None else number(milliseconds, "duration_ms") / 1000,
        blind="the log does not record tool calls" if calls is None or (error and not calls) else None,
    )


def _tool_call(raw: Raw) -> ToolCall:
    result = text(raw.get("result"))
    return ToolCall(
        name=text(raw.get("name")) or "",
        args=None if raw.get("arguments") is None else read_args(raw["arguments"]),
        result=result,
        error=looks_like_error(result or ""),
    )


def _about(raw: Raw, id: str) -> Raw:
    raw = spelt(raw.get("metadata")) | raw
    return {
        "id": text(first(raw, "id", "trace_id", "run_id", "request_id")) or id,
        "at": first(raw, "started_at_utc", "started_at", "timestamp", "created_at") or None,
        "user": text(first(raw, "user_id", "user")),
        "conversation": text(first(raw, "conversation_id", "session_id", "thread_id")),
        "case": text(first(raw, "case", "case_id", "task_id")),
        "feedback": read_feedback(raw),
    }


def _body(value: Any) -> Raw:
    raw = spelt(parsed(value))
    return spelt(parsed(raw.get("body"))) or raw


def _failure(error: Any) -> Failure | None:
    return (
        Failure(category="crash", message=text(spelt(error).get("message", error)) or "") if error else None
    )
