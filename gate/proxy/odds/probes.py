"""Small requests that learn what a reply's own odds leave out."""

import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from gate.proxy.cache import Answer
from gate.proxy.faults import Fault
from gate.proxy.odds.sampler import Sampler, Token
from gate.proxy.odds.wire import WITH_RIVALS, as_stream, cut_after, tokens_in
from gate.store.decoding import load_json
from gate.trace.dialects import DIALECTS
from gate.trace.dialects.base import Body, Reply

# What is taken from the odds of the end, as a logarithm, where they were read after other tokens.
_RESPELT_MARGIN = 3
_END_OF_REPLY = re.compile(r"<\S+>|")
# It is shown each piece of a reply, and can end it.
Enough = Callable[[bytes], bool]
Post = Callable[[str, Body, Enough | None], Awaitable[Answer]]


class Probes:
    """A probe that fails gives nothing, and never fails the agent's call."""

    def __init__(self, post: Post, version: str) -> None:
        self._post, self._version = post, version
        self._shown: dict[str, Body] = {}

    async def runs_weights(self, model: str) -> bool:
        """A server that only speaks Ollama's API, or passes calls on, is not expected to tell odds."""
        return bool((await self._show(model)).get("model_info"))

    async def sampler(self, path: str, body: Body) -> Sampler | None:
        if not (shown := await self._show(str(body.get("model")))):
            return None
        return Sampler.of(body, DIALECTS[path].native, str(shown.get("parameters", "")), self._version)

    async def _show(self, model: str) -> Body:
        if model not in self._shown:
            self._shown[model] = await self._object("/api/show", {"model": model})
        return self._shown[model]

    async def with_rivals(self, path: str, body: Body, count: int) -> list[Token]:
        """The first tokens of the reply to this seed once more."""
        native = DIALECTS[path].native
        with suppress(Fault):
            answer = await self._post(
                path, as_stream(cut_after(body, native, count), native) | WITH_RIVALS, None
            )
            return tokens_in(answer.body)
        return []

    async def chance_of_ending(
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
            "/api/generate", probe | WITH_RIVALS | {"raw": True, "stream": False, "format": "json"}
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
        with suppress(Fault, ValueError, TypeError):
            answer = await self._post(path, body, None)
            return dict(load_json(answer.body)) if answer.status == 200 else {}
        return {}
