"""The loopback address at which an agent's process asks for a fixture, or for the next turn."""

import asyncio
import json
import socket
from collections.abc import Callable
from functools import partial
from typing import Any

from aiohttp import web

from gate.capture.worker import MAX_ANSWER
from gate.records.text import load_json


class Desk:
    def __init__(self) -> None:
        # Those of the trial that is running, by path.
        self.handlers: dict[str, Callable[[Any], Any]] = {}
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self._server = web.Server(self._handle, access_log=None)
        self._listener: asyncio.Server | None = None

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._listener = self._listener or await loop.create_server(self._server, sock=self._socket)

    async def close(self) -> None:
        (self._listener or self._socket).close()
        self._server.pre_shutdown()
        await self._server.shutdown(0.1)

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if (handler := self.handlers.get(request.path)) is None:
            return web.Response(status=404, reason="Fixtures exist only during a trial")
        try:
            reply = handler(load_json(await request.clone(client_max_size=MAX_ANSWER).read()))
        except (ValueError, ConnectionError) as error:
            return web.json_response({"error": str(error)}, status=400)
        # TOML has dates.
        return web.json_response(reply, dumps=partial(json.dumps, default=str))
