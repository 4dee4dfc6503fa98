"""Whose fault a failed call is."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from gate.ollama.address import Server
from gate.proxy import upstream
from gate.proxy.cache import Answer
from gate.proxy.faults import Fault, Runaway, read_answer
from gate.proxy.forwarding import new_client
from gate.trace.dialects import DIALECTS

TIMEOUT = 60


@pytest.fixture
def reply_after(monkeypatch):
    """Gets a reply that took so many seconds, by a clock that only the server moves."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(upstream, "time", SimpleNamespace(monotonic=lambda: clock.now))

    async def send(seconds, body=b"{}", jobs=4, timed=False, **known):
        async def slow(request):
            clock.now += seconds
            return web.Response(body=body)

        async with RawTestServer(slow) as stand_in, new_client() as http:
            server = Server(url=f"http://127.0.0.1:{stand_in.port}", version="0", **known)
            sender = upstream.Upstream(server, http, jobs, TIMEOUT, timed)
            return await sender.send("POST", "/v1/chat/completions", b"{}", {})

    return lambda *args, **options: asyncio.run(send(*args, **options))


@pytest.mark.parametrize(
    ("setup", "sharing"),
    [
        ({}, 4),
        ({"jobs": 1}, 1),
        ({"slots": 2}, 2),
        ({"slots": 1}, 1),
        ({"timed": True}, 1),
        ({"hosted": True}, 1),
    ],
)
def test_a_reply_may_take_as_much_longer_as_the_server_is_shared(reply_after, setup, sharing):
    limit = 2 * TIMEOUT * sharing
    assert reply_after(limit - 1, **setup).body == b"{}"
    with pytest.raises(Runaway):
        reply_after(limit + 1, **setup)


@pytest.mark.parametrize("filler", [b"\n\n", b": keep-alive\n\n"])
def test_a_server_that_only_holds_the_line_is_no_runaway(reply_after, filler):
    with pytest.raises(Fault):
        reply_after(3 * TIMEOUT, filler, hosted=True)


def read(status, body, path="/api/chat"):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return read_answer(Answer(status, "application/json", data, 0), DIALECTS[path])


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, "Invalid schema for function 'get_billing': 'id' is missing"),
        (500, """error parsing tool call: raw='{"topic": "credit balance"'"""),
    ],
)
def test_an_agent_may_talk_about_money(status, error):
    assert read(status, {"error": error}) == error


@pytest.mark.parametrize(
    ("status", "error", "lasting"),
    [
        (429, "Rate limit reached. Check your plan and billing details", False),
        (400, "Billing hard limit has been reached", True),
        (499, "request canceled", False),
        (498, "capacity exceeded", False),
        (410, "the model was retired", False),
        (409, "conflict", False),
    ],
)
def test_the_servers_own_troubles(status, error, lasting):
    with pytest.raises(Fault) as raised:
        read(status, {"error": error})
    assert raised.value.lasting == lasting


@pytest.mark.parametrize(("text", "kind"), [("Well," + " no" * 31, Runaway), ("Well,", Fault)])
def test_a_loop_is_known_in_the_streams_that_end_without_a_word(text, kind):
    block = {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    streams = {
        "/v1/messages": [block, {"type": "content_block_delta", "index": 0, "delta": {"text": text}}],
        "/v1/responses": [{"response": {"status": "in_progress"}}, {"delta": text}],
    }
    for path, events in streams.items():
        with pytest.raises(kind):
            read(200, "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode(), path)
