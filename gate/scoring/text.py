"""Checks on the answer's text."""

import re

from gate.records.checks.text import Contains, Equals, Regex
from gate.records.text import clip, quote
from gate.records.values import fold, loose, search, tidy
from gate.scoring.findings import NO_ANSWER, Finding, worst
from gate.scoring.scope import Scope

# Between two letters or digits, or beside the point of a number: 17 is not a word of 17.5 or 1,017.
_INSIDE_WORD = re.compile(r"(?<=[^\W_])(?=[^\W_])|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)")


def contains(check: Contains, scope: Scope) -> Finding | None:
    said = [turn.trace.answer for turn in scope.turns] if check.none else []
    return worst([*(_forbidden(check, answer) for answer in said), _wanted(check, scope.trace.answer)])


def equals(check: Equals, scope: Scope) -> Finding | None:
    if (answer := scope.trace.answer) is None:
        return NO_ANSWER
    plain = loose if check.loose else str.strip
    if plain(answer) == plain(check.value):
        return None
    hint = ' ("loose": true would accept it)' if loose(answer) == loose(check.value) else ""
    reason = f"the answer is {quote(answer)}; expected {quote(check.value)}{hint}"
    return Finding("wrong_text", reason, "the answer is not the expected text")


def regex(check: Regex, scope: Scope) -> Finding | None:
    return worst(_matched(check, turn.trace.answer) for turn in (scope.turns if check.absent else [scope]))


def holds(text: str, part: str, whole_words: bool) -> bool:
    at = text.find(part)
    while whole_words and at >= 0 and (_joined(text, at) or _joined(text, at + len(part))):
        at = text.find(part, at + 1)
    return at >= 0


def _joined(text: str, at: int) -> bool:
    return _INSIDE_WORD.match(text, at) is not None


def _present(check: Contains, parts: list[str], answer: str) -> list[str]:
    plain = tidy if check.case_sensitive else fold
    text = plain(answer)
    return [part for part in parts if holds(text, plain(part), check.whole_words)]


def _wanted(check: Contains, answer: str | None) -> Finding | None:
    if answer is None:
        return NO_ANSWER
    required = [*filter(None, [check.value]), *(check.all or [])]
    present = _present(check, [*required, *(check.any or [])], answer)
    if missing := [part for part in required if part not in present]:
        lacks = " and ".join(map(quote, missing[:5]))
    elif check.any and set(check.any).isdisjoint(present):
        lacks = f"any of {quote(check.any)}"
    else:
        return None
    return Finding(
        "missing_text", f"the answer lacks {lacks}: {quote(answer)}", "the answer lacks expected text"
    )


def _forbidden(check: Contains, answer: str | None) -> Finding | None:
    if answer is None:
        return NO_ANSWER
    present = _present(check, check.none or [], answer)
    return _said(quote(present[0]), answer) if present else None


def _matched(check: Regex, answer: str | None) -> Finding | None:
    if answer is None:
        return NO_ANSWER
    found = search(check.pattern, answer)
    if check.absent:
        return _said(clip(found, 120), answer) if found else None
    if found:
        return None
    reason = f"the answer does not match /{clip(check.pattern, 120)}/: {quote(answer)}"
    return Finding("missing_text", reason, "the answer lacks expected text")


def _said(part: str, answer: str) -> Finding:
    reason = f"the answer holds {part}, which is forbidden: {quote(answer)}"
    return Finding("forbidden_text", reason, "the answer holds forbidden text")
