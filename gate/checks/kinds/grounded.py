"""Finds what an answer states that nothing the agent was given supports."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Literal

from pydantic import Field

from gate.checks.base import AnswerCheck, Words
from gate.checks.findings import Finding, unknown, worst
from gate.checks.numbers import TOKEN, Number, is_id, numbers, without_ids, without_numbering
from gate.checks.prose import fold, holds, tidy, unmarked
from gate.checks.scope import Scope
from gate.checks.structured import read_json
from gate.store.decoding import leaves
from gate.text import as_text, quote
from gate.trace.gaps import missed_calls
from gate.trace.traces import ModelCall, ToolCall

Claim = Literal["quotes", "ids", "numbers"]
# Apostrophes and emphasis are everywhere, so within those marks only a capital starts a title.
_QUOTE = re.compile(
    r"""(?<!\d)"([^"]{1,300})"|[«《「『]([^«»《》「」『』]{1,300})[»》」』]
    |(?<!\w)'([A-Z](?:[^']|'(?=\w)){1,300}?)'(?!\w)|(?<![\w*])\*([A-Z][^*]{1,300}?)(?<![\s:])\*(?![\w*])""",
    re.VERBOSE,
)
_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_WORD = re.compile(rf"\b({'|'.join(_WORDS)})\b")
_NOUNS = {"quotes": "a quoted title", "ids": "an id", "numbers": "a number"}


class Grounded(AnswerCheck):
    """Each quoted title, id and number in the answer is in the input, the prompt or a tool's result."""

    scorer: Literal["grounded"]
    kinds: list[Claim] = Field(["quotes", "ids", "numbers"], min_length=1)
    allow: list[Words] = Field([], description="What the answer may say without a source.")

    def read(self, answer: str, scope: Scope) -> Finding | None:
        return worst([*map(self._in_turn, scope.turns), scope.unheard])

    def _in_turn(self, scope: Scope) -> Finding | None:
        sources = _Sources(scope, self.allow)
        claims = (claim for text in _texts(scope.trace.answer or "", keys=False) for claim in _claims(text))
        invented = {
            text: kind
            for kind, text, number in claims
            if kind in self.kinds and not sources.support(text, number)
        }
        if not invented:
            return None
        listed = ", ".join(quote(text, 80) for text in list(invented)[:5])
        if gap := missed_calls(scope.trace, None) or sources.gap:
            return unknown(f"no source was found for {listed}, but {gap}")
        reason = f"the answer states {listed}, which no input, prompt or tool result holds"
        return Finding("ungrounded", reason, f"the answer invents {_NOUNS[next(iter(invented.values()))]}")


def _claims(text: str) -> Iterator[tuple[Claim, str, Number | None]]:
    text = tidy(without_numbering(text))
    for found in _QUOTE.finditer(text):
        if title := unmarked(found[found.lastindex or 0]).strip(" .,;:!?*_\u3002\u3001"):
            yield "quotes", title, None
    text = unmarked(text)
    yield from (("ids", token, None) for token in TOKEN.findall(text) if is_id(token))
    yield from (("numbers", number.text, number) for number in numbers(without_ids(text)))


def _texts(text: str, keys: bool) -> list[str]:
    """JSON's own quotes and escapes are not part of what it says."""
    value = read_json(text, "bare") if text.lstrip()[:1] in ("{", "[", '"') else None
    if isinstance(value, dict | list) or (keys and isinstance(value, str)):
        return list(map(as_text, leaves(value, keys)))
    if keys or "```" not in text:
        return [text]
    parts = text.split("```")
    blocks = (_texts(block.removeprefix("json"), keys) for block in parts[1::2])
    return [*parts[::2], *(leaf for block in blocks for leaf in block)]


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

    def support(self, text: str, number: Number | None) -> bool:
        if number is None:
            # In a row of values, a comma after an id's last digit is no decimal point.
            return holds(self._spaced, fold(text.replace(",", ", ")), whole_words=True)
        whole = not self._numbers.isdisjoint(number.values.values())
        return whole or (bool(number.parts) and self._numbers.issuperset(number.parts))

    @cached_property
    def _leaves(self) -> list[str]:
        return [fold(leaf) for text in dict.fromkeys(self._told) for leaf in _texts(text, keys=True)]

    @cached_property
    def _spaced(self) -> str:
        return tidy(" | ".join(self._leaves).replace(",", ", "))

    @cached_property
    def _numbers(self) -> set[Decimal | int]:
        # A comma may group thousands, mark decimals or separate values, so each reading counts.
        written = [number for text in {*self._leaves, self._spaced} for number in numbers(text)]
        values = {value for number in written for value in (*number.values.values(), *number.parts)}
        spelt = {_WORDS.index(word) for word in _WORD.findall(self._spaced)}
        # A balance of -5 may be told as a debt of 5.
        return {*values, *map(abs, values), *spelt}
