"""A scripted stand-in for Ollama, on loopback."""

import hashlib
import json
import secrets
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A response sent as it is, for faults."""

    status: int
    body: str | bytes
    content_type: str = "application/json"


def call(name, **arguments):
    return {"function": {"name": name, "arguments": arguments}}


def order_model(body):
    """Looks order 1043 up if a tool mentions orders, then repeats the tool's result."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return f"Your order: {last['content']}"
    tools = [tool["function"] for tool in body.get("tools") or []]
    fitting = [tool["name"] for tool in tools if "order" in tool.get("description", "")]
    return [call(fitting[0], order_id=1043)] if fitting else "I cannot help with that."


def seed_of(body):
    return body.get("seed", (body.get("options") or {}).get("seed"))


class FakeOllama(ThreadingHTTPServer):
    """`script(body)` returns the answer's text, a list of `call`s, or a `Raw`."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, script=order_model, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.script = script
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.version = "0.24.0"
        self.models = {"fake:latest": hashlib.sha256(b"fake").hexdigest()}
        self.capabilities = ["completion", "tools"]
        self.requests = []
        # Other endpoints: path -> function of the request body, returning a `Raw` or a JSON value.
        self.routes = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """The gate hangs up on purpose when it stops a trial."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def log_message(self, *_):
        pass

    def do_GET(self):
        models = [
            {"name": name, "model": name, "digest": digest} for name, digest in self.server.models.items()
        ]
        known = {"/api/version": {"version": self.server.version}, "/api/tags": {"models": models}}
        self.respond(known.get(self.path) or Raw(404, "404 page not found"))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path in self.server.routes:
            return self.respond(self.server.routes[self.path](body))
        if self.path == "/api/show":
            return self.respond({"capabilities": self.server.capabilities})
        if self.path not in ("/api/chat", "/v1/chat/completions"):
            return self.respond(Raw(404, "404 page not found"))
        self.server.requests.append(body)
        said = self.server.script(body)
        if isinstance(said, Raw):
            return self.respond(said)
        text, calls = (said, []) if isinstance(said, str) else ("", said)
        calls = [{"id": "call_" + secrets.token_hex(4), **made} for made in calls]
        return self.respond((native if self.path == "/api/chat" else openai)(body, text, calls))

    def respond(self, reply):
        raw = reply if isinstance(reply, Raw) else Raw(200, json.dumps(reply))
        data = raw.body if isinstance(raw.body, bytes) else raw.body.encode()
        self.send_response(raw.status)
        self.send_header("Content-Type", raw.content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def native(body, text, calls):
    def chunk(content, **more):
        return {
            "model": body["model"],
            "message": {"role": "assistant", "content": content, **more},
            "done": False,
        }

    end = {"done": True, "done_reason": "stop", "prompt_eval_count": 20, "eval_count": 5}
    called = {"tool_calls": calls} if calls else {}
    if not body.get("stream", True):
        return chunk(text, **called) | end
    chunks = [*map(chunk, halves(text)), chunk("", **called), chunk("") | end]
    return Raw(200, "".join(json.dumps(each) + "\n" for each in chunks), "application/x-ndjson")


def openai(body, text, calls):
    calls = [
        {**made, "index": at, "type": "function"}
        | {"function": {**made["function"], "arguments": json.dumps(made["function"]["arguments"])}}
        for at, made in enumerate(calls)
    ]
    called = {"tool_calls": calls} if calls else {}
    finish = "tool_calls" if calls else "stop"
    head = {"id": "chatcmpl-1", "created": 1, "model": body["model"]}
    usage = {"usage": {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}}
    if not body.get("stream"):
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": text, **called},
            "finish_reason": finish,
        }
        return {**head, "object": "chat.completion", "choices": [choice], **usage}
    deltas = [*({"role": "assistant", "content": half} for half in halves(text)), called]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if (body.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], **usage})
    events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return Raw(200, "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]), "text/event-stream")
