import re
import socket
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import requests

from gate.masking import Secrets
from gate.production.record.loops import leads_to
from gate.production.record.turns import MAX_HELD, Turns
from gate.trace.files import read_traces
from gate.trace.messages import Call, Message
from gate.trace.native import earlier_input
from gate.trace.traces import ModelCall
from tests.fakes.ollama import FakeOllama, Raw, call

CHAT = "/v1/chat/completions"


@contextmanager
def recording(project, *args, env=None):
    process = project.start("record", "--port", 0, *args, env=env)
    try:
        url = re.search(r"OLLAMA_HOST=(\S+)", process.stderr.readline())[1]
        with requests.Session() as http:
            http.trust_env = False
            yield lambda path, body, **more: http.post(url + path, json=body, timeout=30, **more)
    finally:
        process.terminate()
        ran = project.finish(process)
    assert ran.code == 0 and "Traceback" not in ran.output and "could not" not in ran.output, ran.output


def traces(project):
    return list(read_traces([project.root / "traces.jsonl"]))


def ask(*messages, **more):
    listed = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
    return {"model": "fake", "messages": listed, **more}


def looks_up(body):
    last = body["messages"][-1]
    return f"got {last['content']}" if last["role"] == "tool" else [call("find", q=1)]


def result(reply, content):
    message = reply.json()["choices"][0]["message"]
    return message, {"role": "tool", "content": content, "tool_call_id": message["tool_calls"][0]["id"]}


def test_a_command_is_recorded_once_and_keeps_its_exit_code(project, ollama):
    code = "import agent, gate; gate.traced(agent.run)('my order?'); exit(7)"
    assert project.gate("record", "--history", "--", sys.executable, "-c", code).code == 7
    [trace] = traces(project)
    assert (trace.input, trace.tokens, trace.error) == ("my order?", 50, None)
    assert trace.tool_calls[0].result in trace.answer and "options" not in ollama.requests[0]
    log = project.root / "traces.jsonl"
    assert earlier_input(log, trace.id) == [{"role": "user", "content": "my order?"}]
    assert "bookstore" not in log.read_text() and log.stat().st_mode & 0o777 == 0o600


def test_equal_conversations_are_told_apart_and_get_feedback(project, ollama):
    ollama.script = looks_up
    with recording(project) as post:
        first = [post(CHAT, ask("same", user="u1"), headers={"X-Gate-Conversation": "c"}) for _ in range(3)]
        ids = [reply.headers["X-Gate-Trace-Id"] for reply in first]
        for n in (1, 0):
            body = ask("same", *result(first[n], f"r{n}"), user="u1", stream=True)
            assert post(CHAT, body, headers={"X-Gate-Conversation": "c"}).headers["X-Gate-Trace-Id"] == ids[n]
            assert ollama.requests[-1] == body
        assert post("/gate/feedback", {"id": ids[0], "good": False}).status_code == 204
        assert post("/gate/feedback", {"good": False}).status_code == 400
    found = {trace.id: trace for trace in traces(project)}
    assert [found[id].answer for id in ids] == ["got r0", "got r1", None]
    assert [found[id].tool_calls[0].result for id in ids] == ["r0", "r1", None]
    assert found[ids[0]].feedback.good is False and found[ids[2]].error.category == "abandoned"
    assert {(trace.user, trace.conversation) for trace in found.values()} == {("u1", "c")}


def test_a_history_that_the_server_keeps(project, ollama):
    ollama.script = looks_up
    with recording(project) as post:
        first = post("/v1/responses", {"model": "fake", "input": "hi"}).json()
        output = {"type": "function_call_output", "call_id": first["output"][0]["call_id"], "output": "r"}
        post("/v1/responses", {"model": "fake", "input": [output], "previous_response_id": first["id"]})
    assert [(t.input, t.tool_calls[0].result, t.answer) for t in traces(project)] == [("hi", "r", "got r")]


def test_an_error_passes_through_once_and_a_retry_keeps_the_earlier_steps(project, ollama):
    ollama.script = looks_up
    with recording(project) as post:
        body = ask("hi", *result(post(CHAT, ask("hi")), "r"))
        ollama.script = lambda _: Raw(429, '{"error": "busy"}', headers={"Retry-After": "3"})
        reply = post(CHAT, body)
        assert (reply.status_code, reply.text, reply.headers["Retry-After"]) == (
            429,
            '{"error": "busy"}',
            "3",
        )
        assert len(ollama.requests) == 2
        ollama.script = looks_up
        post(CHAT, body)
    failed, retried = traces(project)
    assert failed.error.blameless and "busy" in failed.error.message
    assert (retried.answer, [each.result for each in retried.tool_calls]) == ("got r", ["r"])


