"""Leads a model call with a fixed address to the proxy, and tells the gate how any other one went."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

_ROUTES: dict[str, str] = json.loads(os.environ.get("GATE_ROUTES", "{}"))
_PROXY = os.environ.get("OLLAMA_HOST", "") + "/"
_MODEL_CALL = re.compile(
    r"/(?P<common>v1/(responses|messages|completions|embeddings)|api/(chat|generate)|v./chat)$"
    r"|/chat/completions$|/model/.+/(invoke|converse)[\w-]*$|:(stream)?(generateContent|rawPredict)$",
    re.IGNORECASE,
)


def routed(url: str) -> str:
    # The OpenAI Agents SDK uploads its traces from a thread of its own, at any time.
    for old in () if "/traces/" in url else sorted(_ROUTES, key=len, reverse=True):
        if url.startswith(old + "/"):
            return _ROUTES[old] + url[len(old) :]
    return url


@contextmanager
def _outcome(url: str, body: object) -> Iterator[Callable[[int], None]]:
    """Around a request. Gives a function to call with its status."""
    parts = urlsplit(url)
    found = None if url.startswith(_PROXY) else _MODEL_CALL.search(parts.path)
    # Other APIs have paths like these too, but name no model.
    if not found or (found["common"] and "model" not in repr(body)):
        yield lambda status: None
        return
    from .channel import tell

    where = {"origin": f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", "path": parts.path}
    if os.environ.get("GATE_PROBE"):
        tell("/elsewhere", where)
        raise ConnectionError("gate init lets no model call out")
    status: list[int] = []
    try:
        yield status.append
    except Exception as error:
        tell("/elsewhere", {**where, "status": getattr(error, "code", None), "error": type(error).__name__})
        raise
    tell("/elsewhere", {**where, "status": status[0]})


def hook_httpx(httpx: Any) -> None:
    send, send_async = httpx.Client.send, httpx.AsyncClient.send

    def redirect(request: Any) -> str:
        if (url := routed(str(request.url))) != str(request.url):
            request.url, request.headers["Host"] = type(request.url)(url), urlsplit(url).netloc
        return url

    @functools.wraps(send)
    def sending(client: Any, request: Any, **more: Any) -> Any:
        with _outcome(redirect(request), vars(request).get("_content")) as ended:
            ended((response := send(client, request, **more)).status_code)
        return response

    @functools.wraps(send_async)
    async def sending_async(client: Any, request: Any, **more: Any) -> Any:
        with _outcome(redirect(request), vars(request).get("_content")) as ended:
            ended((response := await send_async(client, request, **more)).status_code)
        return response

    httpx.Client.send, httpx.AsyncClient.send = sending, sending_async


def hook_aiohttp(client: Any) -> None:
    request = client.ClientSession._request

    @functools.wraps(request)
    async def requesting(session: Any, method: str, str_or_url: Any, **more: Any) -> Any:
        if (url := routed(str(str_or_url))) != str(str_or_url):
            str_or_url, more["proxy"] = url, None
        with _outcome(url, more.get("json") or more.get("data")) as ended:
            ended((response := await request(session, method, str_or_url, **more)).status)
        return response

    client.ClientSession._request = requesting


def hook_requests(sessions: Any) -> None:
    send = sessions.Session.send

    @functools.wraps(send)
    def sending(session: Any, request: Any, **more: Any) -> Any:
        if (url := routed(request.url)) != request.url:
            request.url, more["proxies"] = url, {}
        with _outcome(url, request.body) as ended:
            ended((response := send(session, request, **more)).status_code)
        return response

    sessions.Session.send = sending


def hook_urllib(urllib: Any) -> None:
    open_url = urllib.OpenerDirector.open

    @functools.wraps(open_url)
    def opening(opener: Any, fullurl: Any, *args: Any, **more: Any) -> Any:
        request = urllib.Request(fullurl) if isinstance(fullurl, str) else fullurl
        if (url := routed(request.full_url)) != request.full_url:
            request.full_url = url
        with _outcome(url, (request.data, args, more)) as ended:
            ended((response := open_url(opener, request, *args, **more)).getcode())
        return response

    urllib.OpenerDirector.open = opening


def hook_botocore(httpsession: Any) -> None:
    """A request to AWS is signed for its address, so it cannot be led elsewhere."""
    send = httpsession.URLLib3Session.send

    @functools.wraps(send)
    def sending(session: Any, request: Any) -> Any:
        with _outcome(request.url, None) as ended:
            ended((response := send(session, request)).status_code)
        return response

    httpsession.URLLib3Session.send = sending
