"""Finds what an answer states that nothing the agent was given supports."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Any

from gate.records.checks.text import Claim, Grounded
from gate.records.text import as_text, quote
from gate.records.traces import ModelCall, ToolCall
from gate.records.values import fold, tidy
from gate.scoring.findings import NO_ANSWER, Finding, unknown, worst
from gate.scoring.scope import Scope
from gate.scoring.structured import read_json
from gate.scoring.text import holds

# Apostrophes and emphasis are everywhere, so within those marks only a capital starts a title.
_QUOTE = re.compile(
    r"""(?<!\d)"([^"]{1,300})"|«([^«»]{1,300})»
    |(?<!\w)'([A-Z](?:[^']|'(?=\w)){1,300}?)'(?!\w)|(?<![\w*])\*([A-Z][^*]{1,300}?)(?<![\s:])\*(?![\w*])""",
    re.VERBOSE,
)
_TOKEN = re.compile(r"[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
# 2nd, 10am, 3-day and 2024-05-20 are numbers, not ids.
_MEASURE = re.compile(r"[0-9]+(?:-[0-9]+)*(?:[A-Za-z]{1,3}|(?:-[A-Za-z]+)+)?")
_NUMBER = re.compile(r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?")
_LIST_MARK = re.compile(r"(?m)^[ \t#*]{0,12}[0-9]{1,2}[.)](?=\**[ \t])")
_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_WORD = re.compile(rf"\b({'|'.join(_WORDS)})\b")
_NOUNS = {"quotes": "a quoted title", "ids": "an id", "numbers": "a number"}


def grounded(check: Grounded, scope: Scope) -> Finding | None:
    return worst(_grounded(check, turn) for turn in scope.turns)


def _grounded(check: Grounded, scope: Scope) -> Finding | None:
    if (answer := scope.trace.answer) is None:
        return NO_ANSWER
    sources = _Sources(scope, check.allow)
    claims = dict.fromkeys(claim for text in _texts(answer, keys=False) for claim in _claims(text))
    invented = [
        (kind, text) for kind, text in claims if kind in check.kinds and not sources.support(kind, text)
    ]
    if not invented:
        return None
    listed = ", ".join(quote(text, 80) for _, text in invented[:5])
    if gap := scope.trace.blind or sources.gap:
        return unknown(f"no source was found for {listed}, but {gap}")
    reason = f"the answer states {listed}, which no input, prompt or tool result holds"
    return Finding("ungrounded", reason, f"the answer invents {_NOUNS[invented[0][0]]}")


def _claims(text: str) -> Iterator[tuple[Claim, str]]:
    text = tidy(_LIST_MARK.sub("", text))
    for found in _QUOTE.finditer(text):
        if title := found[found.lastindex or 0].strip(" .,;:!?*_"):
            yield "quotes", title
    yield from (("ids", token) for token in _TOKEN.findall(text) if _is_id(token))
    rest = _TOKEN.sub(lambda found: " " if _is_id(found[0]) else found[0], text)
    yield from (("numbers", number) for number in _NUMBER.findall(rest))


def _is_id(token: str) -> bool:
    return not token.isalpha() and any(map(str.isdigit, token)) and not _MEASURE.fullmatch(token)


def _texts(text: str, keys: bool) -> list[str]:
    """JSON's own quotes and escapes are not part of what it says."""
    value = read_json(text, bare=True) if text.lstrip()[:1] in ("{", "[", '"') else None
    if isinstance(value, dict | list) or (keys and isinstance(value, str)):
        return list(_leaves(value, keys))
    if keys or "```" not in text:
        return [text]
    parts = text.split("```")
    blocks = (_texts(block.removeprefix("json"), keys) for block in parts[1::2])
    return [*parts[::2], *(leaf for block in blocks for leaf in block)]


def _leaves(value: Any, keys: bool) -> Iterator[str]:
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, dict):
            stack += [*(item if keys else ()), *reversed(item.values())]
        elif isinstance(item, list):
            stack += reversed(item)
        else:
            yield as_text(item)


class _Sources:
    """All that the agent was told up to the end of a turn. What it said itself is no source."""

    def __init__(self, scope: Scope, allowed: list[str]) -> None:
        inputs = [*scope.earlier_inputs, scope.trace.input]
        self._told = [*allowed, *(as_text(given) for given in inputs if given is not None)]
        self.gap = "the trace does not record the input" if None in inputs else None
        for step in (*scope.earlier, *scope.trace.steps):
            if isinstance(step, ModelCall) and step.prompt:
                self._told += [sent.content for sent in step.prompt.messages if sent.role != "assistant"]
            elif isinstance(step, ToolCall) and not step.is_answer:
                if step.result is None:
                    self.gap = f"the trace does not record the result of {step.name}"
                self._told.append(step.result or "")

    def support(self, kind: Claim, text: str) -> bool:
        if kind == "numbers":
            return Decimal(text.replace(",", "")) in self._numbers
        # In a row of values, a comma after an id's last digit is no decimal point.
        return holds(self._spaced, fold(text.replace(",", ", ")), whole_words=True)

    @cached_property
    def _text(self) -> str:
        return fold(
            " | ".join(leaf for text in dict.fromkeys(self._told) for leaf in _texts(text, keys=True))
        )

    @cached_property
    def _spaced(self) -> str:
        return tidy(self._text.replace(",", ", "))

    @cached_property
    def _numbers(self) -> set[Decimal | int]:
        # A comma may group thousands or separate values, so both readings count.
        written = {*_NUMBER.findall(self._text), *_NUMBER.findall(self._spaced)}
        spelt = {_WORDS.index(word) for word in _WORD.findall(self._text)}
        return {*(Decimal(number.replace(",", "")) for number in written), *spelt}
