"""The proxy of `gate record`. It changes nothing, and passes each reply on as it arrives."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from pydantic import ValidationError

from gate.capture.log import survived
from gate.errors import BadInput, GateError
from gate.records.base import Text
from gate.records.serving import Server
from gate.records.traces import Failure, Feedback
from gate.serving.address import is_loopback, proxy_for, without_logins
from gate.serving.dialects import DIALECTS
from gate.serving.hosted import forwarded
from gate.serving.proxy import api_path, json_object
from gate.serving.tap import Tap, server_failure
from gate.serving.turns import Turns
from gate.serving.upstream import MAX_REPLY

TRACE_HEADER = "X-Gate-Trace-Id"
FEEDBACK_PATH = "/gate/feedback"
_HUNG_UP = Failure(
    category="abandoned", message="the call was cut off before its reply ended", blameless=True
)
# The client's own limit is the one that counts. This only frees what a dead server holds.
_LIMITS = aiohttp.ClientTimeout(sock_connect=10, sock_read=3600)


class FeedbackFor(Feedback):
    id: Text


@dataclass
class Recorder:
    turns: Turns
    # The server for a request's path, headers and model.
    route: Callable[[str, Mapping[str, str], object], Awaitable[Server]]
    # Whether it was stored.
    feedback: Callable[[str, Feedback], bool]

    @asynccontextmanager
    async def serving(self, listening: socket.socket) -> AsyncIterator[None]:
        self._private = is_loopback(address_of(listening)) and listening.getsockname()[0] not in _EVERYWHERE
        connector, jar = aiohttp.TCPConnector(limit=0), aiohttp.DummyCookieJar()
        async with aiohttp.ClientSession(connector=connector, cookie_jar=jar, timeout=_LIMITS) as self._http:
            server = web.Server(self._handle, access_log=None, handler_cancellation=True)
            listener = await asyncio.get_running_loop().create_server(server, sock=listening)
            try:
                yield
            finally:
                listener.close()
                server.pre_shutdown()
                await server.shutdown(1)
                self.turns.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        # Ollama turns away other sites' pages by these headers, and it does not get to see them.
        if not _local(request.headers.get("Origin")) or (self._private and not _local(f"//{request.host}")):
            return _refusal(
                403, "gate record takes no requests from other sites. For other machines, see --host"
            )
        try:
            data = await request.clone(client_max_size=MAX_REPLY).read()
        except ConnectionError:
            return web.Response(status=400)
        if request.path == FEEDBACK_PATH:
            return self._take_feedback(data)
        asked, path = api_path(request.path)
        dialect = DIALECTS.get(path) if request.method == "POST" else None
        body = json_object(data) if dialect else None
        tap = None
        with survived("read a request"):
            # A request with no messages only loads the model.
            if dialect and dialect.chats and body and dialect.read_messages(body):
                tap = Tap(self.turns, dialect, body, request.headers)
        named = {TRACE_HEADER: tap.turn.id} if tap else {}
        response = web.StreamResponse(headers=named)
        cut = _HUNG_UP
        try:
            server = await self.route(asked, request.headers, body and body.get("model"))
            await self._relay(
                request, server, path if path != asked else request.rel_url.raw_path, data, response, tap
            )
        except (aiohttp.ClientError, TimeoutError, GateError) as error:
            if request.transport is None or request.transport.is_closing():
                return response
            cut = server_failure(without_logins(str(error)) or type(error).__name__)
            if not response.prepared:
                return _refusal(502, f"gate record cannot reach the model server: {cut.message}", named)
            # A clean end would pass half a reply off as whole.
            request.transport.close()
        finally:
            if tap:
                tap.finish(cut)
        return response

    async def _relay(
        self,
        request: web.BaseRequest,
        server: Server,
        path: str,
        data: bytes,
        response: web.StreamResponse,
        tap: Tap | None,
    ) -> None:
        headers = {k: v for k, v in forwarded(request.headers).items() if not k.lower().startswith("x-gate-")}
        if not server.hosted:
            headers = {"Content-Type": request.headers.get("Content-Type", "application/json")}
        query = f"?{request.rel_url.raw_query_string}" if request.query_string else ""
        async with self._http.request(
            request.method,
            server.url + (path.removeprefix("/v1") if server.hosted else path) + query,
            data=data or None,
            headers=headers,
            proxy=proxy_for(server.url),
            # A redirect would take the agent's credentials elsewhere.
            allow_redirects=False,
        ) as reply:
            response.set_status(reply.status)
            response.headers.extend(forwarded(reply.headers))
            if tap:
                tap.status = reply.status
            await response.prepare(request)
            async for piece in reply.content.iter_any():
                if tap:
                    tap.feed(piece)
                await response.write(piece)
        if tap:
            tap.finish(None)

    def _take_feedback(self, data: bytes) -> web.Response:
        try:
            given = FeedbackFor.model_validate_json(data)
        except ValidationError:
            given = None
        if given is None or (given.good is None and not given.comment):
            return _refusal(400, f'POST {{"id": the {TRACE_HEADER} header, "good": false, "comment": "..."}}')
        if not self.feedback(given.id, Feedback(good=given.good, comment=given.comment)):
            return _refusal(507, "the trace log cannot be written")
        return web.Response(status=204)


_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise BadInput(f"Cannot listen on {host}, port {port}: {error}. Choose another --port.") from None


def address_of(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    host = _EVERYWHERE.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _local(url: str | None) -> bool:
    try:
        return url is None or is_loopback(url)
    except ValueError:
        return False


def _refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.json_response({"error": message}, status=status, headers=headers)
