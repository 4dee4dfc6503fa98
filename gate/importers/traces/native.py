"""Reads the gate's own trace lines and trials."""

from typing import Any

from pydantic import ValidationError

from gate.importers.traces.chat import read_messages
from gate.importers.traces.conversation import conversation
from gate.importers.traces.fields import Raw, spelt, text
from gate.records.messages import objects
from gate.records.traces import ModelCall, Step, Trace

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
    if messages and not raw.get("steps"):
        found = conversation(read_messages(messages), awaited=bool(raw.get("error")))
        found["steps"] = _with_usage(found["steps"], messages)
        found["answer"] = None if raw.get("error") else found["answer"]
        raw |= {key: value for key, value in found.items() if raw.get(key) in (None, [])}
    try:
        return Trace.model_validate(raw)
    except ValidationError:
        return Trace.model_validate(_tidy(raw))


def _with_usage(steps: list[Step], messages: list[Any]) -> list[Step]:
    """The decorator notes tokens on the replies that they belong to."""
    usages = [
        spelt(message.get("usage")) for message in objects(messages) if message.get("role") == "assistant"
    ]
    counted = list(steps)
    calls = (at for at, step in enumerate(steps) if isinstance(step, ModelCall))
    for at, usage in zip(calls, usages, strict=False):
        tokens = {"input_tokens": usage.get("prompt_tokens"), "output_tokens": usage.get("completion_tokens")}
        counted[at] = ModelCall(**dict(steps[at]) | tokens) if usage else steps[at]
    return counted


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
