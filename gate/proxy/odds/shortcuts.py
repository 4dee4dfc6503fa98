"""Asks for a reply with its odds, and finishes it from memory once the rest of it cannot go another way.

A request that was answered before is streamed with the trial's own seed. As soon as its tokens are those
that began a known reply, and what followed them there is certain, that reply is the answer.
"""

import asyncio
import hashlib
import json
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import exp, inf

from gate.proxy.cache import Answer, comparable
from gate.proxy.odds.choices import Choices, Interest
from gate.proxy.odds.probes import Post, Probes
from gate.proxy.odds.sampler import Sampler, Token
from gate.proxy.odds.wire import WITH_ODDS, as_stream, is_streamed, tokens_in, without_odds
from gate.trace.dialects import DIALECTS
from gate.trace.dialects.base import Body, BrokenReply, Reply
from gate.trace.reader import read_tools

CERTAIN = 0.999
# Finding out whether a reply has to end costs about as much as two tokens.
_LEAST_SAVING = 3
# A case's trials run close together, so older requests do not come again.
_MOST_REQUESTS, _MOST_REPLIES = 256, 16
# These of a model's shortcuts are run to their end all the same, to see that the odds told the truth.
_CHECKED = (3, 20, 40, 80, 160, 320, 640, 1280)


@dataclass
class _Known:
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
class _Memory:
    """Of one request, whatever its seed."""

    replies: list[_Known] = field(default_factory=list)
    # The likeliest next tokens, by the tokens before them.
    listed: dict[tuple[str, ...], list[tuple[str, float]]] = field(default_factory=dict)
    was_asked: bool = False
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def with_rivals(self, tokens: list[Token]) -> list[Token]:
        filled, before = list(tokens), tuple[str, ...]()
        for at, token in enumerate(tokens):
            if before not in self.listed:
                break
            filled[at] = token._replace(rivals=tuple(e for e in self.listed[before] if e[0] != token.text))
            before += (token.text,)
        return filled

    def learn(self, tokens: list[Token]) -> None:
        for at, token in enumerate(tokens):
            listed = sorted([(token.text, token.logprob), *token.rivals], key=lambda each: -each[1])
            self.listed[tuple(each.text for each in tokens[:at])] = listed


class _Follower:
    """Reads a stream, until it has joined a known reply."""

    def __init__(self, known: list[_Known], stops: bool) -> None:
        self._ways = [(each.texts, each.open(each.ending), each) for each in known if each.ending]
        self._stops, self._unread = stops, b""
        self._tokens: list[str] = []
        self.joined: _Known | None = None
        self(b"")

    def __call__(self, piece: bytes) -> bool:
        lines, _, self._unread = (self._unread + piece).rpartition(b"\n")
        if self._ways and not self.joined:
            self._tokens += [token.text for token in tokens_in(lines)]
            self._ways = [way for way in self._ways if way[0][: len(self._tokens)] == self._tokens]
            self.joined = next((known for _, open, known in self._ways if open <= len(self._tokens)), None)
        return self._stops and self.joined is not None


