"""A reply is finished from memory only where the server would have given the same."""

import asyncio
import json
import random
from math import exp, log

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.proxy.cache import Answer
from gate.proxy.odds.choices import Interest
from gate.proxy.odds.memory import Known, Memory
from gate.proxy.odds.sampler import Sampler, Token
from gate.proxy.odds.shortcuts import Shortcuts
from gate.trace.dialects import DIALECTS

END = "<|end|>"
NATIVE, COMPATIBLE = "/api/chat", "/v1/chat/completions"
TAIL = [f" {word}" for word in "order is on its way".split()]  # noqa: SIM905


def chain(first, last=None):
    """A model: the odds of each next token, by the last one."""
    odds = {"": first} | {word: {TAIL[0]: 1} for word in first}
    odds |= {word: {following: 1} for word, following in zip(TAIL, [*TAIL[1:], END], strict=True)}
    return odds | ({TAIL[-1]: last, "!": {END: 1}} if last else {})


class Server:
    """Draws from `real`. If it `lies`, it says that each token was the only one possible."""

    def __init__(self, real, lies=False):
        self.real, self.lies, self.written = real, lies, 0

    def entry(self, before, token):
        told = {token: 1} if self.lies and token != "{" else self.real[before]
        listed = [{"token": each, "logprob": log(p)} for each, p in told.items()]
        return {"token": token, "logprob": log(told.get(token, 1e-12)), "top_logprobs": listed}

    async def post(self, path, body, enough):
        if path == "/api/show":
            return self.answer(
                {"parameters": "top_p 1\nrepeat_penalty 1\ntemperature 1", "model_info": {"a": 1}}
            )
        if body.get("_debug_render_only"):
            return self.answer({"_debug_info": {"rendered_template": "P"}})
        if path == "/api/generate":
            last = next(word for word in ("!", TAIL[-1]) if body["prompt"].endswith(word))
            count = 1 + len(body["prompt"].replace("!", " !").split())
            return self.answer({"logprobs": [self.entry(last, "{")], "prompt_eval_count": count})
        luck, entries = random.Random(body.get("seed") or body["options"]["seed"]), []
        token, data = "", b""
        while (drawn := luck.choices(*zip(*self.real[token].items(), strict=True))[0]) != END:
            entries.append(self.entry(token, token := drawn))
            self.written += 1
            data += (line := self.chunk(path, body, entries[-1:]) if body["stream"] else b"")
            # In two pieces, as a network may cut it.
            if enough and (enough(line[:9]) or enough(line[9:])):
                return Answer(200, "", data, 0)
        return Answer(
            200, "", data + self.chunk(path, body, [] if body["stream"] else entries, len(entries) + 1), 0
        )

    def chunk(self, path, body, entries, count=None):
        message = {"role": "assistant", "content": "".join(each["token"] for each in entries)}
        odds = entries if body.get("logprobs") and entries else None
        if path == NATIVE:
            end = {"done_reason": "stop", "eval_count": count, "prompt_eval_count": 1} if count else {}
            return (
                json.dumps(
                    {"message": message, "done": bool(count), **end, **({"logprobs": odds} if odds else {})}
                ).encode()
                + b"\n"
            )
        choice = {
            "index": 0,
            "delta" if body["stream"] else "message": message,
            "finish_reason": count and "stop",
        }
        usage = {"usage": {"prompt_tokens": 1, "completion_tokens": count}} if count else {}
        text = json.dumps({"choices": [choice | ({"logprobs": {"content": odds}} if odds else {})], **usage})
        return (f"data: {text}\n\n" if body["stream"] else text).encode()

    def answer(self, value):
        return Answer(200, "", json.dumps(value).encode(), 0)


def both_ways(real, lies=False, path=NATIVE, stream=False):
    """The replies to 60 seeds without shortcuts and with them, and the share of tokens still written."""
    bare, server = Server(real), Server(real, lies)
    shortcuts, dialect = Shortcuts(server.post, "0.24.0"), DIALECTS[path]
    bodies = [
        dialect.prepare({"model": "m", "messages": [], "stream": stream}, seed + 1)[0] for seed in range(60)
    ]
    asked = [asyncio.run(bare.post(path, body, None)).body for body in bodies]
    got = [asyncio.run(shortcuts.ask(path, body, Interest(recurs=True))).body for body in bodies]
    assert not any(b"logprobs" in each for each in got)
    assert {len(each.strip().splitlines()) > 1 for each in got} == {stream}
    return [*map(dialect.read_reply, asked)], [*map(dialect.read_reply, got)], server.written / bare.written


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", [NATIVE, COMPATIBLE])
@pytest.mark.parametrize(("first", "most"), [({"Your": 1}, 0.07), ({"Your": 0.6, "The": 0.4}, 0.25)])
def test_what_is_certain_is_written_once(first, most, path, stream):
    asked, got, written = both_ways(chain(first), path=path, stream=stream)
    assert got == asked
    assert written < most


