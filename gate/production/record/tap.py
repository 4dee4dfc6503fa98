"""Reads one model call as it passes through `gate record`, and hands it to its turn."""

from gate.capture.log import survived
from gate.production.record.turns import Turns
from gate.proxy.cache import Answer
from gate.proxy.faults import Fault, Overflow, Runaway, is_too_long, read_answer
from gate.proxy.forwarding import Incoming, credentials
from gate.proxy.listener import MAX_BODY
from gate.text import as_text, clip
from gate.trace.dialects.base import Body, Dialect, Reply
from gate.trace.traces import Failure, ModelCall, Prompt


class Tap:
    def __init__(self, turns: Turns, dialect: Dialect, prompt: Prompt, request: Incoming) -> None:
        self._turns, self._dialect, self._model = turns, dialect, str(request.model)
        body, headers = request.body or {}, request.headers
        metadata = body.get("metadata")
        named = metadata.get("user_id") if isinstance(metadata, dict) else None
        user = _id(headers.get("X-Gate-User") or body.get("user") or named)
        conversation = _id(headers.get("X-Gate-Conversation"))
        self.turn = turns.begin(
            prompt.messages, user, conversation, credentials(request.target(True), headers)
        )
        self.turn.tools = prompt.tools
        self.turn.catch_up = lambda: self.finish(None, only_if_whole=True)
        self.status: int | None = None
        self._start = self.turn.clock()
        self._data = bytearray()
        self._done = False

    def feed(self, piece: bytes) -> None:
        if len(self._data) <= MAX_BODY:
            self._data += piece

    def finish(self, cut: Failure | None, only_if_whole: bool = False) -> None:
        """`cut` is why the reply stopped early. It does not count if all of the reply had come."""
        if self._done:
            return
        with survived("read a model's reply"):
            read = self._read(cut)
            reply, error = (read, None) if isinstance(read, Reply) else (None, read)
            if error and only_if_whole:
                return
            self._done = True
            about: Body = {
                "model": self._model,
                "start": self._start,
                "seconds": round(self.turn.clock() - self._start, 4),
            }
            call = reply.as_step(**about) if reply else ModelCall(error=error and error.message, **about)
            self._turns.add(self.turn, call, error)
        # Whatever went wrong, the turn can now be swept away.
        self.turn.catch_up = None

    def _read(self, cut: Failure | None) -> Reply | Failure:
        try:
            if self.status is None:
                raise Fault("the server did not answer")
            read = read_answer(Answer(self.status, "", bytes(self._data), 0), self._dialect)
        except Fault as fault:
            return cut or server_failure(str(fault))
        except Runaway as loop:
            return cut or Failure(category=loop.category, message=str(loop))
        if isinstance(read, Reply):
            return read
        return Failure(category=Overflow.category if is_too_long(read) else "model_error", message=read)


def server_failure(message: str) -> Failure:
    return Failure(category="model_server", message=message, blameless=True)


def _id(value: object) -> str | None:
    return clip(as_text(value)).encode(errors="replace").decode() if value else None