def test_credentials_reach_only_the_hosted_api_and_are_never_stored(project, ollama):
    key, other = "sk-test-1234567890", "hunter2-hunter2"
    with (
        FakeOllama(lambda _: f"{key} {other}") as hosted,
        recording(project, "--history", "--openai-url", hosted.url, env={"DB_PASSWORD": other}) as post,
    ):
        for path in (CHAT, "/api/chat"):
            assert post(path, ask(other, stream=False), headers={"Authorization": f"Bearer {key}"}).ok
        assert post(CHAT, ask("hi"), headers={"Origin": "https://example.com"}).status_code == 403
    assert [headers["Authorization"] for _, headers in hosted.posts + ollama.posts] == [f"Bearer {key}", None]
    stored = "".join(path.read_text() for path in project.root.rglob("*.json*"))
    assert traces(project)[0].answer == "*** ***" and key not in stored and other not in stored


def test_a_reply_streams_and_a_cut_is_not_passed_off_as_an_end(project):
    seen = threading.Event()

    class Stalls(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n")
            seen.wait(60)

    with HTTPServer(("127.0.0.1", 0), Stalls) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with recording(project, "--openai-url", f"http://127.0.0.1:{server.server_port}") as post:
            pieces = post(CHAT, ask("hi", stream=True), stream=True).iter_content(None)
            assert next(pieces) == b"first"
            seen.set()
            with pytest.raises(requests.exceptions.ChunkedEncodingError):
                next(pieces)
            server.server_close()
            assert post(CHAT, ask("again")).status_code == 502
    assert [trace.error.category for trace in traces(project)] == ["model_server"] * 2


def test_waiting_turns_are_let_go_by_size_and_by_age():
    written = []
    turns = Turns(SimpleNamespace(turn=lambda turn, error: written.append(error)), patience=-1)
    waits = ModelCall(reply=Message(role="assistant", calls=[Call(name="find")]))
    for _ in range(10):
        turn = turns.begin([Message(role="user", content="x" * (MAX_HELD // 4))], None, None, Secrets({}))
        turns.add(turn, waits, None)
    assert len(written) == 7
    turns.sweep()
    assert [error.blameless for error in written] == [True] * 7 + [False] * 3


def test_bad_settings_name_their_cause(project):
    assert "Cannot run no-such-program" in project.gate("record", "--", "no-such-program").output
    ran = project.gate("record", "--traces", "agent.py/traces.jsonl")
    assert ran.code == 2 and "Cannot write" in ran.output


@pytest.mark.parametrize("listening", ["127.0.0.1", "localhost", "0.0.0.0", ""])
@pytest.mark.parametrize(
    "url",
    [
        "localhost:9",
        "http://LocalHost:9/v1",
        "http://me:pw@127.0.0.1:9",
        "127.1:9",
        "0.0.0.0:9",
        ":9",
        "http://[::ffff:127.0.0.1]:9",
    ],
)
def test_its_own_address_is_known_in_any_spelling(url, listening):
    assert leads_to(url, listening, 9) and not leads_to(url, listening, 10)


def test_another_address_on_the_same_port_is_not_its_own():
    assert not leads_to("127.0.0.2:9", "127.0.0.1", 9) and not leads_to("[::1]:9", "0.0.0.0", 9)
    assert leads_to("localhost", "127.0.0.1", 11434) and leads_to("http://localhost", "127.0.0.1", 80)


@pytest.mark.parametrize("flag", ["--ollama-url", "--openai-url"])
def test_it_does_not_forward_to_itself(project, flag):
    with socket.create_server(("127.0.0.1", 0)) as held:
        port = held.getsockname()[1]
        ran = project.gate("record", "--port", port, flag, f"http://localhost:{port}")
    assert ran.code == 2 and "forward to itself" in ran.output


def test_a_model_that_loops_ends_its_turn(project, ollama):
    ollama.script = lambda _: Raw(500, '{"error": "prediction aborted, token repeat limit reached"}')
    with recording(project) as post:
        assert post(CHAT, ask("hi")).status_code == 500
    assert [(trace.error.category, trace.error.blameless) for trace in traces(project)] == [
        ("runaway", False)
    ]


def test_a_health_check_needs_no_ollama_and_a_key_in_the_query_is_not_stored(project, ollama):
    key = "sk-test-1234567890"
    ollama.script = lambda _: Raw(400, f'{{"error": "no luck with {key}"}}')
    del project.env["GATE_OLLAMA_URL"]
    with recording(project, "--openai-url", ollama.url, env={"OLLAMA_HOST": "not an address"}) as post:
        assert [post(path, {}).status_code for path in ("/", "/health")] == [200, 404]
        post(f"{CHAT}?key={key}", ask("hi"))
    assert traces(project)[0].error.message == "no luck with ***"
