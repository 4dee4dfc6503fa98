"""What both proxies do with a request: read its target, and send it on without exposing its keys."""

import json
import re
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from urllib.parse import parse_qsl

import aiohttp
from aiohttp import web
from yarl import URL

from gate.masking import Secrets
from gate.ollama.address import Server, proxy_for
from gate.proxy.cache import Answer
from gate.store.decoding import load_json
from gate.trace.dialects import DIALECTS
from gate.trace.dialects.base import Body, Dialect

# These describe one connection, not the request or the reply.
_NOT_FORWARDED = (
    *("host", "connection", "keep-alive", "te", "trailer", "upgrade", "expect", "transfer-encoding"),
    *("content-length", "content-encoding", "accept-encoding", "proxy-authorization", "proxy-connection"),
)
# Under this, and a host's name, the proxy stands for that host's own address.
HOSTED = "/hosted/"
# Under this, it stands for Ollama alone.
OLLAMA = "/ollama"
# However a host's paths begin, they end as Ollama's do.
_ENDING = re.compile(
    r"/(chat/completions|completions|responses(/[^/]+(/cancel)?)?|messages|embeddings)$|(?P<gemini>:\w+)$"
)
_MODEL_IN_PATH = re.compile(r"/(?:deployments|models)/([^/:]+)")


class Incoming:
    """A request from the agent."""

    def __init__(self, method: str, url: URL, headers: Mapping[str, str], data: bytes) -> None:
        self.method, self.url, self.headers, self.data = method, url, headers, data
        self.is_ollamas = url.path.startswith(f"{OLLAMA}/")
        paths = (url.path, url.raw_path)
        self.asked, raw = ("/" + each.removeprefix(OLLAMA * self.is_ollamas).strip("/") for each in paths)
        query = f"?{url.raw_query_string}" if url.query_string else ""
        self.host = raw.split("/")[2] if raw.startswith(HOSTED) else None
        if self.host:
            self.asked = raw.removeprefix(HOSTED + self.host)
            ending = _ENDING.search(self.asked)
            self.path = (ending["gemini"] or f"/v1{ending[0]}") if ending else self.asked
            self._at_ollama, self._at_host = self.path, self.asked + query
        else:
            # Only some clients expect a base URL to end in /v1. A host's address ends in its own.
            missing = "/v1" if f"/v1{self.asked}" in DIALECTS or self.asked == "/models" else ""
            self.path = missing + self.asked
            self._at_ollama, self._at_host = missing + raw + query, raw.removeprefix("/v1") + query
        self.dialect: Dialect | None = DIALECTS.get(self.path) if self.method == "POST" else None
        self.body = _json_object(data) if self.dialect else None
        in_path = _MODEL_IN_PATH.search(self.asked) if self.body else None
        model = in_path[1] if in_path else self.body.get("model") if self.body else None
        self.model = model if isinstance(model, str) else None

    @classmethod
    def of(cls, request: web.BaseRequest, data: bytes) -> "Incoming":
        return cls(request.method, request.rel_url, request.headers, data)

    def for_model(self, name: str, body: Body) -> "Incoming":
        """The same request, for another model of the same server."""
        path = _MODEL_IN_PATH.sub(lambda found: found[0].removesuffix(found[1]) + name, self.url.path)
        data = json.dumps({**body, "model": name} if "model" in body else body).encode()
        return Incoming(self.method, self.url.with_path(path).with_query(self.url.query), self.headers, data)

    @property
    def is_anthropics(self) -> bool:
        return self.path.startswith("/v1/messages") or "anthropic-version" in self.headers

    @property
    def suits_ollama(self) -> bool:
        return self.path.startswith(("/api/", "/v1/"))

    def target(self, hosted: bool) -> str:
        """What follows the server's address."""
        return self._at_host if hosted else self._at_ollama

    def headers_for(self, hosted: bool) -> dict[str, str]:
        """Only a hosted API gets the agent's credentials."""
        if hosted:
            return {k: v for k, v in forwarded(self.headers).items() if not k.lower().startswith("x-gate-")}
        return {"Content-Type": self.headers.get("Content-Type", "application/json")}

    def answered_here(self) -> Answer | None:
        """Ollama has nothing else outside its APIs, and a health check is no reason to start it."""
        if self.suits_ollama or self.host:
            return None
        status, text = (200, b"Ollama is running") if self.path == "/" else (404, b"404 page not found")
        return Answer(status, "text/plain", text, 0)


def send_on(
    http: aiohttp.ClientSession,
    server: Server,
    method: str,
    target: str,
    data: bytes,
    headers: Mapping[str, str],
    silence: float,
) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
    """`silence` is how many seconds the server may send nothing for."""
    return http.request(
        method,
        server.url + target,
        data=data or None,
        headers=headers,
        timeout=aiohttp.ClientTimeout(sock_connect=10, sock_read=silence),
        proxy=proxy_for(server.url),
        # A redirect would take the agent's credentials elsewhere.
        allow_redirects=False,
    )


def new_client() -> aiohttp.ClientSession:
    """It queues nothing, and carries no cookie from one conversation to another."""
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar())


def as_response(answer: Answer) -> web.Response:
    return web.Response(status=answer.status, body=answer.body, headers={"Content-Type": answer.content_type})


def forwarded(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in _NOT_FORWARDED}


def credentials(target: str, headers: Mapping[str, str]) -> Secrets:
    """A request's keys. Servers and errors quote them, and what they say goes into traces and reports."""
    fields = [*headers.items(), *parse_qsl(target.partition("?")[2])]
    # A key of letters alone is a placeholder, and may be an ordinary word of the conversation.
    return Secrets({k.replace("-", "_"): v for k, v in fields if not v.rpartition(" ")[2].isalpha()})


def _json_object(data: bytes) -> Body | None:
    try:
        body = load_json(data)
    except ValueError:
        return None
    return body if isinstance(body, dict) else None
