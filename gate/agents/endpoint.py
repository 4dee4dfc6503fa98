"""The loopback address where an agent's process asks for a fixture or the next turn, or reports a call."""

import json
from collections.abc import Callable
from functools import partial
from inspect import isawaitable
from typing import Any

from aiohttp import web

from gate.proxy.listener import Listener
from gate.store.decoding import load_json


class TrialEndpoint(Listener):
    def __init__(self) -> None:
        super().__init__()
        # Those of the trial that is running, by path.
        self.handlers: dict[str, Callable[[Any], Any]] = {}

    async def handle(self, request: web.BaseRequest, data: bytes) -> web.Response:
        if (handler := self.handlers.get(request.path)) is None:
            return web.Response(status=404, reason="Fixtures exist only during a trial")
        try:
            reply = handler(load_json(data))
            reply = await reply if isawaitable(reply) else reply
        except ValueError as error:
            return web.json_response({"error": str(error)}, status=400)
        # TOML has dates.
        return web.json_response(reply, dumps=partial(json.dumps, default=str))
