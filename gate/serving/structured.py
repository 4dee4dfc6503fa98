"""Asks a model for JSON. Each further attempt gives it more room and sets fewer options."""

from collections.abc import Mapping
from typing import Any

from gate.records.serving import Completion, Model
from gate.records.text import load_json
from gate.serving.dialects import DIALECTS
from gate.serving.dialects.base import Body, error_text
from gate.serving.faults import Fault, Overflow, Runaway
from gate.serving.pool import Pool
from gate.serving.upstream import Upstream

_BRIEF, _THINKING = 200, 6000
# Ollama's default on a CPU. Asking for any other size loads the model again.
_USUAL_CONTEXT = 4096
_MOST_CONTEXT = 131_072


class StructuredChat:
    def __init__(self, upstream: Pool | Upstream, model: Model, headers: Mapping[str, str]) -> None:
        self._upstream, self._model, self._headers = upstream, model, headers
        # It only grows, so that long and short prompts do not take turns at reloading the model.
        self._context = _USUAL_CONTEXT
        self.calls = 0

    async def __call__(
        self, messages: list[dict[str, str]], schema: dict[str, Any], attempt: int
    ) -> Completion:
        hosted = self._upstream.server.hosted
        path = "/v1/chat/completions" if hosted else "/api/chat"
        while True:
            context = self._context
            options = _hosted(schema, attempt) if hosted else self._native(schema, attempt)
            body = {"model": self._model.name, "messages": messages, "stream": False, **options}
            try:
                answer, reply = await self._upstream.call(path, body, DIALECTS[path], self._headers)
            except Overflow:
                if hosted or context >= _MOST_CONTEXT:
                    return Completion(
                        error="the run does not fit in its context, and nothing is cut", final=True
                    )
                self._context = max(self._context, context * 2)
                continue
            except (Fault, Runaway) as fault:
                return Completion(error=f"its server failed: {fault}", final=True)
            self.calls += 1
            if reply is None:
                return Completion(error=f"its server refused: {error_text(answer.body)}")
            return Completion(text=reply.message.content, finish=reply.finish, tokens=_tokens(answer.body))

    def _native(self, schema: dict[str, Any], attempt: int) -> Body:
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
        body = {"format": schema, "logprobs": True, "top_logprobs": 10, "options": options}
        return {**body, "think": thinking} if thinks else body


def _hosted(schema: dict[str, Any], attempt: int) -> Body:
    strict = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": schema, "strict": True}}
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
