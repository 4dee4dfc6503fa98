"""Pieces of GitHub-flavoured Markdown. Untrusted text goes only into code, where all of it is inert."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from gate.text import clip, visible

T = TypeVar("T")

# Kept back for the line that says what was left out.
_MORE_BYTES = 100


def code(text: str, limit: int = 300) -> str:
    line = _tame(clip(visible(clip(text, limit)), limit)) or " "
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def block(lines: Iterable[str], language: str = "text", limit: int = 300) -> str:
    shown = (visible(line[: limit + 1]) for line in lines)
    text = _tame("\n".join(line if len(line) <= limit else line[:limit] + "…" for line in shown))
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def row(cells: Iterable[str]) -> str:
    # A pipe ends a cell even inside a code span.
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def folded(summary: str, body: str) -> str:
    """`summary` is HTML, so it must be our own words."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def fit(items: Sequence[T], show: Callable[[T], str], room: int, most: int, gap: str = "\n") -> str:
    """The first items, each whole, in `room` bytes; then how many are left out."""
    shown: list[str] = []
    for text in map(show, items[:most]):
        room -= size(text + gap)
        if room < _MORE_BYTES:
            break
        shown.append(text)
    left = len(items) - len(shown)
    return gap.join(shown) + (f"\n\n… and {left:,} more, in `report.html`." if left else "")


def size(text: str) -> int:
    return len(text.encode())


def _tame(text: str) -> str:
    # cmark-gfm does not know a span with over 80 backticks, nor a fence with over 255.
    return re.sub("`{17,}", "`" * 16 + "…", text)


def _fence(text: str, least: int) -> str:
    return "`" * max(least, max(map(len, re.findall("`+", text)), default=0) + 1)
