"""Asks for a reply with its odds, and finishes it from memory once the rest of it cannot go another way.

A request that was answered before is streamed with the trial's own seed. As soon as its tokens are those
that began a known reply, and what followed them there is certain, that reply is the answer.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from math import inf

from gate.proxy.cache import Answer, comparable
from gate.proxy.odds.choices import Choices, Interest
from gate.proxy.odds.memory import Follower, Known, Memory
from gate.proxy.odds.probes import Post, Probes
from gate.proxy.odds.wire import WITH_ODDS, WITH_RIVALS, as_stream, is_streamed, tokens_in, without_odds
from gate.trace.dialects import DIALECTS
from gate.trace.dialects.base import Body, BrokenReply, Reply
from gate.trace.reader import read_tools

# A case's trials run close together, so older requests do not come again.
_MOST_REQUESTS, _MOST_REPLIES = 256, 16
# These of a model's shortcuts are run to their end all the same, to see that the odds told the truth.
_CHECKED = (3, 30, 100, 300, 1000, 3000, inf)


class Shortcuts:
    def __init__(self, post: Post, version: str, is_parallel: Callable[[], bool] = bool) -> None:
        self._post, self._probes, self._is_parallel = post, Probes(post, version), is_parallel
        self._memories: dict[str, Memory] = {}
        self.taken: Counter[str] = Counter()
        self._checks: Counter[str] = Counter()
        # Models that give no odds, or wrong ones.
        self._ordinary: set[str] = set()
        self.notes: list[str] = []

    async def ask(self, path: str, body: Body, interest: Interest) -> Answer:
        model, is_chat = str(body.get("model")), path in ("/api/chat", "/v1/chat/completions")
        is_the_agents = body.get("logprobs") or body.get("top_logprobs")
        if not is_chat or is_the_agents or model in self._ordinary:
            return await self._post(path, body, None)
        memory = self._recall(path, body) if interest.recurs else Memory()
        async with memory.turn:
            # The others would only queue in the server, and be sent before anything is known.
            if not (memory.was_asked or self._is_parallel()) and await self._probes.runs_weights(model):
                memory.was_asked = True
                return await self._ask(path, body, interest, memory)
            for known in memory.replies:
                await self._learn_ending(path, body, known)
        return await self._ask(path, body, interest, memory)

    def _recall(self, path: str, body: Body) -> Memory:
        key = _key(path, body)
        memory = self._memories[key] = self._memories.pop(key, Memory())
        if len(self._memories) > _MOST_REQUESTS:
            del self._memories[next(iter(self._memories))]
        return memory

    async def _ask(self, path: str, body: Body, interest: Interest, memory: Memory) -> Answer:
        model, native, is_repeat = str(body.get("model")), DIALECTS[path].native, bool(memory.replies)
        is_checked = self.taken[model] + 1 >= _CHECKED[self._checks[model]]
        follower = Follower(memory.replies, stops=not is_checked)
        streamed = is_streamed(body, native)
        if not follower.joined or is_checked:
            odds = WITH_RIVALS if memory.takes_rivals() else WITH_ODDS
            sent = (as_stream(body, native) if is_repeat else body) | odds
            answer = await self._post(path, sent, follower if is_repeat else None)
            if odds is WITH_RIVALS:
                memory.learn(follower.tokens)
        if follower.joined:
            self.taken[model] += 1
            if not is_checked:
                return follower.joined.answer
            self._checks[model] = sum(number <= self.taken[model] for number in _CHECKED)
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
        return await self._study(path, body, interest, memory, Known(tokens, reply, plain, sampler))

    async def _study(self, path: str, body: Body, interest: Interest, memory: Memory, new: Known) -> Answer:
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

    async def _learn_ending(self, path: str, body: Body, known: Known) -> None:
        """The end of a reply is a token too, and has no odds."""
        if known.ending is not None or not known.may_save_time:
            return
        tokens, reply, is_cut = known.tokens, known.reply, known.reply.finish == "length"
        if len(tokens) + (not is_cut) != reply.output_tokens:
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
