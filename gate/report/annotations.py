"""Workflow commands that mark lines in a pull request: the culprits, and the dataset's."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from gate.report import causes, words
from gate.text import clip, count, plain
from gate.verdict.results import RED, Cause, Result

# GitHub shows 10 of each severity for a step, and 4,096 UTF-16 units of each.
_MOST = 10
_LONGEST = 2_000


class _Annotation(NamedTuple):
    severity: str
    line: int | None
    title: str
    message: str
    # None for the dataset.
    cause: Cause | None = None


def annotations(result: Result, path: str | None) -> str:
    """`path` is the dataset's, from the top of the repository, or None if it lies outside."""
    commands, seen = [], Counter[str]()
    for severity, line, title, message, cause in _found(result):
        seen[severity] += 1
        if seen[severity] <= _MOST:
            file = plain(cause.file) if cause else path
            end = cause and cause.last_line > cause.line and cause.last_line
            fields = {
                "file": file,
                "line": file and line,
                "endLine": file and end,
                "title": plain(clip(title, 120)),
            }
            listed = ",".join(f"{key}={_property(str(value))}" for key, value in fields.items() if value)
            commands.append(f"::{severity} {listed}::{_data(plain(message[:_LONGEST])[:_LONGEST])}\n")
    return "".join(commands)


def _found(result: Result) -> Iterator[_Annotation]:
    yield from _culprits(result)
    if result.dataset and result.error:
        for problem in re.finditer(rf"(?m)^{re.escape(result.dataset)}:([0-9]{{1,9}}): (.*)", result.error):
            yield _Annotation("error", int(problem[1]), "The dataset did not load", problem[2])
    for weakening in result.weakenings:
        severity = "error" if weakening.breaks and not result.weakening_allowed else "warning"
        # The others are about settings, not about the dataset.
        if weakening.case or weakening.line:
            yield _Annotation(severity, weakening.line, "This weakens the gate", weakening.text)
    for case in words.worst_first(result):
        if case.status in RED:
            message = "\n".join(words.explanation(case))
            yield _Annotation("error", case.line, f"{words.status(case).capitalize()}: {case.id}", message)


def _culprits(result: Result) -> Iterator[_Annotation]:
    broken: dict[tuple[str, int], tuple[Cause, list[str]]] = {}
    for case in result.cases:
        for cause in case.search.causes if case.search else []:
            said = f"{case.id}: {case.example.reason if case.example else ''}\n{causes.evidence(cause)}"
            broken.setdefault((cause.file, cause.line), (cause, []))[1].append(said)
    for cause, messages in broken.values():
        yield _Annotation(
            "error", cause.line, f"This breaks {count(len(messages), 'case')}", "\n\n".join(messages), cause
        )


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