class Shortcuts:
    def __init__(self, post: Post, version: str, is_parallel: Callable[[], bool] = bool) -> None:
        self._post, self._probes, self._is_parallel = post, Probes(post, version), is_parallel
        self._memories: dict[str, _Memory] = {}
        self.taken: Counter[str] = Counter()
        # Models that give no odds, or wrong ones.
        self._ordinary: set[str] = set()
        self.notes: list[str] = []

    async def ask(self, path: str, body: Body, interest: Interest) -> Answer:
        model, is_chat = str(body.get("model")), path in ("/api/chat", "/v1/chat/completions")
        is_the_agents = body.get("logprobs") or body.get("top_logprobs")
        if not is_chat or is_the_agents or model in self._ordinary:
            return await self._post(path, body, None)
        memory = self._recall(path, body) if interest.recurs else _Memory()
        async with memory.turn:
            # The others would only queue in the server, and be sent before anything is known.
            if not (memory.was_asked or self._is_parallel()) and await self._probes.runs_weights(model):
                memory.was_asked = True
                return await self._ask(path, body, interest, memory)
            for known in memory.replies:
                await self._learn_ending(path, body, known)
        return await self._ask(path, body, interest, memory)

    def _recall(self, path: str, body: Body) -> _Memory:
        key = _key(path, body)
        memory = self._memories[key] = self._memories.pop(key, _Memory())
        if len(self._memories) > _MOST_REQUESTS:
            del self._memories[next(iter(self._memories))]
        return memory

    async def _ask(self, path: str, body: Body, interest: Interest, memory: _Memory) -> Answer:
        model, native, is_repeat = str(body.get("model")), DIALECTS[path].native, bool(memory.replies)
        is_checked = self.taken[model] + 1 in _CHECKED
        follower = _Follower(memory.replies, stops=not is_checked)
        streamed = is_streamed(body, native)
        if not follower.joined or is_checked:
            sent = (as_stream(body, native) if is_repeat else body) | WITH_ODDS
            answer = await self._post(path, sent, follower if is_repeat else None)
        if follower.joined:
            self.taken[model] += 1
            if not is_checked:
                return follower.joined.answer
        tokens = tokens_in(answer.body) if answer.status == 200 else []
        if not (reply := _whole(path, answer)):
            if refused := b"logprobs" in answer.body and answer.status != 200:
                self._ordinary.add(model)
            # An error looks different in a stream, and the agent is to get its own kind.
            is_ours = refused or tokens or (is_repeat and not streamed)
            return await self._post(path, body, None) if is_ours else answer
        if not tokens and not is_repeat:
            self._ordinary |= {model} if (reply.output_tokens or 0) > 1 else set()
            return answer
        plain = without_odds(answer, native, streamed or is_repeat, streamed)
        if follower.joined and follower.joined.texts != [token.text for token in tokens]:
            self._ordinary.add(model)
            self.notes.append(
                f"{model} went another way than its odds allowed, so its later replies were all asked for."
            )
            return plain
        if not (sampler := await self._probes.sampler(path, body)):
            return plain
        return await self._study(path, body, interest, memory, _Known(tokens, reply, plain, sampler))

    async def _study(self, path: str, body: Body, interest: Interest, memory: _Memory, new: _Known) -> Answer:
        """Remembers a reply, and gives it with the choices in it."""
        tools = [tool.name for tool in read_tools(DIALECTS[path].offered(body)) or []]
        choices = Choices(new.tokens, new.reply.message, tools, new.sampler, interest)
        new.tokens = memory.with_rivals(new.tokens)
        if lacking := [at for at in choices.places if not new.tokens[at].rivals]:
            if interest.recurs and not new.reply.message.calls:
                # The next probe makes the server forget the text that this one has to read.
                await self._learn_ending(path, body, new)
            memory.learn(await self._probes.with_rivals(path, body, max(lacking) + 1))
            new.tokens = memory.with_rivals(new.tokens)
        if (made := choices.made(new.tokens)) is not None:
            new.answer = replace(new.answer, choices=[each.model_dump() for each in made])
        if all(each.texts != new.texts for each in memory.replies):
            memory.replies = [*memory.replies[1 - _MOST_REPLIES :], new]
        return new.answer

    async def _learn_ending(self, path: str, body: Body, known: _Known) -> None:
        """The end of a reply is a token too, and has no odds."""
        if known.ending is not None:
            return
        tokens, reply, is_cut = known.tokens, known.reply, known.reply.finish == "length"
        if len(tokens) + (not is_cut) != reply.output_tokens or not known.may_save_time:
            known.ending = 0
        elif is_cut:
            known.ending = 1
        else:
            known.ending = await self._probes.chance_of_ending(path, body, tokens, reply, known.sampler)


def _key(path: str, body: Body) -> str:
    options = body.get("options")
    seedless = {
        **body,
        "seed": None,
        "options": {**options, "seed": None} if isinstance(options, dict) else None,
    }
    return hashlib.sha256(json.dumps([path, comparable(seedless)]).encode()).hexdigest()


def _whole(path: str, answer: Answer) -> Reply | None:
    with suppress(BrokenReply):
        return DIALECTS[path].read_reply(answer.body) if answer.status == 200 else None
    return None
