"""How values are put into sentences."""

import json
import re
from typing import Any

# A record that holds such a value can still be stored and read again, which ends at 200 levels.
MAX_AGENT_DEPTH = 180


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def clip(text: str, limit: int = 200) -> str:
    """One line of at most `limit` characters."""
    line = " ".join(text[: limit * 20].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def last_error(log: str) -> str:
    """The line that says why a program stopped. Node follows it with a stack and its own version."""
    lines = log.strip().splitlines()
    errors = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b", line)]
    return "".join((errors or lines)[-1:]).strip()


def quote(value: Any, limit: int = 120) -> str:
    return clip(json.dumps(value, ensure_ascii=False, default=str), limit)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def call_text(name: str, args: Any) -> str:
    if not isinstance(args, dict):
        return f"{name}({'…' if args is None else quote(args)})"
    return f"{name}({', '.join(f'{key}={quote(value, 60)}' for key, value in args.items())})"


def deeper(value: Any, limit: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        members = (item.values() if isinstance(item, dict) else item for item in level)
        if not (level := [item for items in members for item in items if isinstance(item, (dict, list))]):
            return False
    return True


def load_json(data: str | bytes) -> Any:
    """Parses JSON that an agent or a model wrote. Half a surrogate pair is legal there, but not in UTF-8."""
    text = data.decode(errors="replace") if isinstance(data, bytes) else data
    try:
        value = json.loads(text)
        if text.count("{") + text.count("[") > MAX_AGENT_DEPTH and deeper(value, MAX_AGENT_DEPTH):
            raise RecursionError
        if "\\ud" in text or "\\uD" in text:
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    return value
