"""An HTTP server on a socket of ours: the one lifecycle of every address that the gate listens on."""

import asyncio
import socket
from abc import ABC, abstractmethod

from aiohttp import web

from gate.errors import BadInput
from gate.ollama.address import normalise_url

MAX_BODY = 64 << 20


class Listener(ABC):
    def __init__(self, host: str = "127.0.0.1", port: int = 0) -> None:
        """It has its address at once, and answers after `start`."""
        try:
            self._socket = socket.create_server((host, port), family=family_of(host))
        except OSError as error:
            raise BadInput(f"Cannot listen on {host}, port {port}: {error}. Choose another port.") from None
        self.host, port = self._socket.getsockname()[:2]
        self.url = normalise_url(f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}")
        # A call whose client is gone is cancelled, which makes Ollama stop writing.
        self._server = web.Server(self._receive, access_log=None, handler_cancellation=True)
        self._listening: asyncio.Server | None = None

    @abstractmethod
    async def handle(self, request: web.BaseRequest, data: bytes) -> web.StreamResponse: ...

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._listening = self._listening or await loop.create_server(self._server, sock=self._socket)

    async def aclose(self, patience: float = 0.1) -> None:
        (self._listening or self._socket).close()
        self._server.pre_shutdown()
        await self._server.shutdown(patience)

    async def _receive(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            data = await request.clone(client_max_size=MAX_BODY).read()
        except ConnectionError:
            return web.Response(status=400)
        return await self.handle(request, data)


def family_of(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET
