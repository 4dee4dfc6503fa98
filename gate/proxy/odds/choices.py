"""The choices in a reply that a check could care about, and how sure the model was of each.

They are whether to call a tool, which one, and some of its arguments. The rest is wording.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from math import exp, prod
from typing import NamedTuple

from gate.console import secrets
from gate.proxy.odds.sampler import Sampler, Token
from gate.text import call_text, clip
from gate.trace.messages import Call, Message
from gate.trace.traces import Choice

# A token that is this sure is not worth asking the server for its rivals.
_SURE = 0.97
# Asking means writing the reply again up to there, so it is done only near the start.
_MOST_TOKENS = 64
# A call whose name comes later follows from text, and was really decided there.
_LATEST_NAME = 24
# A longer value is wording.
_LONGEST_VALUE = 40
_OPENS_A_CALL = re.compile(r"\s*[<{\[]")
ANSWER, SOME_CALL = "an answer", "a tool call"


class Interest(NamedTuple):
    """What a trial wants from the odds."""

    # The request will likely come again with another seed.
    recurs: bool = False
    # The arguments that the case's checks name.
    arguments: frozenset[str] = frozenset()
    # One call too many could fail the case.
    extra_calls: bool = False


@dataclass(frozen=True)
class _Fork:
    """A token at which a step could have gone another way."""

    step: str
    at: int
    # Where a rival token leads. None if to the same step.
    leads_to: Callable[[str], str | None]


class Choices:
    def __init__(
        self, tokens: list[Token], reply: Message, tools: Sequence[str], sampler: Sampler, interest: Interest
    ) -> None:
        # The best guess is wanted here, and not the safest.
        self._sampler, self._tools, self._interest = replace(sampler, handicap=0), tools, interest
        self._text = "".join(token.text for token in tokens)
        self._starts = [0, *accumulate(len(token.text) for token in tokens)]
        names = (self._text.find(call.name) for call in reply.calls[:1])
        latest = self._starts[min(_LATEST_NAME, len(tokens))]
        self._are_known = bool(tools and tokens and not reply.thinking) and all(
            0 <= n < latest for n in names
        )
        forks = list(self._forks(reply)) if self._are_known else []
        self._steps = list(dict.fromkeys(fork.step for fork in forks))
        self._open = [fork for fork in forks if self._sampler.chance(tokens[fork.at]) < _SURE]

    @property
    def places(self) -> list[int]:
        """The tokens whose rivals are worth asking for."""
        return [fork.at for fork in self._open if fork.at < _MOST_TOKENS]

    def made(self, tokens: list[Token]) -> list[Choice] | None:
        """Given the tokens with those rivals. None if some chance is still not known."""
        if not (self._are_known and all(tokens[fork.at].rivals for fork in self._open)):
            return None
        return [self._choice(step, tokens) for step in self._steps]

    def _choice(self, step: str, tokens: list[Token]) -> Choice:
        losses = [self._loss(fork, tokens[fork.at]) for fork in self._open if fork.step == step]
        if (chance := prod(1 - loss for loss, _ in losses)) >= _SURE:
            return Choice(step=clip(step), chance=1)
        return Choice(step=clip(step), chance=max(0.01, round(chance, 2)), rival=clip(max(losses)[1]))

    def _loss(self, fork: _Fork, token: Token) -> tuple[float, str]:
        """The chance that another step was taken here, and the likeliest such step."""
        top = token.rivals[0][1]
        weights = [(exp((each - top) / self._sampler.temperature), text) for text, each in token.rivals]
        others = [
            (weight, step)
            for weight, text in weights
            # The same text can be spelt in other tokens.
            if not self._text.startswith(text, self._starts[fork.at]) and (step := fork.leads_to(text))
        ]
        share = sum(weight for weight, _ in others) / sum(weight for weight, _ in weights)
        return (1 - self._sampler.chance(token)) * share, others[0][1] if others else ""

    def _forks(self, reply: Message) -> Iterator[_Fork]:
        if reply.calls and _OPENS_A_CALL.match(self._text):
            yield _Fork(reply.calls[0].name, 0, lambda rival: None if _OPENS_A_CALL.match(rival) else ANSWER)
        elif self._interest.extra_calls and not (reply.calls or _OPENS_A_CALL.match(self._text)):
            yield _Fork(ANSWER, 0, lambda rival: SOME_CALL if _OPENS_A_CALL.match(rival) else None)
        start = 0
        for call in reply.calls:
            if (start := self._text.find(call.name, start)) < 0:
                return
            yield from self._within(call.name, start, call.name, self._tool_that_begins)
            start += len(call.name)
            yield from self._arguments(call, start)

    def _arguments(self, call: Call, after: int) -> Iterator[_Fork]:
        for key, value in call.args.items() if isinstance(call.args, dict) else ():
            spelt = value if isinstance(value, str) else json.dumps(value)
            is_read = key in self._interest.arguments or isinstance(value, int | float)
            # A rival shows how the value begins, in a form that masking would not know.
            if not is_read or len(spelt) > _LONGEST_VALUE or secrets().within(f"{key}={spelt}"):
                continue
            pair = re.compile(rf"\b{re.escape(key)}\W{{1,6}}?({re.escape(spelt)})")
            if found := pair.search(self._text, after):
                step = call_text(call.name, {key: value})
                yield from self._within(step, found.start(1), spelt, lambda begun: f"{begun}…")

    def _within(self, step: str, start: int, word: str, named: Callable[[str], str]) -> Iterator[_Fork]:
        """At each token of the word, and at those around it, where it could have begun or ended otherwise."""
        start, end = max(0, start - 1), start + len(word)

        def leads_to(begin: int, rival: str) -> str | None:
            begun = (self._text[:begin] + rival)[start:].strip(" \n\"':,}")
            is_same = not begun or begun == word or (begin == end and not re.match(r"\w", rival))
            return None if is_same else named(begun)

        first, last = (bisect_right(self._starts, place) - 1 for place in (start, end))
        for at in range(first, min(last + 1, len(self._starts) - 1)):
            yield _Fork(step, at, partial(leads_to, self._starts[at]))

    def _tool_that_begins(self, begun: str) -> str:
        fitting = [name for name in self._tools if name.startswith(begun)]
        return begun if begun in fitting else " or ".join(fitting[:3]) or f"{begun}…"
