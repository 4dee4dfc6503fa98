"""Finishes a reply from memory once the rest of it cannot go another way.

A request that was answered before is streamed with the trial's own seed. As soon as its tokens are those
that began a known reply, and what followed them there is certain, that reply is the answer.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import NamedTuple

from gate.proxy.cache import Answer, comparable
from gate.proxy.faults import Fault
from gate.proxy.odds.sampler import Sampler, Token
from gate.proxy.odds.wire import WITH_ODDS, as_stream, is_streamed, tokens_in, without_odds
from gate.store.decoding import load_json
from gate.trace.dialects import DIALECTS
from gate.trace.dialects.base import Body, BrokenReply, Reply

CERTAIN = 0.999
# Finding out whether a reply has to end costs about as much as two tokens.
_LEAST_SAVING = 3
# A case's trials run close together, so older requests do not come again.
_MOST_REQUESTS, _MOST_REPLIES = 256, 16
# These of a model's shortcuts are run to their end all the same, to see that the odds told the truth.
_CHECKED = (3, 20, 40, 80, 160, 320, 640, 1280)
# What is taken from the odds of the end, as a logarithm, where they were read after other tokens.
_RESPELT_MARGIN = 3
_END_OF_REPLY = re.compile(r"<\S+>|")
Enough = Callable[[bytes], bool]
Post = Callable[[str, Body, Enough | None], Awaitable[Answer]]


class _Known(NamedTuple):
    tokens: list[str]
    # After this many, the rest is certain.
    open: float
    answer: Answer


class _Follower:
    """Reads a stream, until it has joined a known reply."""

    def __init__(self, known: list[_Known], stops: bool) -> None:
        self._known, self._stops = known, stops
        self._tokens: list[str] = []
        self._unread = b""
        self.joined = next((each for each in known if not each.open), None)

    def __call__(self, piece: bytes) -> bool:
        lines, _, self._unread = (self._unread + piece).rpartition(b"\n")
        if self._known and not self.joined:
            self._tokens += [token.text for token in tokens_in(lines)]
            self._known = [each for each in self._known if each.tokens[: len(self._tokens)] == self._tokens]
            self.joined = next((each for each in self._known if each.open <= len(self._tokens)), None)
        return self._stops and self.joined is not None


class Shortcuts:
    def __init__(self, post: Post, version: str) -> None:
        self._post, self._version = post, version
        self._known: dict[str, list[_Known]] = {}
        self._parameters: dict[str, str | None] = {}
        self.taken: Counter[str] = Counter()
        # Models that give no odds, or wrong ones.
        self._ordinary: set[str] = set()
        self.notes: list[str] = []

    async def ask(self, path: str, body: Body) -> Answer:
        model = str(body.get("model"))
        is_chat = path in ("/api/chat", "/v1/chat/completions")
        if not is_chat or model in self._ordinary or body.get("logprobs") or body.get("top_logprobs"):
            return await self._post(path, body, None)
        native, key = DIALECTS[path].native, _key(path, body)
        known = self._known.get(key, [])
        is_checked = self.taken[model] + 1 in _CHECKED
        follower = _Follower(known, stops=not is_checked)
        streamed = is_streamed(body, native)
        if not follower.joined or is_checked:
            sent = (as_stream(body, native) if known else body) | WITH_ODDS
            answer = await self._post(path, sent, follower if known else None)
        if follower.joined:
            self.taken[model] += 1
            if not is_checked:
                return follower.joined.answer
        tokens = tokens_in(answer.body) if answer.status == 200 else []
        if not (reply := _whole(path, answer)):
            # An error looks different in a stream, and the agent is to get its own kind.
            return await self._post(path, body, None) if tokens or (known and not streamed) else answer
        if not tokens and not known:
            self._ordinary |= {model} if (reply.output_tokens or 0) > 1 else set()
            return answer
        plain = without_odds(answer, native, streamed or bool(known), streamed)
        if not follower.joined:
            await self._remember(key, path, body, tokens, reply, plain)
        elif follower.joined.tokens != [token.text for token in tokens]:
            self._ordinary.add(model)
            self.notes.append(
                f"{model} went another way than its odds allowed, so its later replies were all asked for."
            )
        return plain

    async def _remember(
        self, key: str, path: str, body: Body, tokens: list[Token], reply: Reply, answer: Answer
    ) -> None:
        """The end of a reply is a token too, and has no odds."""
        is_cut = reply.finish == "length"
        if len(tokens) + (not is_cut) != reply.output_tokens or not (
            sampler := await self._sampler(path, body)
        ):
            return
        texts, chances = [token.text for token in tokens], [sampler.chance(token) for token in tokens]
        known = self._known.pop(key, [])
        if len(tokens) - _open(chances, 1) >= _LEAST_SAVING and all(each.tokens != texts for each in known):
            ending = 1 if is_cut else await self._chance_of_ending(path, body, tokens, reply, sampler)
            # One that may go on is kept too, so that nobody asks about its end again.
            open = _open(chances, ending) if ending >= CERTAIN else inf
            known = [*known[1 - _MOST_REPLIES :], _Known(texts, open, answer)]
        self._known[key] = known
        if len(self._known) > _MOST_REQUESTS:
            del self._known[next(iter(self._known))]

    async def _sampler(self, path: str, body: Body) -> Sampler | None:
        if (model := str(body.get("model"))) not in self._parameters:
            shown = await self._object("/api/show", {"model": model})
            self._parameters[model] = str(shown.get("parameters", "")) if shown else None
        if (parameters := self._parameters[model]) is None:
            return None
        return Sampler.of(body, DIALECTS[path].native, parameters, self._version)

    async def _chance_of_ending(
        self, path: str, body: Body, tokens: list[Token], reply: Reply, sampler: Sampler
    ) -> float:
        """A grammar makes the model go on for one token, whose odds list the end among its rivals."""
        shown = await self._object(path, {**body, "stream": False, "_debug_render_only": True})
        rendered = shown.get("_debug_info") or {}
        if not rendered.get("rendered_template") or rendered.get("image_count"):
            return 0
        probe: Body = {key: body[key] for key in ("model", "keep_alive", "shift") if key in body}
        probe["prompt"] = rendered["rendered_template"] + "".join(token.text for token in tokens)
        # The agent's own options, since others could make the server load the model again.
        probe["options"] = {**(body.get("options") or {} if DIALECTS[path].native else {}), "num_predict": 1}
        said = await self._object(
            "/api/generate", probe | WITH_ODDS | {"raw": True, "stream": False, "format": "json"}
        )
        forced = tokens_in(json.dumps(said).encode())
        # The model may have spelt its text in other tokens than the server now reads it in.
        respelt = abs((said.get("prompt_eval_count") or 0) - (reply.input_tokens or 0) - len(tokens))
        if not (forced and forced[0].rivals) or respelt > len(tokens) / 4:
            return 0
        sampler = replace(sampler, handicap=sampler.handicap + _RESPELT_MARGIN * bool(respelt))
        (text, logprob), *others = forced[0].rivals
        end = Token(text, logprob, ((forced[0].text, forced[0].logprob), *others))
        return sampler.chance(end) if _END_OF_REPLY.fullmatch(text) else 0

    async def _object(self, path: str, body: Body) -> Body:
        """Empty on any failure, which costs only a shortcut."""
        with suppress(Fault, ValueError, TypeError):
            answer = await self._post(path, body, None)
            return dict(load_json(answer.body)) if answer.status == 200 else {}
        return {}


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


def _open(chances: list[float], of_ending: float) -> int:
    """How many leading tokens have to be drawn before the rest is certain."""
    rest, at = of_ending, len(chances)
    while at and rest * chances[at - 1] >= CERTAIN:
        rest, at = rest * chances[at - 1], at - 1
    return at
