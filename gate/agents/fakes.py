"""Fake tools: the frozen world of one trial, and the marks that lead an agent's tools to it."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gate.agents.framework_tools import framework_tools
from gate.checks.matching import mismatch
from gate.dataset.tools import Fake, Response
from gate.errors import BadInput
from gate.store.files import source_files
from gate.text import call_text, clip

_ENDINGS = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".go", ".rs", ".rb", ".java", ".cs", ".php", ".sh")
_MOST_CHARACTERS = 2_000_000
_MARK = re.compile(
    r"""\bfake\(\s*name\s*=\s*["']([^"'\n]+)["']"""
    r"|@(?:\w+\.)*fake\s+(?:@.*\s+)*(?:async\s+)?def\s+(\w+)"
    r"|(?<!def )\bfake\(\s*(?:\w+\.)*(\w+)"
)


class NoFixture(Exception):
    """The agent made a call that no fake answers."""


class Unsuited(BadInput):
    """The agent cannot be given all that a case has. On the base, the change may be what lets it."""

    of_the_base = "The base takes no context or state, so cases that have one are not compared."


class FakeUnused(Unsuited):
    """A fake cannot take effect, so the real tool would run."""

    of_the_base = "The base does not mark a tool that has a fake, so cases with that fake are not compared."

    def __init__(self, message: str, tool: str | None = None) -> None:
        super().__init__(message)
        self.tool = tool


class Fakes:
    def __init__(self, fakes: Sequence[Fake]) -> None:
        """The first that fits a call answers it."""
        self._fakes = fakes
        self._used: Counter[int] = Counter()

    def covers(self, tool: str) -> bool:
        return any(fake.tool == tool for fake in self._fakes)

    def answer(self, tool: str, args: Any) -> Response:
        misses = []
        for at, fake in enumerate(self._fakes):
            if fake.tool != tool:
                continue
            try:
                miss = mismatch({"$subset": fake.args}, args)
            except TimeoutError:
                raise NoFixture(f"a regex in a fixture of {tool} ran too long; simplify it") from None
            if miss:
                misses.append(miss)
                continue
            self._used[at] += 1
            return fake.sequence[: self._used[at]][-1] if fake.sequence else fake
        why = "; ".join(misses[:3]) or "the tool has none"
        raise NoFixture(clip(f"no fixture answers {call_text(tool, args)}: {why}", 500))


class Marks(NamedTuple):
    tools: set[str]
    # The source asks for fakes in a way that does not show for which tools.
    open_ended: bool
    # Functions that seem to be a framework's tools, which need no mark.
    of_frameworks: set[str]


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
    return Marks(tools, in_a_loop or any("GATE_FAKES_URL" in text for text in users), framework_tools(users))


def _read(path: Path) -> str:
    with suppress(OSError), path.open(errors="replace") as file:
        return file.read(_MOST_CHARACTERS)
    return ""
