"""What an import gathers: cases, and everything that did not become part of one."""

import glob
import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError
from pydantic.alias_generators import to_snake

from gate.checks.kinds import AnyCheck
from gate.checks.matching import literal
from gate.dataset.cases import Case
from gate.store.parsing import explain, json_object
from gate.text import as_text, quote

Fields = dict[str, Any]
Kind = Literal["skipped", "dropped", "changed"]
MAX_TESTS = 100_000
MAX_SIZE = 128 << 20
# About the bytes that a note or a check takes, apart from its text.
OVERHEAD = 200


class Unfit(Exception):
    """An assertion or a test has no counterpart here. The message says why."""


class TooMuch(Exception):
    """The import is past a limit. No part of it is kept."""


class Files:
    """A reference may not lead out of the project, since what it names ends up in a committed file."""

    def __init__(self, source: Path) -> None:
        self._roots = (Path.cwd().resolve(), source.parent.resolve())

    def near(self, file: str, pattern: str) -> list[str]:
        """The files that `file` means by a path or a glob."""
        folder = Path(file).parent
        try:
            # First, or a pattern could search the whole disk.
            self._confine(folder / pattern)
            names = sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
            paths = [self._confine(folder / name) for name in names if (folder / name).is_file()]
        except (OSError, ValueError, RuntimeError):
            raise Unfit(f"{quote(pattern)} cannot be the name of a file") from None
        return [os.path.normpath(path) for path in paths]

    def _confine(self, path: Path) -> Path:
        if not any(path.resolve().is_relative_to(root) for root in self._roots):
            raise Unfit(f"{path} is outside the project; run the import from a folder that holds it")
        return path


@dataclass(frozen=True)
class Choices:
    format: str | None = None
    inputs: Sequence[str] = ()
    expected: str | None = None
    match: str = "contains"


@dataclass(frozen=True)
class Note:
    kind: Kind
    file: str
    place: str
    reason: str


@dataclass
class Conversion:
    cases: list[Case] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    tests: int = 0
    # Templates and defaults let a small file stand for a great deal of text.
    size: int = 0

    @contextmanager
    def draft(self, file: str, place: str) -> Iterator["Draft"]:
        """One test. It ends as a case or as a note, never as nothing."""
        self.tests += 1
        if self.tests > MAX_TESTS:
            raise TooMuch(f"there are more than {MAX_TESTS:,} tests")
        draft = Draft(self, file, place)
        try:
            yield draft
            self.cases.append(draft.case())
        except Unfit as error:
            self.notes.append(Note("skipped", file, place, str(error)))

    def spend(self, size: int) -> None:
        self.size += size
        if self.size > MAX_SIZE:
            raise TooMuch(f"its tests come to more than {MAX_SIZE >> 20} MB")


@dataclass
class Draft:
    conversion: Conversion
    file: str
    place: str
    name: Any = None
    input: Any = None
    description: Any = None
    turns: list[Fields] = field(default_factory=list)
    checks: list[Fields] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)

    def note(self, kind: Kind, reason: str) -> None:
        self.conversion.spend(OVERHEAD + len(reason))
        self.conversion.notes.append(Note(kind, self.file, self.place, reason))

    def unread(self, record: Fields, known: str) -> None:
        """Lists each field with a value, other than those that were carried or that test nothing."""
        for key, value in record.items():
            if key not in known.split() and value not in (None, "", [], {}):
                self.note("dropped", f"{key}: a case has no such field")

    def case(self) -> Case:
        turns = [{key: value for key, value in turn.items() if value != []} for turn in self.turns]
        input, checks = self.input, self.checks
        if len(turns) == 1:
            input, checks, turns = turns[0].get("input"), [*turns[0].get("checks", []), *checks], []
        if not turns and (input is None or not as_text(input).strip()):
            raise Unfit("it has no input")
        if not (checks or any("checks" in turn for turn in turns)):
            raise Unfit("it has no check that can be carried over")
        fields = {"id": "unnamed", "input": input, "turns": turns, "checks": checks, "tags": self.tags}
        fields |= {"description": self.description or None, "origin": {"source": self.file}}
        try:
            case = Case.model_validate({k: v for k, v in fields.items() if v not in (None, [])})
            self.conversion.spend(len(line := json.dumps(fields, ensure_ascii=False)))
            # A line that the dataset refuses would stop the whole import.
            json_object(line)
        except ValueError as error:
            raise Unfit("; ".join(explain(error))) from None
        # From the content, not the position, so that an id survives a reordering of the source.
        digest = hashlib.sha256(case.substance.encode()).hexdigest()[:6]
        words = _slug(turns[0]["input"] if turns else input)[:5]
        id = "-".join(_slug(self.name or ""))[:100] or "-".join([*words, digest])[-100:]
        return Case.model_validate(case.model_dump(by_alias=True, exclude_unset=True) | {"id": id})


def _slug(value: Any) -> list[str]:
    return re.findall(r"\w+", as_text(value).lower())


@cache
def _checks() -> TypeAdapter[Any]:
    return TypeAdapter(AnyCheck)


def valid(check: Fields) -> Fields:
    try:
        _checks().validate_python(check)
    except ValidationError as error:
        raise Unfit("; ".join(explain(error))) from None
    return check


def spelt(key: str) -> str:
    return to_snake(re.sub(r"\s+", "_", key.strip()))


def record(value: Any) -> Fields:
    """An object with its own keys in snake case. Nothing gives an empty one."""
    if not isinstance(value, dict | None):
        raise Unfit(f"expected an object, not {quote(value, 40)}")
    fields: Fields = {}
    for key, item in (value or {}).items():
        if (other := fields.setdefault(spelt(key), item)) is not item and other != item:
            raise Unfit(f"the key {spelt(key)!r} is given twice, in two spellings")
    return fields


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def exact_call(name: Any, args: Any) -> Fields:
    """A call with just these arguments, none of which is read as a matcher."""
    if not isinstance(args, dict):
        raise Unfit(f"the arguments of {name} are not an object")
    return {"name": name, "args": literal(args), "no_other_args": True}


def reference(answer: Any) -> Fields:
    return {"scorer": "judge", "rubric": "reference", "reference": as_text(answer).strip()}
