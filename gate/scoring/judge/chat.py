"""Asks the judge for its verdict. Each further attempt gives it more room and sets fewer options."""

from collections.abc import Mapping, Sequence
from typing import Any

from gate.dataset.labels import Exhibit
from gate.proxy.faults import Fault, Overflow, Runaway
from gate.proxy.pool import Pool
from gate.proxy.upstream import Upstream
from gate.scoring.judge.prompt import SCHEMA, Ruling, messages, read_ruling
from gate.store.decoding import load_json
from gate.text import clip
from gate.trace.dialects import DIALECTS
from gate.trace.dialects.base import Body, error_text
from gate.trace.messages import Message
from gate.trace.writer import can_send, write_message
from gate.verdict.results import Model

ATTEMPTS = 3
_BRIEF, _THINKING = 200, 6000
# Ollama's default on a CPU. Asking for any other size loads the model again.
_USUAL_CONTEXT = 4096
_MOST_CONTEXT = 131_072


class JudgeChat:
    def __init__(self, upstream: Pool | Upstream, model: Model, headers: Mapping[str, str]) -> None:
        self._upstream, self._model, self._headers = upstream, model, headers
        # It only grows, so that long and short prompts do not take turns at reloading the model.
        self._context = _USUAL_CONTEXT
        self.calls = 0

    def cannot_show(self, media: Sequence[str]) -> str | None:
        """A verdict on a run whose images the judge never saw would be a guess."""
        native = not self._upstream.server.hosted
        if unsent := [each for each in media if not can_send(each, native)]:
            return f"it cannot be shown an attachment ({clip(unsent[0], 60)}). Give images as data URLs"
        if media and native and "vision" not in (self._model.capabilities or []):
            return f"the run has images, which {self._model.name} cannot see. Use a judge with vision"
        return None

    async def rule(self, rubric: str, exhibit: Exhibit) -> Ruling:
        """Asks, within a bound, until the reply can be read."""
        *examples, question = messages(rubric, exhibit)
        shown = Message(role="user", content=question["content"], media=exhibit.media)
        prompt = [*examples, write_message(shown, native=not self._upstream.server.hosted)]
        for attempt in range(ATTEMPTS):
            try:
                ruling = await self._ask(prompt, attempt)
            except Overflow:
                return Ruling(
                    verdict=None, reasoning="the run does not fit in its context, and nothing is cut"
                )
            except (Fault, Runaway) as fault:
                return Ruling(verdict=None, reasoning=f"its server failed: {fault}")
            if ruling.verdict:
                break
        return ruling

    async def _ask(self, prompt: list[Body], attempt: int) -> Ruling:
        hosted = self._upstream.server.hosted
        path = "/v1/chat/completions" if hosted else "/api/chat"
        while True:
            context = self._context
            options = _hosted(attempt) if hosted else self._native(attempt)
            body = {"model": self._model.name, "messages": prompt, "stream": False, **options}
            try:
                answer, reply = await self._upstream.call(
                    path.removeprefix("/v1"), body, DIALECTS[path], self._headers
                )
            except Overflow:
                if hosted or context >= _MOST_CONTEXT:
                    raise
                self._context = max(self._context, context * 2)
                continue
            self.calls += 1
            if reply is None:
                return Ruling(verdict=None, reasoning=f"its server refused: {error_text(answer.body)}")
            return read_ruling(reply.message.content, reply.finish, _tokens(answer.body))

    def _native(self, attempt: int) -> Body:
        thinks = "thinking" in (self._model.capabilities or [])
        # Thinking costs minutes on a CPU, so it is the fallback. Some models think whatever they are told.
        thinking = thinks and attempt > 0
        options = {
            "temperature": 0 if attempt == 0 else 0.6,
            "seed": attempt + 1,
            "repeat_penalty": 1.0 if attempt == 0 else 1.1,
            "num_predict": _THINKING if thinking else _BRIEF * (attempt + 1),
        }
        if self._context > _USUAL_CONTEXT:
            options["num_ctx"] = self._context
        body = {"format": SCHEMA, "logprobs": True, "top_logprobs": 10, "options": options}
        return {**body, "think": thinking} if thinks else body


def _hosted(attempt: int) -> Body:
    strict = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": SCHEMA, "strict": True}}
    # Reasoning models refuse a temperature and log probabilities, and some servers know no schemas.
    ladder: list[Body] = [
        {"response_format": strict, "temperature": 0, "logprobs": True, "top_logprobs": 5},
        {"response_format": strict},
        {"response_format": {"type": "json_object"}},
    ]
    return ladder[attempt]


def _tokens(data: bytes) -> list[Any]:
    try:
        body = load_json(data)
        return list(body["choices"][0]["logprobs"]["content"] if "choices" in body else body["logprobs"])
    except (ValueError, LookupError, TypeError):
        return []
