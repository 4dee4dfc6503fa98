"""What went into a function's span and what came out, without what frameworks wrap around it."""

import ast
import json
import warnings
from contextlib import suppress
from typing import Any

from gate.store.decoding import load_json, parsed
from gate.trace.fields import Raw, first
from gate.trace.messages import Message
from gate.trace.reader import read_messages, unwrapped

_INPUTS = ("input.value", "traceloop.entity.input")
_LONGEST_PRINTED = 100_000


def given(found: Raw) -> Any:
    """An agent's input: the only argument of a decorated function, or the inputs of a chain."""
    value = parsed(first(found, *_INPUTS))
    if _is_signature(value):
        values = [*value["args"], *value["kwargs"].values()]
        return values[0] if len(values) == 1 else value["kwargs"]
    return value["inputs"] if isinstance(value, dict) and {"inputs", "kwargs"} <= value.keys() else value


def arguments(found: Raw, *keys: str) -> Any:
    """A tool's. Those passed by position have no names, so they are unknown."""
    args = _printed(first(found, *keys, *_INPUTS))
    if isinstance(args, dict) and "input_str" in args:
        return args.get("inputs") or _printed(args["input_str"])
    if _is_signature(args):
        return None if args["args"] else args["kwargs"]
    return args


def returned(found: Raw, *keys: str) -> Any:
    value = first(found, *keys, "output.value", "traceloop.entity.output")
    as_json = found.get("output.mime_type") == "application/json" or "traceloop.entity.output" in found
    if as_json and isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return load_json(value)
    if isinstance(chain := parsed(value), dict) and chain.keys() - {"output", "outputs"} == {"kwargs"}:
        return first(chain, "output", "outputs")
    return value


def tool_message(result: Any) -> Message | None:
    """LangChain's tools return the message that goes to the model."""
    raw = unwrapped(parsed(result))
    return next(iter(read_messages([raw])), None) if raw.get("type") == "tool" else None


def _is_signature(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("args"), list)
        and isinstance(value.get("kwargs"), dict)
    )


def _printed(value: Any) -> Any:
    """Some libraries record a Python dict as it prints."""
    if isinstance(value, str) and value.startswith("{'") and len(value) <= _LONGEST_PRINTED:
        with (
            suppress(ValueError, SyntaxError, TypeError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return load_json(json.dumps(ast.literal_eval(value), default=str))
    return parsed(value)
