"""The proxy of `gate record`. It changes nothing, and passes each reply on as it arrives."""

import asyncio
from collections.abc import Mapping
from ipaddress import ip_address

import aiohttp
from aiohttp import web
from pydantic import ValidationError

from gate.capture.log import survived
from gate.errors import GateError
from gate.ollama.address import Server, is_loopback, without_logins
from gate.ollama.catalog import Catalog
from gate.production.record.tap import Tap, server_failure
from gate.production.record.turns import Turns
from gate.proxy.forwarding import Incoming, as_response, forwarded, new_client, send_on
from gate.proxy.hosted import Hosts
from gate.proxy.listener import Listener
from gate.store.records import Text
from gate.trace.traces import Failure, Feedback

TRACE_HEADER = "X-Gate-Trace-Id"
FEEDBACK_PATH = "/gate/feedback"
_HUNG_UP = Failure(
    category="abandoned", message="the call was cut off before its reply ended", blameless=True
)
# The client's own limit is the one that counts. This only frees what a dead server holds.
_SILENCE = 3600


class FeedbackFor(Feedback):
    id: Text


class Recorder(Listener):
    def __init__(self, address: tuple[str, int], turns: Turns, catalog: Catalog, hosts: Hosts) -> None:
        super().__init__(*address)
        self.turns, self._catalog, self._hosts = turns, catalog, hosts
        self._private = ip_address(self.host).is_loopback
        self._http = new_client()

    async def aclose(self, patience: float = 1) -> None:
        await super().aclose(patience)
        await self._http.close()
        self.turns.close()

    async def handle(self, request: web.BaseRequest, data: bytes) -> web.StreamResponse:
        # Ollama turns away other sites' pages by these headers, and it does not get to see them.
        if not _local(request.headers.get("Origin")) or (self._private and not _local(f"//{request.host}")):
            return _refusal(
                403, "gate record takes no requests from other sites. For other machines, see --host"
            )
        if request.path == FEEDBACK_PATH:
            return self._take_feedback(data)
        asked = Incoming.of(request, data)
        if answer := asked.answered_here():
            return as_response(answer)
        tap = None
        with survived("read a request"):
            # A request with no messages only loads the model.
            if (dialect := asked.dialect) and dialect.chats and asked.body:
                prompt = dialect.read_prompt(asked.body)
                tap = Tap(self.turns, dialect, prompt, asked) if prompt.messages else None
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
        server = await self._server_for(asked)
        target, headers = asked.target(server.hosted), asked.headers_for(server.hosted)
        sending = send_on(self._http, server, asked.method, target, asked.data, headers, _SILENCE)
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

    async def _server_for(self, asked: Incoming) -> Server:
        if host := self._hosts.for_request(asked, self._catalog):
            return host.server
        return (self._catalog.running or await asyncio.to_thread(self._catalog.servers))[0]

    def _take_feedback(self, data: bytes) -> web.Response:
        try:
            given = FeedbackFor.model_validate_json(data)
        except ValidationError:
            given = None
        if given is None or (given.good is None and not given.comment):
            return _refusal(400, f'POST {{"id": the {TRACE_HEADER} header, "good": false, "comment": "..."}}')
        if not self.turns.log.feedback(given.id, Feedback(good=given.good, comment=given.comment)):
            return _refusal(507, "the trace log cannot be written")
        return web.Response(status=204)


def _local(url: str | None) -> bool:
    try:
        return url is None or is_loopback(url)
    except ValueError:
        return False


def _refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.json_response({"error": message}, status=status, headers=headers)
