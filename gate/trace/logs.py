"""Reads logs that hold one run in each record: lists of messages, and summaries."""

from difflib import get_close_matches
from typing import Any

from gate.store.decoding import parsed
from gate.trace.builder import TurnSources, build_trace, split_turns
from gate.trace.feedback import read_feedback
from gate.trace.fields import Raw, first, number, objects, spelt, text
from gate.trace.messages import Message
from gate.trace.parts import read_args
from gate.trace.reader import ROLES, is_message, read_messages
from gate.trace.rounds import Made, looks_like_error
from gate.trace.traces import Failure, ToolCall, Trace

MESSAGES = ("messages", "traj", "trajectory")
_NO_REPLY = "the log does not record a reply"


def read_log(raw: Raw, id: str) -> Trace:
    request, response = _body(raw.get("request")) or raw, _body(raw.get("response"))
    given = parsed(first(request, *MESSAGES, "input"))
    _refuse_misspelt_roles(given)
    messages = read_messages(given)
    if isinstance(request.get("input"), str) and not messages:
        messages = [Message(role="user", content=request["input"])]
    if all(message.unknown and not (message.content or message.calls) for message in messages):
        raise ValueError("messages: must be a list of objects, each with a role and content")
    [choice, *_] = map(spelt, objects(response.get("choices")) or [response])
    reply = choice.get("message", choice)
    replies = read_messages(response.get("output") or [reply] * is_message(reply))
    if isinstance(raw.get("response"), str) and not response:
        replies = [Message(role="assistant", content=raw["response"])]
    error = _failure(raw.get("error") or response.get("error"))
    unanswered = not replies and bool(error or "request" in raw or "response" in raw)
    turns = split_turns([*messages, *replies], awaited=unanswered)
    if replies:
        usage = spelt(response.get("usage")) or response
        turns[-1].about_replies[sum(each.role == "assistant" for each in turns[-1].messages) - 1] = {
            "model": text(response.get("model") or request.get("model")),
            "finish": text(first(choice, "finish_reason", "done_reason", "stop_reason")),
            "input_tokens": first(usage, "prompt_tokens", "input_tokens", "prompt_eval_count"),
            "output_tokens": first(usage, "completion_tokens", "output_tokens", "eval_count"),
        }
    last = turns[-1].messages[-1]
    open_ended = unanswered and not error and (last.role != "assistant" or bool(last.asked))
    silent = open_ended or not any(message.role == "assistant" for message in [*messages, *replies])
    return build_trace(turns, **_about(raw, id), error=error, blind=_NO_REPLY if silent else None)


def _refuse_misspelt_roles(messages: Any) -> None:
    """Agents may speak under names of their own, so only a near miss is taken for a mistake."""
    roles = {str(spelt(message).get("role")).strip(" .").lower() for message in objects(messages)}
    for role in filter(str.isalpha, roles - ROLES.keys()):
        if close := get_close_matches(role, ("assistant", "user", "tool", "system"), 1, 0.85):
            raise ValueError(f"unknown role {role!r} (did you mean {close[0]!r}?)")


def read_summary(raw: Raw, id: str) -> Trace:
    """A record with the input, the tool calls and the output, and no model calls."""
    calls, error = raw.get("tool_calls"), _failure(raw.get("error_message"))
    milliseconds = raw.get("duration_ms")
    ran = [Made(_tool_call(spelt(call))) for call in objects(calls)]
    return build_trace(
        [TurnSources(raw.get("input_summary"), ran=ran)],
        **_about(raw, id),
        answer=text(raw.get("output_text")),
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