def test_a_reply_that_stopped_once_may_go_on():
    asked, got, _ = both_ways(chain({"Your": 1}, {END: 0.8, "!": 0.2}))
    assert got == asked
    assert len({reply.message.content for reply in got}) == 2


def test_odds_that_prove_wrong_are_not_used_again():
    words = [f"W{number}" for number in range(20)]
    real = chain(dict.fromkeys(words, 0.05))
    asked, got, _ = both_ways(real, lies=True)
    assert (got[:3] == asked[:3], got[3:] == asked[3:]) == (False, True)


def test_rivals_are_asked_for_once_and_can_show_that_a_token_was_certain():
    def known(seconds):
        tokens = [Token(text, log(0.6), ()) for text in "abcd"]
        return Known(tokens, None, Answer(200, "", b"", seconds), Sampler(0.2, 40, 0.9, 0, 0))

    slow, quick = Memory([known(1)]), Memory([known(0.01)])
    assert [slow.takes_rivals(), slow.takes_rivals(), quick.takes_rivals()] == [True, False, False]
    assert slow.replies[0].open(1) == 4
    slow.learn([Token(text, log(0.6), (("x", log(0.05)),) * 8) for text in "abcd"])
    assert slow.replies[0].open(1) == 0


def test_trials_that_ask_together_wait_for_the_first_reply():
    server = Server(chain({"Your": 1}))

    async def post(*request):
        await asyncio.sleep(0)
        return await server.post(*request)

    async def together():
        shortcuts, body = Shortcuts(post, "0.24.0"), {"model": "m", "messages": [], "stream": False}
        bodies = (DIALECTS[NATIVE].prepare(body, seed)[0] for seed in (1, 2, 3))
        return await asyncio.gather(*(shortcuts.ask(NATIVE, each, Interest(True)) for each in bodies))

    assert len({answer.body for answer in asyncio.run(together())}) == 1
    assert server.written == 1 + len(TAIL)


def drawn(sampler, logs, at, cut_first):
    """The exact chance, as either engine works it out."""
    ranked = sorted(enumerate(logs), key=lambda pair: -pair[1])[: sampler.top_k]
    cutting = [exp(each / (1 if cut_first else sampler.temperature)) for _, each in ranked]
    kept, total = {}, 0
    for (place, each), weight in zip(ranked, cutting, strict=True):
        if total < sampler.top_p and weight >= sampler.min_p * cutting[0]:
            kept[place] = exp(each / sampler.temperature)
        total += weight / sum(cutting)
    return kept.get(at, 0) / sum(kept.values())


@given(st.integers(0, 10**6))
def test_the_chance_of_a_favourite_is_never_overstated(seed):
    rng = random.Random(seed)
    logits = sorted((rng.gauss(0, rng.choice([1, 5])) for _ in range(60)), reverse=True)
    logs = [each - log(sum(map(exp, logits))) for each in logits]
    sampler = Sampler(
        rng.choice([0.2, 0.8, 1.5]), rng.choice([5, 40]), rng.choice([0.9, 1]), rng.choice([0, 0.05]), 0
    )
    stated = sampler.chance(Token("a", logs[0], tuple(("b", each) for each in logs[1:20])))
    exact = min(drawn(sampler, logs, 0, cut_first) for cut_first in (True, False))
    assert stated <= exact + 1e-4
    assert sampler.chance(Token("a", logs[0], ())) <= exact + 1e-4
    assert exact < 0.9999 or stated > (0.99 if sampler.temperature <= 1 else 0.9)


@pytest.mark.parametrize(
    ("body", "native", "parameters", "version", "certain"),
    [
        ({}, True, "repeat_penalty 1", "0.24.0", True),
        ({}, True, "", "0.24.0", False),
        ({}, True, "", "0.33.0", True),
        ({}, False, "top_p 0.5", "0.33.0", False),
        ({"options": {"top_p": 1}}, True, "", "0.33.0", False),
        ({"options": {"presence_penalty": 1.5}}, True, "", "0.33.0", False),
    ],
)
def test_the_settings_decide_what_is_certain(body, native, parameters, version, certain):
    chance = Sampler.of(body, native, parameters, version).chance(Token("a", log(0.95), (("b", log(0.05)),)))
    assert (chance == 1) == certain
