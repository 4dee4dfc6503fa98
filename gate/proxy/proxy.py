"""The recording proxy: the address that an agent takes for its model server."""

import asyncio
import re
import select
from contextlib import suppress

from aiohttp import web

from gate.errors import BadInput
from gate.proxy.backend import Backend, ModelRequest, Served
from gate.proxy.cache import Answer
from gate.proxy.faults import DENIED, Fault, Runaway, fault_of, read_answer
from gate.proxy.forwarding import Incoming, as_response
from gate.proxy.hosted import Host, NotAllowed
from gate.proxy.listener import Listener
from gate.proxy.misses import KEPT_CALLS
from gate.proxy.prices import dollars
from gate.proxy.session import MAX_CALLS, Session
from gate.proxy.targets import Redirected
from gate.trace.dialects.base import Body, Reply, error_text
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
        self.backend = backend
        # Until the first trial, calls are those that the agent makes as it is imported.
        self.session = Session("", 0)

    def begin(self, session: Session) -> None:
        # A connection that is still open was made at import, and every fork would share it.
        for connection in self._server.connections:
            connection.force_close()
        self.session = session

    def end(self) -> None:
        if self.backend.misses:
            self.backend.misses.review(self.session)

    async def handle(self, request: web.BaseRequest, data: bytes) -> web.Response:
        session = self.session
        try:
            incoming = Incoming.of(request, data)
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
        if dialect and body and dialect.chats:
            return await self._chat(request, body, session, start)
        host = self._host(request, session)
        if not (dialect and body):
            known = request.answered_here() or session.responses.recall(request.method, request.path)
            return known or await self._pass(request, session, host)
        served = await self.backend.call(ModelRequest(request, body, dialect), session, host)
        session.account(served.key, start + served.answer.seconds)
        return served.answer

    def _host(self, request: Incoming, session: Session) -> Host | None:
        return self.backend.hosts[session.side].for_request(request, self.backend.catalog, session.side)

    async def _chat(self, request: Incoming, body: Body, session: Session, start: float) -> Answer:
        if session.asked >= MAX_CALLS:
            raise Runaway(f"the agent made more than {MAX_CALLS} model calls")
        remembers = request.path == "/v1/responses"
        whole, sent = session.responses.spelt_out(body) if remembers else body, None
        if session.swap and session.swap.applies(request.model):
            own = None
            # The agent's own provider need not be allowed, since nothing goes there.
            with suppress(NotAllowed):
                own = self._host(request, session)
            to = session.swap.target.instead(request, whole, own)
            body = to.request.body or {}
        else:
            to = Redirected(request, self._host(request, session))
        if to.request.path == "/v1/responses":
            sent = session.responses.for_server(body, bool(to.host))
        served = await self._serve(to, whole if to.request is request else body, sent, session, start)
        if to.host and to.request is not request and not served.reply:
            # The agent's request suited its own model, so this says nothing of how good the other is.
            raise Fault(f"it refused the agent's request: {error_text(served.answer.body)}")
        answer = to.translate(served.reply) if to.translate and served.reply else served.answer
        if remembers and served.reply:
            session.responses.remember(whole, answer, on_server=bool(to.host) and not served.cached)
        return answer

    async def _serve(
        self, to: Redirected, body: Body, sent: Body | None, session: Session, start: float
    ) -> Served:
        """Gets the reply, and makes the call a step of the trial."""
        request, host, dialect = to.request, to.host, to.request.dialect
        assert dialect
        prompt = dialect.read_prompt(body)
        offered, session.offered = session.next_seed(prompt), prompt.tools or session.offered
        served = await self.backend.call(ModelRequest(request, body, dialect, offered, sent), session, host)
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
        if isinstance(reply, Reply):
            about["dollars"] = dollars(
                reply, about["model"], host, bool(served.digest), self.backend.settings.prices
            )
        call = reply.as_step(**about) if isinstance(reply, Reply) else ModelCall(error=reply, **about)
        session.record(call, prompt, served.key)
        return served

    async def _pass(self, request: Incoming, session: Session, host: Host | None) -> Answer:
        """Forwards what the proxy cannot read. A route that the server lacks is the agent's to deal with."""
        if request.path in _CHANGE_MODELS:
            # Base and head would overwrite each other's model, and the cache would answer for the old one.
            raise BadInput(
                f"The agent calls {request.path}, but models have to stay as they are during a run. "
                "Skip that call when GATE_MODEL is set, and give the model as --model NAME=SOURCE."
            )
        upstream, hosted = await self.backend.server(host), bool(host)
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
