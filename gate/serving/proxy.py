"""The recording proxy: the address that an agent takes for its model server."""

import asyncio
import socket

from aiohttp import web

from gate.errors import BadInput
from gate.records.text import load_json
from gate.records.traces import ModelCall
from gate.serving.backend import Backend
from gate.serving.cache import Answer
from gate.serving.dialects import DIALECTS
from gate.serving.dialects.base import Body, error_text
from gate.serving.session import MAX_CALLS, Session
from gate.serving.upstream import MAX_REPLY, Fault, Runaway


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
        path = "/" + request.path.strip("/")
        if request.method == "POST" and path in DIALECTS and (body := _object(data)):
            return await self._record(path, body, session, start)
        upstream = await self._backend.upstream()
        answer = await upstream.send(
            request.method, request.path_qs, data, {"Content-Type": request.content_type}
        )
        if answer.status >= 500:
            raise Fault(f"HTTP {answer.status} from {path}: {error_text(answer.body)}")
        return answer

    async def _record(self, path: str, body: Body, session: Session, start: float) -> Answer:
        if session.asked >= MAX_CALLS:
            raise Runaway(f"the agent made more than {MAX_CALLS} model calls")
        dialect = DIALECTS[path]
        seeded, seed = dialect.prepare(body, session.next_seed())
        served = await self._backend.call(path, seeded, dialect, session)
        reply = served.reply
        session.record(
            ModelCall(
                model=str(body.get("model")),
                prompt=dialect.read_prompt(body),
                reply=reply and reply.message,
                finish=reply and reply.finish,
                error=None if reply else error_text(served.answer.body.strip().rpartition(b"\n")[2]),
                input_tokens=reply and reply.input_tokens,
                output_tokens=reply and reply.output_tokens,
                start=round(start, 4),
                seconds=round(served.answer.seconds, 4),
                seed=seed,
                cached=served.cached,
                digest=served.digest,
            ),
            served.key,
        )
        return served.answer


def _object(data: bytes) -> Body | None:
    try:
        body = load_json(data)
    except ValueError:
        return None
    return body if isinstance(body, dict) else None
