"""A scripted stand-in for Ollama, on loopback."""

import hashlib
import json
import re
import secrets
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Raw:
    """A response sent as it is, for faults."""

    status: int
    body: str | bytes
    content_type: str = "application/json"
    headers: dict = field(default_factory=dict)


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
        # The target and headers of every POST.
        self.posts = []
        # If set, the context size that /api/ps reports.
        self.context = None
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
        if self.server.context:
            known["/api/ps"] = {"models": [{**m, "context_length": self.server.context} for m in models]}
        self.respond(known.get(self.path) or Raw(404, "404 page not found"))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, self.headers))
        self.asked, self.path = self.path, urlsplit(self.path).path
        if found := re.search(r"/models/([^/]+):(streamG|g)enerateContent$", self.path):
            self.path, body = ":generateContent", {**body, "model": found[1], "stream": found[2] == "streamG"}
            body["as_events"] = "alt=sse" in self.asked
        # Azure's paths, and Gemini's for chat completions.
        self.path = re.sub(r"^(/v1beta)?/openai(/v1|/deployments/[^/]+)?", "/v1", self.path)
        if self.path in self.server.routes:
            return self.respond(self.server.routes[self.path](body))
        if self.path == "/api/show":
            return self.respond({"capabilities": self.server.capabilities})
        if self.path not in WRITERS:
            return self.respond(Raw(404, "404 page not found"))
        self.server.requests.append(body)
        said = self.server.script(as_chat(self.path, body))
        if isinstance(said, Raw):
            return self.respond(said)
        text, calls = (said, []) if isinstance(said, str) else ("", said)
        calls = [{"id": "call_" + secrets.token_hex(4), **made} for made in calls]
        return self.respond(WRITERS[self.path](body, text, calls))

    def respond(self, reply):
        raw = reply if isinstance(reply, Raw) else Raw(200, json.dumps(reply))
        data = raw.body if isinstance(raw.body, bytes) else raw.body.encode()
        self.send_response(raw.status)
        self.send_header("Content-Type", raw.content_type)
        self.send_header("Content-Length", str(len(data)))
        for name, value in raw.headers.items():
            self.send_header(name, value)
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


def generated(body, text, calls):
    end = {"done": True, "done_reason": "stop", "prompt_eval_count": 20, "eval_count": 5}
    return {"model": body["model"], "response": text, "tool_calls": calls, **end}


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


def events(*payloads):
    text = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in payloads)
    return Raw(200, text, "text/event-stream")


def responses(body, text, calls):
    part = {"type": "output_text", "text": text, "annotations": []}
    said = {"type": "message", "id": "msg_" + secrets.token_hex(4), "role": "assistant", "content": [part]}
    output = [
        {"type": "function_call", "id": "fc_" + made["id"], "call_id": made["id"]}
        | {"name": made["function"]["name"], "arguments": json.dumps(made["function"]["arguments"])}
        for made in calls
    ] or [said]
    head = {
        "id": "resp_" + secrets.token_hex(4),
        "object": "response",
        "created_at": 1,
        "model": body["model"],
    }
    usage = {"input_tokens": 20, "output_tokens": 5, "total_tokens": 25}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole = {**head, "status": "completed", "error": None, "output": output, "usage": usage}
    if not body.get("stream"):
        return whole
    return events(
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        *(
            {"type": "response.output_item.done", "output_index": at, "item": it}
            for at, it in enumerate(output)
        ),
        {"type": "response.completed", "response": whole},
    )


def anthropic(body, text, calls):
    blocks = [
        {"type": "tool_use", "id": made["id"], "name": made["function"]["name"]}
        | {"input": made["function"]["arguments"]}
        for made in calls
    ] or [{"type": "text", "text": text}]
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    if not body.get("stream"):
        return {**head, "content": blocks, **stop, "usage": {"input_tokens": 20, "output_tokens": 5}}
    usage = {"input_tokens": 20, "output_tokens": 0}
    stream = [{"type": "message_start", "message": {**head, "content": [], "usage": usage}}]
    for at, block in enumerate(blocks):
        empty = {"input": {}} if calls else {"text": ""}
        kind, key = ("input_json_delta", "partial_json") if calls else ("text_delta", "text")
        stream.append({"type": "content_block_start", "index": at, "content_block": block | empty})
        for half in halves(json.dumps(block["input"]) if calls else text):
            stream.append({"type": "content_block_delta", "index": at, "delta": {"type": kind, key: half}})
        stream.append({"type": "content_block_stop", "index": at})
    end = {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 5}}
    return events(*stream, end, {"type": "message_stop"})


def gemini(body, text, calls):
    asked = [
        {"functionCall": {"id": c["id"], "name": c["function"]["name"], "args": c["function"]["arguments"]}}
        for c in calls
    ]
    usage = {"usageMetadata": {"promptTokenCount": 20, "candidatesTokenCount": 5, "totalTokenCount": 25}}

    def chunk(parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0, **more}], **usage}

    if not body["stream"]:
        return chunk(asked or [{"text": text}], finishReason="STOP")
    chunks = [chunk([part]) for part in asked or [{"text": half} for half in halves(text)]]
    chunks.append(chunk([{"text": "", "thoughtSignature": "c2ln"}], finishReason="STOP"))
    if not body.get("as_events", True):
        return chunks
    return Raw(200, "".join(f"data: {json.dumps(each)}\r\n\r\n" for each in chunks), "text/event-stream")


def gemini_as_chat(body):
    messages = []
    for content in body["contents"]:
        for part in content["parts"]:
            result = (part.get("functionResponse") or part.get("function_response") or {}).get("response")
            role = "tool" if result else {"model": "assistant"}.get(content.get("role"), "user")
            said = json.dumps(result) if result else part.get("text", "")
            messages.append({"role": role, "content": said})
    declared = [each for tool in body.get("tools") or [] for each in tool.get("functionDeclarations", [])]
    return {**body, "messages": messages, "tools": [{"function": each} for each in declared]}


def as_chat(path, body):
    """Scripts read every API as chat completions, as far as tools and their results go."""
    if path == ":generateContent":
        return gemini_as_chat(body)
    if path not in ("/v1/responses", "/v1/messages"):
        return body
    given = body.get("input") or body["messages"]
    messages = []
    for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
        blocks = item["content"] if isinstance(item.get("content"), list) else []
        results = [block["content"] for block in blocks if block["type"] == "tool_result"]
        results += [item["output"]] if "output" in item else []
        messages += [{"role": "tool", "content": result} for result in results] or [
            {"role": "assistant", **item}
        ]
    return {**body, "messages": messages, "tools": [{"function": tool} for tool in body.get("tools") or []]}


WRITERS = {
    "/api/chat": native,
    "/api/generate": generated,
    "/v1/chat/completions": openai,
    "/v1/responses": responses,
    "/v1/messages": anthropic,
    ":generateContent": gemini,
}
