"""Asks for a reply's odds, and gives the agent the reply that it would have had without them."""

import json
from dataclasses import replace

from gate.proxy.cache import Answer
from gate.proxy.odds.sampler import Token
from gate.trace.dialects.base import Body, joined, read_json_chunks
from gate.trace.fields import objects

WITH_ODDS = {"logprobs": True}
# For these, Ollama sorts its whole vocabulary at each token. That can take longer than the token itself.
WITH_RIVALS = WITH_ODDS | {"top_logprobs": 20}


def is_streamed(body: Body, native: bool) -> bool:
    return body.get("stream") is not False if native else bool(body.get("stream"))


def as_stream(body: Body, native: bool) -> Body:
    usage = {} if native or body.get("stream") else {"stream_options": {"include_usage": True}}
    return {**body, "stream": True, **usage}


def cut_after(body: Body, native: bool, count: int) -> Body:
    options = {**(body.get("options") or {}), "num_predict": count}
    return body | ({"options": options} if native else {"max_tokens": count})


def tokens_in(data: bytes) -> list[Token]:
    """Of whole lines of a reply. Empty where it has no odds, or none that can be read."""
    try:
        odds = (holder.get("logprobs") or [] for holder in _holders(read_json_chunks(data)))
        return [
            _token(entry) for each in odds for entry in (each["content"] if isinstance(each, dict) else each)
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        return []


def _holders(chunks: list[Body]) -> list[Body]:
    """Ollama's own API has the odds in the chunk, and the compatible one in its choices."""
    return [each for chunk in chunks for each in (chunk, *objects(chunk.get("choices")))]


def _token(entry: Body) -> Token:
    text, logprob = str(entry["token"]), float(entry["logprob"])
    listed = [(str(each["token"]), float(each["logprob"])) for each in entry.get("top_logprobs") or []]
    if (text, logprob) in listed:
        listed.remove((text, logprob))
    return Token(text, logprob, tuple(listed))


def without_odds(answer: Answer, native: bool, came_streamed: bool, streamed: bool) -> Answer:
    chunks = read_json_chunks(answer.body)
    for holder in _holders(chunks):
        holder.pop("logprobs", None)
    if not streamed:
        whole = (_native if native else _compatible)(chunks) if came_streamed else chunks[0]
        return replace(answer, content_type="application/json; charset=utf-8", body=_json(whole))
    # A chunk that the server sent only for its odds.
    said = [*(chunk for chunk in chunks[:-1] if not _is_empty(chunk)), chunks[-1]]
    lines = (_json(chunk) + b"\n" if native else b"data: " + _json(chunk) + b"\n\n" for chunk in said)
    return replace(answer, body=b"".join(lines) + (b"" if native else b"data: [DONE]\n\n"))


def _json(value: Body) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def _is_empty(chunk: Body) -> bool:
    [choice] = objects(chunk.get("choices"))[:1] or [{}]
    message = chunk.get("message") or choice.get("delta") or {}
    return not (choice.get("finish_reason") or any(value for key, value in message.items() if key != "role"))


def _message(parts: list[Body]) -> Body:
    return {"role": "assistant", "content": ""} | {
        key: value for key, value in joined(parts).items() if value
    }


def _native(chunks: list[Body]) -> Body:
    return chunks[-1] | {"message": _message([chunk["message"] for chunk in chunks])}


def _compatible(chunks: list[Body]) -> Body:
    """Ollama sends each call whole, in one chunk."""
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    message = _message([choice["delta"] for choice in choices])
    finish = "tool_calls" if "tool_calls" in message else choices[-1]["finish_reason"]
    only = {"index": 0, "message": message, "finish_reason": finish}
    return chunks[-1] | {"object": "chat.completion", "choices": [only]}
