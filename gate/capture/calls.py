"""Calls the user's function, turn after turn, and makes JSON of what it returns."""

from __future__ import annotations

import enum
import inspect
import os
from collections.abc import Callable
from typing import Any

# Of a message, a call or a block that is a plain object.
_FIELDS = (
    *("role", "type", "content", "tool_calls", "function_call", "tool_call_id", "name", "status"),
    *("id", "function", "arguments", "args", "input", "text", "call_id", "output", "tool_use_id"),
)


def signature(function: Callable[..., Any]) -> dict[str, Any]:
    """What the gate needs in order to tell how the function takes a conversation."""
    try:
        found = inspect.signature(function).parameters.values()
        # A decorator may supply some of them.
        outer = inspect.signature(function, follow_wrapped=False).parameters.values()
    except (TypeError, ValueError):
        return {}
    return {
        "module": str(getattr(function, "__module__", "")),
        "parameters": {p.name: "" if p.annotation is p.empty else str(p.annotation) for p in found},
        "required": [p.name for p in outer if p.default is p.empty and "VAR" not in p.kind.name],
    }


def plain(value: Any) -> Any:
    """For `json.dumps`, which asks about each value that it cannot write."""
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, enum.Enum):
        return value.value
    is_block = isinstance(getattr(value, "type", None), str)
    if is_block or any(hasattr(value, mark) for mark in ("content", "function", "arguments")):
        return {name: getattr(value, name) for name in _FIELDS if hasattr(value, name)}
    return str(value)


def converse(function: Callable[..., Any], turn: dict[str, Any], post: Callable[..., Any]) -> Any:
    """The last turn's answer. Each one before it goes to the gate, which replies with any next turn."""
    finish = _Finisher()
    while True:
        value = unwrapped(finish(function(*turn["args"], **turn.get("kwargs", {}))))
        if value is None or not turn.get("more"):
            return value
        if not (turn := post(os.environ["GATE_TURN_URL"], value, plain)):
            return value


class _Finisher:
    """Awaits and drains. All turns share one event loop, because async clients are tied to theirs."""

    loop: Any = None

    def __call__(self, value: Any) -> Any:
        if inspect.isawaitable(value) or inspect.isasyncgen(value):
            import asyncio

            self.loop = self.loop or asyncio.new_event_loop()
            return self.loop.run_until_complete(_awaited(value))
        return joined(list(value)) if inspect.isgenerator(value) else value


async def _awaited(value: Any) -> Any:
    return joined([part async for part in value]) if inspect.isasyncgen(value) else await value


def joined(parts: list[Any]) -> Any:
    return "".join(parts) if all(isinstance(part, str) for part in parts) else parts


def unwrapped(value: Any) -> Any:
    """The answer inside a result object of Pydantic AI, the OpenAI Agents SDK or Agent Framework."""
    for mark, field in (("all_messages", "output"), ("new_items", "final_output"), ("messages", "text")):
        if hasattr(value, mark) and hasattr(value, field):
            return getattr(value, field)
    return value


def line_by_line(command: str) -> Callable[[str], str | None]:
    """A command that stays alive, and answers each line with a line."""
    import subprocess

    pipe = subprocess.PIPE
    process = subprocess.Popen(command, shell=True, stdin=pipe, stdout=pipe, bufsize=0)

    def say(text: str) -> str | None:
        assert process.stdin and process.stdout
        try:
            process.stdin.write(" ".join(text.splitlines()).encode() + b"\n")
            line = process.stdout.readline()
        except BrokenPipeError:
            line = b""
        if not line:
            status = process.wait()
            os._exit(status if status >= 0 else 128 - status)
        return str(line.decode(errors="replace").rstrip("\r\n"))

    return say
