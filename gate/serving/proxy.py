"""The recording proxy: the address that an agent takes for its model server."""

import asyncio
import socket

from aiohttp import web

from gate.errors import BadInput
from gate.records.traces import ModelCall
from gate.serving.backend import Backend, Served
from gate.serving.cache import Answer
from gate.serving.dialects.base import Body, Dialect
from gate.serving.faults import DENIED, Fault, Runaway, fault_of, read_answer
from gate.serving.session import MAX_CALLS, Session
from gate.serving.upstream import Upstream
from gate.serving.wire import MAX_BODY, Incoming, as_response

_CHANGE_MODELS = ("/api/create", "/api/copy", "/api/delete")


class Proxy:
    """Serves one trial at a time. Clients read the address once, at import, so the port names the trial."""

    def __init__(self, backend: Backend, port: int = 0) -> None:
        self._backend = backend
        # Until the first trial, calls are those that the agent makes as it is imported.
        self.session = Session("", 0)
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise BadInput(f"The proxy cannot listen on port {port}: {error}. Choose another port.") from None
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        # A killed trial's call is cancelled, which makes Ollama stop writing.
        self._server = web.Server(self._handle, access_log=None, handler_cancellation=True)

    async def start(self) -> None:
        self._listener = await asyncio.get_running_loop().create_server(self._server, sock=self._socket)

    def begin(self, session: Session) -> None:
        # A connection that is still open was made at import, and every fork would share it.
        for connection in self._server.connections:
            connection.force_close()
        self.session = session

    async def close(self) -> None:
        self._listener.close()
        self._server.pre_shutdown()
        await self._server.shutdown(0.1)

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        session = self.session
        try:
            data = await request.clone(client_max_size=MAX_BODY).read()
        except ConnectionError:
            return web.Response(status=400)
        try:
            with session.paused() as start:
                answer = await self._answer(Incoming(request, data), session, start)
        except Exception as reason:
            session.halt(reason)
            return web.json_response({"error": f"the gate stopped this trial: {reason}"}, status=502)
        return as_response(answer)

    async def _answer(self, request: Incoming, session: Session, start: float) -> Answer:
        if session.reason:
            raise session.reason
        dialect, body = request.dialect, request.body
        hosted = self._backend.hosted(request.asked, request.headers, request.model, session.side)
        headers = request.headers_for(bool(hosted))
        if not (dialect and body):
            return request.answered_here() or await self._pass(request, hosted, headers)
        if not dialect.chats:
            served = await self._backend.call(request.target, body, dialect, session, hosted, headers)
            session.account(served.key, start + served.answer.seconds)
            return served.answer
        if session.asked >= MAX_CALLS:
            raise Runaway(f"the agent made more than {MAX_CALLS} model calls")
        offered, number = session.next_seed(), session.asked
        # Some hosted APIs refuse a request with a seed.
        seeded, seed = (body, None) if hosted else dialect.prepare(body, offered)
        served = await self._backend.call(request.target, seeded, dialect, session, hosted, headers)
        if self._backend.misses and served.key and served.reply and not served.cached:
            self._backend.misses.missed(session, number, body)
        session.record(_step(body, dialect, served, start, seed), served.key)
        return served.answer

    async def _pass(self, request: Incoming, hosted: Upstream | None, headers: dict[str, str]) -> Answer:
        """Forwards what the proxy cannot read. A route that the server lacks is the agent's to deal with."""
        if request.path in _CHANGE_MODELS:
            # Base and head would overwrite each other's model, and the cache would answer for the old one.
            raise BadInput(
                f"The agent calls {request.path}, but models have to stay as they are during a run. "
                "Skip that call when GATE_MODEL is set, and give the model as --model NAME=SOURCE."
            )
        upstream = hosted or await self._backend.upstream()
        answer = await upstream.send(request.method, request.target, request.data, headers)
        denied = hosted and request.method == "POST" and answer.status in (*DENIED, 429)
        if denied or (answer.status >= 500 and answer.status != 501):
            raise Fault(f"{request.path}: {fault_of(answer)}")
        return answer


def _step(body: Body, dialect: Dialect, served: Served, start: float, seed: int | None) -> ModelCall:
    reply = served.reply
    return ModelCall(
        model=str(body.get("model")),
        prompt=dialect.read_prompt(body),
        reply=reply and reply.message,
        finish=reply and reply.finish,
        error=None if reply else str(read_answer(served.answer, dialect)),
        input_tokens=reply and reply.input_tokens,
        output_tokens=reply and reply.output_tokens,
        start=round(start, 4),
        seconds=round(served.answer.seconds, 4),
        seed=seed,
        cached=served.cached,
        digest=served.digest,
    )
