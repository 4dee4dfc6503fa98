"""Looks through an agent's source for the tools that ask the gate for their fakes."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gate.store.files import source_files

_ENDINGS = (
    ".py",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".mts",
    ".go",
    ".rs",
    ".rb",
    ".java",
    ".kt",
    ".cs",
    ".php",
    ".sh",
)
_MOST_CHARACTERS = 2_000_000
_MARK = re.compile(
    r"""\bfake\(\s*name\s*=\s*["']([^"'\n]+)["']"""
    r"|@(?:\w+\.)*fake\s+(?:@.*\s+)*(?:async\s+)?def\s+(\w+)"
    r"|(?<!def )\bfake\(\s*(?:\w+\.)*(\w+)"
)


class Marks(NamedTuple):
    tools: set[str]
    # The source asks for fakes in a way that does not show for which tools.
    open_ended: bool


@cache
def find_marks(root: Path, command: str) -> Marks:
    """Importing the agent shows only the marks that are made at once, and a command is never imported."""
    named = (root / word.strip("'\"") for word in command.split())
    texts = [command, *map(_read, {*source_files(root, _ENDINGS), *filter(os.path.isfile, named)})]
    defined = {name for text in texts for name in re.findall(r"\bdef (\w+)", text)}
    users = [text for text in texts if "def fake(" not in text]
    found = [match for text in users for match in _MARK.findall(text)]
    tools = {named or decorated or wrapped for named, decorated, wrapped in found}
    in_a_loop = any(wrapped and wrapped not in defined for _, _, wrapped in found)
    return Marks(tools, in_a_loop or any("GATE_FAKES_URL" in text for text in users))


def _read(path: Path) -> str:
    with suppress(OSError), path.open(errors="replace") as file:
        return file.read(_MOST_CHARACTERS)
    return ""
