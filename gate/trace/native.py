"""Reads what the gate itself wrote: trace lines, trials, and the histories kept beside a log."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gate.capture.log import history_path
from gate.capture.shapes import questions, role_of
from gate.errors import BadInput
from gate.store.decoding import load_json
from gate.trace.builder import TurnSources, build_trace, split_turns
from gate.trace.fields import Raw, first, objects, spelt, text
from gate.trace.reader import read_messages
from gate.trace.rounds import Made
from gate.trace.traces import Trace
from gate.trace.writer import portable

# Keys that hold records of ours. What is under any other key is the agent's, and stays as it is.
_RECORDS = ("steps", "turns", "feedback", "error", "prompt", "reply", "messages", "calls", "tools")
_TEXTS = ("id", "user", "conversation", "case", "answer", "result", "call_id")


def read_native(raw: Raw, id: str) -> Trace:
    if (version := raw.pop("format", 1)) not in (1, "1"):
        raise ValueError(f"format: this gate reads format 1, not {version!r}. Upgrade it.")
    if raw.get("id") in (None, ""):
        raw["id"] = id
    messages = raw.pop("messages", None)
    if not isinstance(messages, list | None):
        raise ValueError("messages: must be a list")
    try:
        stored = Trace.model_validate(raw)
    except ValidationError:
        stored = Trace.model_validate(_tidy(raw))
    return _with_messages(stored, messages) if messages else stored


def _with_messages(stored: Trace, messages: list[Any]) -> Trace:
    """The decorator logs the messages that the agent returned, and its marked tools' calls as steps."""
    read = read_messages(messages, whole=True)
    turns = split_turns(read, bool(stored.error)) if stored.input is None else [TurnSources(messages=read)]
    last = turns[-1]
    last.input = last.input if stored.input is None else stored.input
    last.answer, last.from_reply = stored.verbatim or stored.answer, stored.answer is None
    last.ran = [Made(call) for call in stored.tool_calls]
    # It notes tokens on the replies that they belong to.
    usages = [spelt(message.get("usage")) for message in messages if role_of(message) == "assistant"]
    for at, usage in enumerate(usages if len(turns) == 1 else []):
        tokens = (
            first(usage, "prompt_tokens", "input_tokens"),
            first(usage, "completion_tokens", "output_tokens"),
        )
        last.about_replies[at] = {"input_tokens": tokens[0], "output_tokens": tokens[1]}
    built = ("input", "answer", "verbatim", "steps", "turns", "unsure")
    return build_trace(turns, **{key: value for key, value in stored if key not in built})


def read_trial(raw: Raw) -> list[Trace]:
    """Only the head's trials are runs of the agent as it is."""
    if raw.get("side") == "base":
        return []
    id = f"{raw.get('case')}/{raw.get('trial')}"
    return [read_native(spelt(raw["trace"]) | {"id": id, "case": raw.get("case")}, id)]


def _tidy(value: Any) -> Any:
    """Keys in any case style, numbers for ids, and null for a default."""
    if isinstance(value, list):
        return [_tidy(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _tidy(item) if key in _RECORDS else text(item) if key in _TEXTS else item
        for key, item in spelt(value).items()
        if item is not None
    }


def earlier_input(log_path: Path, trace_id: str) -> list[dict[str, Any]] | None:
    """The messages up to the user's last. The agent's own system prompt is left out: it is under test."""
    path = history_path(log_path, trace_id)
    if not path.is_file():
        return None
    try:
        kept = load_json(path.read_bytes())
        messages, as_given = objects(kept["messages"]), kept["as_given"]
    except (ValueError, KeyError, TypeError):
        raise BadInput(f"{path} is damaged. Delete it to use the trace without its earlier turns.") from None
    asked = portable(messages[: max(questions(messages), default=-1) + 1])
    return [m for m in asked if as_given or m.get("role") not in ("system", "developer")] or None
