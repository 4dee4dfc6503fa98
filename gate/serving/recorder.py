"""The proxy of `gate record`. It changes nothing, and passes each reply on as it arrives."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from ipaddress import ip_address

import aiohttp
from aiohttp import web
from pydantic import ValidationError

from gate.capture.log import survived
from gate.errors import GateError
from gate.records.base import Text
from gate.records.serving import Server
from gate.records.traces import Failure, Feedback
from gate.serving.address import is_loopback, without_logins
from gate.serving.tap import Tap, server_failure
from gate.serving.turns import Turns
from gate.serving.wire import MAX_BODY, Incoming, as_response, forwarded, new_client, send_on

TRACE_HEADER = "X-Gate-Trace-Id"
FEEDBACK_PATH = "/gate/feedback"
_HUNG_UP = Failure(
    category="abandoned", message="the call was cut off before its reply ended", blameless=True
)
# The client's own limit is the one that counts. This only frees what a dead server holds.
_SILENCE = 3600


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
        self._private = ip_address(listening.getsockname()[0]).is_loopback
        async with new_client() as self._http:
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
            data = await request.clone(client_max_size=MAX_BODY).read()
        except ConnectionError:
            return web.Response(status=400)
        if request.path == FEEDBACK_PATH:
            return self._take_feedback(data)
        asked = Incoming(request, data)
        if answer := asked.answered_here():
            return as_response(answer)
        tap = None
        with survived("read a request"):
            # A request with no messages only loads the model.
            if (dialect := asked.dialect) and dialect.chats and asked.body:
                messages = dialect.read_messages(asked.body)
                tap = Tap(self.turns, dialect, messages, asked) if messages else None
        named = {TRACE_HEADER: tap.turn.id} if tap else {}
        response = web.StreamResponse(headers=named)
        cut = _HUNG_UP
        try:
            await self._relay(request, asked, response, tap)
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
        self, request: web.BaseRequest, asked: Incoming, response: web.StreamResponse, tap: Tap | None
    ) -> None:
        server = await self.route(asked.asked, asked.headers, asked.model)
        headers = asked.headers_for(server.hosted)
        sending = send_on(self._http, server, asked.method, asked.target, asked.data, headers, _SILENCE)
        async with sending as reply:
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


def _local(url: str | None) -> bool:
    try:
        return url is None or is_loopback(url)
    except ValueError:
        return False


def _refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.json_response({"error": message}, status=status, headers=headers)
