"""The recording proxy: the address that an agent takes for its model server."""

import asyncio
import socket

from aiohttp import web

from gate.errors import BadInput
from gate.records.text import load_json
from gate.records.traces import ModelCall
from gate.serving.backend import Backend, Served
from gate.serving.cache import Answer
from gate.serving.dialects import DIALECTS
from gate.serving.dialects.base import Body, Dialect
from gate.serving.faults import DENIED, Fault, Runaway, fault_of, read_answer
from gate.serving.hosted import forwarded
from gate.serving.session import MAX_CALLS, Session
from gate.serving.upstream import MAX_REPLY, Upstream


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
            data = await request.clone(client_max_size=MAX_REPLY).read()
        except ConnectionError:
            return web.Response(status=400)
        try:
            with session.paused() as start:
                answer = await self._answer(request, data, session, start)
        except Exception as reason:
            session.halt(reason)
            return web.json_response({"error": f"the gate stopped this trial: {reason}"}, status=502)
        return web.Response(
            status=answer.status, body=answer.body, headers={"Content-Type": answer.content_type}
        )

    async def _answer(self, request: web.BaseRequest, data: bytes, session: Session, start: float) -> Answer:
        if session.reason:
            raise session.reason
        asked, path = api_path(request.path)
        dialect = DIALECTS.get(path) if request.method == "POST" else None
        body = json_object(data) if dialect else None
        hosted = self._backend.hosted(asked, request.headers, body and body.get("model"), session.side)
        headers = forwarded(request.headers) if hosted else {}
        query = f"?{request.rel_url.raw_query_string}" if request.query_string else ""
        if not (dialect and body):
            return await self._pass(request, path + query, data, hosted)
        if not dialect.chats:
            served = await self._backend.call(path + query, body, dialect, session, hosted, headers)
            session.account(served.key, start + served.answer.seconds)
            return served.answer
        if session.asked >= MAX_CALLS:
            raise Runaway(f"the agent made more than {MAX_CALLS} model calls")
        offered, number = session.next_seed(), session.asked
        # Some hosted APIs refuse a request with a seed.
        seeded, seed = (body, None) if hosted else dialect.prepare(body, offered)
        served = await self._backend.call(path + query, seeded, dialect, session, hosted, headers)
        if self._backend.misses and served.key and served.reply and not served.cached:
            self._backend.misses.missed(session, number, body)
        session.record(_step(body, dialect, served, start, seed), served.key)
        return served.answer

    async def _pass(
        self, request: web.BaseRequest, path: str, data: bytes, hosted: Upstream | None
    ) -> Answer:
        """Forwards what the proxy cannot read. A route that the server lacks is the agent's to deal with."""
        if not path.startswith(("/api/", "/v1/")):
            # Ollama has nothing else outside its APIs, and a health check is no reason to start it.
            status, text = (
                (200, b"Ollama is running") if request.path == "/" else (404, b"404 page not found")
            )
            return Answer(status, "text/plain", text, 0)
        kind = {"Content-Type": request.headers.get("Content-Type", "application/json")}
        upstream = hosted or await self._backend.upstream()
        answer = await upstream.send(
            request.method, path, data, forwarded(request.headers) if hosted else kind
        )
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


def api_path(raw: str) -> tuple[str, str]:
    """The path as asked, and as the server knows it. Only some clients expect a base URL to end in /v1."""
    asked = "/" + raw.strip("/")
    return asked, f"/v1{asked}" if f"/v1{asked}" in DIALECTS or asked == "/models" else asked


def json_object(data: bytes) -> Body | None:
    try:
        body = load_json(data)
    except ValueError:
        return None
    return body if isinstance(body, dict) else None
