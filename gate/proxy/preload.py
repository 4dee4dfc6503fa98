"""Has the server load a model while the agent is still starting."""

import asyncio
import json

from gate.proxy.pool import Pool
from gate.trace.dialects.base import Body

# A request with any of these makes Ollama load the model again.
_LOAD_OPTIONS = ("num_ctx", "num_batch", "num_gpu", "main_gpu", "num_thread", "use_mmap")


class Preload:
    def __init__(self, pool: Pool, model: str) -> None:
        self._model = model
        empty = json.dumps({"model": model, "stream": False}).encode()
        self._loading = asyncio.create_task(
            pool.send("POST", "/api/generate", empty, {"Content-Type": "application/json"})
        )

    def give_way(self, request: Body) -> None:
        """Stops the loading, if it is of no use to the agent's request."""
        options = request.get("options")
        has_others = isinstance(options, dict) and any(options.get(key) is not None for key in _LOAD_OPTIONS)
        if has_others or request.get("model") != self._model:
            self._loading.cancel()

    async def aclose(self) -> None:
        """If the model cannot be loaded, the agent's own call has said so."""
        self._loading.cancel()
        await asyncio.gather(self._loading, return_exceptions=True)
