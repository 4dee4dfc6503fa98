"""The recording proxy: the address that an agent takes for its model server."""

import asyncio
import re
import select

from aiohttp import web

from gate.errors import BadInput
from gate.proxy.backend import Backend, ModelRequest
from gate.proxy.cache import Answer
from gate.proxy.faults import DENIED, Fault, Runaway, fault_of, read_answer
from gate.proxy.forwarding import Incoming, as_response
from gate.proxy.hosted import Host
from gate.proxy.listener import Listener
from gate.proxy.misses import KEPT_CALLS
from gate.proxy.session import MAX_CALLS, Session
from gate.trace.dialects.base import Body, Reply
from gate.trace.traces import ModelCall

# Where a model cannot ask for a tool.
_NO_CALLS = re.compile(
    r"^/api/(show|pull|blobs|me)\b|:countTokens$"
    r"|/(audio|files|images|moderations|rerank|vector_stores|conversations|traces|cachedContents)\b"
    r"|/(count|input)_tokens$"
)
_MOST_VARIED = 20
_CHANGE_MODELS = ("/api/create", "/api/copy", "/api/delete")


class Proxy(Listener):
    """Serves one trial at a time. Clients read the address once, at import, so the port names the trial."""

    def __init__(self, backend: Backend, port: int = 0) -> None:
        super().__init__(port=port)
        self._backend = backend
        # Until the first trial, calls are those that the agent makes as it is imported.
        self.session = Session("", 0)

    def begin(self, session: Session) -> None:
        # A connection that is still open was made at import, and every fork would share it.
        for connection in self._server.connections:
            connection.force_close()
        self.session = session

    def end(self) -> None:
        if self._backend.misses:
            self._backend.misses.review(self.session)

    async def handle(self, request: web.BaseRequest, data: bytes) -> web.Response:
        session = self.session
        try:
            incoming = Incoming(request, data)
            with session.paused() as start, session.waits.for_reply(data, incoming.model):
                answer = await self._answer(incoming, session, start)
                if _has_hung_up(request):
                    raise asyncio.CancelledError
        except Exception as reason:
            session.halt(reason)
            return web.json_response({"error": f"the gate stopped this trial: {reason}"}, status=502)
        return as_response(answer)

    async def _answer(self, request: Incoming, session: Session, start: float) -> Answer:
        if session.reason:
            raise session.reason
        dialect, body = request.dialect, request.body
        host = self._backend.hosts[session.side].for_request(request, self._backend.catalog, session.side)
        if not (dialect and body):
            known = request.answered_here() or session.responses.recall(request.method, request.path)
            return known or await self._pass(request, session, host)
        if not dialect.chats:
            served = await self._backend.call(ModelRequest(request, body, dialect), session, host)
            session.account(served.key, start + served.answer.seconds)
            return served.answer
        if session.asked >= MAX_CALLS:
            raise Runaway(f"the agent made more than {MAX_CALLS} model calls")
        sent = None
        if remembers := request.path == "/v1/responses":
            body, sent = session.responses.spelt_out(body), session.responses.for_server(body, bool(host))
        prompt = dialect.read_prompt(body)
        offered, session.offered = session.next_seed(prompt), prompt.tools or session.offered
        served = await self._backend.call(ModelRequest(request, body, dialect, offered, sent), session, host)
        if remembers and served.reply:
            session.responses.remember(body, served.answer, on_server=bool(host) and not served.cached)
        if served.lasting and served.steady and served.reply and len(session.requests) < KEPT_CALLS:
            session.requests.append((served.steady, served.cached))
        about: Body = {
            "model": str(request.model),
            "digest": served.digest,
            "seed": served.seed,
            "cached": served.cached,
            "choices": served.answer.choices,
            "varied": sorted(served.varied)[:_MOST_VARIED] or None,
        }
        about |= {"start": round(start, 4), "seconds": round(served.answer.seconds, 4)}
        reply = served.reply or read_answer(served.answer, dialect)
        call = reply.as_step(**about) if isinstance(reply, Reply) else ModelCall(error=reply, **about)
        session.record(call, prompt, served.key)
        return served.answer

    async def _pass(self, request: Incoming, session: Session, host: Host | None) -> Answer:
        """Forwards what the proxy cannot read. A route that the server lacks is the agent's to deal with."""
        if request.path in _CHANGE_MODELS:
            # Base and head would overwrite each other's model, and the cache would answer for the old one.
            raise BadInput(
                f"The agent calls {request.path}, but models have to stay as they are during a run. "
                "Skip that call when GATE_MODEL is set, and give the model as --model NAME=SOURCE."
            )
        upstream, hosted = await self._backend.server(host), bool(host)
        answer = await upstream.send(
            request.method, request.target(hosted), request.data, request.headers_for(hosted)
        )
        denied = hosted and request.method == "POST" and answer.status in (*DENIED, 429)
        if denied or (answer.status >= 500 and answer.status != 501):
            raise Fault(f"{request.path}: {fault_of(answer)}")
        if request.method == "POST" and answer.status == 200 and not _NO_CALLS.search(request.path):
            session.unread = request.path
        return answer


def _has_hung_up(request: web.BaseRequest) -> bool:
    """The event loop can learn of a reply first, though the client had already given up on it."""
    if request.transport is None or request.transport.is_closing():
        return True
    watcher = select.poll()
    watcher.register(request.transport.get_extra_info("socket"), getattr(select, "POLLRDHUP", 0))
    return bool(watcher.poll(0))
