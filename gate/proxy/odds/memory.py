"""What is known of the replies to one request, and when a new reply has joined one of them."""

import asyncio
from dataclasses import dataclass, field
from math import exp, inf

from gate.proxy.cache import Answer
from gate.proxy.odds.sampler import Sampler, Token
from gate.proxy.odds.wire import tokens_in
from gate.trace.dialects.base import Reply

CERTAIN = 0.999
# Finding out whether a reply has to end costs about as much as two tokens.
_LEAST_SAVING = 3
# Rivals can show a token to be certain only at a low temperature. They add little only to a slow token.
_LOW_TEMPERATURE, _SLOW_TOKEN_SECONDS = 0.5, 0.03
_MOST_LISTED = 100


@dataclass
class Known:
    tokens: list[Token]
    reply: Reply
    answer: Answer
    sampler: Sampler
    # The chance that it ends where it did. That is asked only once the request comes again.
    ending: float | None = None

    @property
    def texts(self) -> list[str]:
        return [token.text for token in self.tokens]

    def open(self, ending: float) -> float:
        """How many leading tokens have to be drawn before the rest is certain."""
        rest, at = ending, len(self.tokens)
        while at and (rest := rest * self.sampler.chance(self.tokens[at - 1])) >= CERTAIN:
            at -= 1
        return at if ending >= CERTAIN else inf

    @property
    def may_save_time(self) -> bool:
        open = int(self.open(1))
        # A rough chance that another seed gets that far. A low temperature favours what was drawn once.
        reach = exp(min(1, self.sampler.temperature) * sum(token.logprob for token in self.tokens[:open]))
        saved = len(self.tokens) - open
        return saved >= _LEAST_SAVING and reach * saved >= 1


@dataclass
class Memory:
    """Of one request, whatever its seed."""

    replies: list[Known] = field(default_factory=list)
    # The likeliest next tokens, by the tokens before them.
    listed: dict[tuple[str, ...], list[tuple[str, float]]] = field(default_factory=dict)
    was_asked: bool = False
    had_rivals: bool = False
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def takes_rivals(self) -> bool:
        """Whether to ask for them now. That is done once, for a request that has come again."""
        if self.had_rivals or not self.replies:
            return False
        first = self.replies[0]
        is_slow = first.answer.seconds > _SLOW_TOKEN_SECONDS * len(first.tokens)
        is_short = len(first.tokens) <= _MOST_LISTED
        self.had_rivals = is_slow and is_short and first.sampler.temperature < _LOW_TEMPERATURE
        return self.had_rivals

    def with_rivals(self, tokens: list[Token]) -> list[Token]:
        filled, before = list(tokens), tuple[str, ...]()
        for at, token in enumerate(tokens):
            if before not in self.listed:
                break
            filled[at] = token._replace(rivals=tuple(e for e in self.listed[before] if e[0] != token.text))
            before += (token.text,)
        return filled

    def learn(self, tokens: list[Token]) -> None:
        for at, token in enumerate(tokens[:_MOST_LISTED]):
            listed = sorted([(token.text, token.logprob), *token.rivals], key=lambda each: -each[1])
            self.listed[tuple(each.text for each in tokens[:at])] = listed
        for known in self.replies:
            known.tokens = self.with_rivals(known.tokens)


class Follower:
    """Reads a stream, until it has joined a known reply."""

    def __init__(self, known: list[Known], stops: bool) -> None:
        self._ways = [(each.texts, each.open(each.ending), each) for each in known if each.ending]
        self._stops, self._unread = stops, b""
        self.tokens: list[Token] = []
        self.joined: Known | None = None
        self(b"")

    def __call__(self, piece: bytes) -> bool:
        lines, _, self._unread = (self._unread + piece).rpartition(b"\n")
        start, new = len(self.tokens), tokens_in(lines)
        self.tokens += new
        if not self.joined:
            texts, count = [token.text for token in new], len(self.tokens)
            self._ways = [way for way in self._ways if way[0][start:count] == texts]
            self.joined = next((known for _, open, known in self._ways if open <= count), None)
        return self._stops and self.joined is not None
