"""Keeps Ollama from cutting a conversation to fit the model's context, which it does without a word."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import takewhile

from gate.ollama.sources import full_name
from gate.proxy.cache import Answer
from gate.proxy.faults import Fault, Overflow, is_too_long
from gate.store.decoding import load_json
from gate.trace.dialects.base import Body, Dialect, Reply, error_text, whole
from gate.trace.fields import objects
from gate.trace.traces import Prompt
from gate.trace.writer import write_message

_MARK = "gate-mark"
_NATIVE_ADVICE = "Shorten it, or raise num_ctx in the agent's options"
_OTHER_ADVICE = "Shorten it, or raise OLLAMA_CONTEXT_LENGTH (for the server) or num_ctx (in a Modelfile)"


class ContextGuard:
    """Sends no option that Ollama loads a model with, so it never causes a reload."""

    def __init__(self, ask: Callable[[str, Body | None], Awaitable[Answer]]) -> None:
        self._ask = ask
        # Whether the server lists its loaded models. One that does not is no Ollama, and is not probed.
        self._lists: bool | None = None
        self._sizes: dict[str, int | None] = {}

    async def before(self, body: Body, dialect: Dialect) -> Body:
        """The request to send. An agent that asks for `truncate` itself gets it."""
        if dialect.native:
            return body if body.get("truncate") else {**body, "truncate": False}
        if self._lists is None:
            await self._measure(body)
        if self._lists and not await self._fits(body.get("model"), dialect.read_prompt(body)):
            raise await self.overflow(body, dialect)
        return body

    async def after(self, body: Body, dialect: Dialect, reply: Reply) -> None:
        """A reply that fills the context pushes the prompt out. Forbidding that would reload the model."""
        if self._lists is False or (dialect.native and (body.get("truncate") or body.get("shift"))):
            return
        used = (reply.input_tokens or 0) + (reply.output_tokens or 0)
        options = body.get("options")
        key = f"{body.get('model')} {options.get('num_ctx') if isinstance(options, dict) else None}"
        # The last token is counted, but is never put into the context.
        if (size := self._sizes.get(key)) is None or used - 1 > size:
            size = self._sizes[key] = await self._measure(body)
        if size and used - 1 > size:
            raise Overflow(
                f"the prompt and the reply, {used:,} tokens together, did not fit in the context of "
                f"{body.get('model')} ({size:,} tokens). {_advice(dialect)}"
            )

    async def usual_size(self, model: str) -> int | None:
        """The context that the server gives the model. It tells that only of one that is loaded."""
        with suppress(Fault):
            if (size := await self._measure({"model": model})) is None and self._lists:
                await self._ask("/api/generate", {"model": model, "stream": False})
                size = await self._measure({"model": model})
            return size
        return None

    async def overflow(self, body: Body, dialect: Dialect) -> Overflow:
        size = await self._measure(body)
        limit = f" ({size:,} tokens)" if size else ""
        return Overflow(
            f"the prompt does not fit in the context of {body.get('model')}{limit}. {_advice(dialect)}"
        )

    async def _fits(self, model: object, prompt: Prompt) -> bool:
        """The compatible endpoints ignore `truncate`, so the native one is asked about the same prompt."""
        messages = [
            write_message(each.model_copy(update={"media": None}), native=True) for each in prompt.messages
        ]
        probe = {
            "model": model,
            "tools": [{"type": "function", "function": tool.model_dump()} for tool in prompt.tools or []],
            "stream": False,
            "options": {"num_predict": 1},
        }
        # Rendering costs no model time. The oldest message goes first, so if a mark there stays, all fits.
        at = len(list(takewhile(lambda message: message["role"] == "system", messages)))
        if at < len(messages):
            marked = [*messages[:at], {"role": "user", "content": _MARK}, *messages[at:]]
            rendered = await self._ask("/api/chat", {**probe, "messages": marked, "_debug_render_only": True})
            if rendered.status == 200 and _MARK.encode() in rendered.body:
                return True
        answer = await self._ask("/api/chat", {**probe, "messages": messages, "truncate": False})
        return answer.status == 200 or not is_too_long(error_text(answer.body))

    async def _measure(self, body: Body) -> int | None:
        """The context that the model is loaded with."""
        answer = await self._ask("/api/ps", None)
        try:
            loaded = objects(load_json(answer.body)["models"])
        except (ValueError, LookupError, TypeError):
            # A server in trouble is asked again next time.
            if answer.status in (200, 404, 405, 501):
                self._lists = False
            return None
        self._lists = True
        name = full_name(str(body.get("model")))
        own = (each for each in loaded if full_name(str(each.get("name"))) == name)
        return next((whole(each.get("context_length")) for each in own), None)


def _advice(dialect: Dialect) -> str:
    return _NATIVE_ADVICE if dialect.native else _OTHER_ADVICE
