"""Reads the whole conversations that are kept, on request, beside a trace log."""

from pathlib import Path
from typing import Any

from gate.capture.log import history_path
from gate.capture.shapes import questions
from gate.errors import BadInput
from gate.store.decoding import load_json
from gate.trace.fields import objects
from gate.trace.writer import portable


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
