"""A scripted judge behind `FakeOllama`."""

import json
import re
from math import log

from tests.fakes.ollama import Raw, order_model


def answer_of(body):
    """The agent's answer, as the judge is shown it."""
    return json.loads(re.findall(r"^Answer: (.*)$", body["messages"][-1]["content"], re.MULTILINE)[-1])


def ruling(yes):
    """Ollama's reply, where `yes` is the probability of that verdict."""
    said = "yes" if yes >= 0.5 else "no"
    top = [{"token": word, "logprob": log(p)} for word, p in (("yes", yes), ("no", 1 - yes)) if p]
    tokens = [{"token": '{"verdict": "'}, {"token": said, "top_logprobs": top}]
    message = {"role": "assistant", "content": json.dumps({"verdict": said, "reason": f"I say {said}."})}
    return Raw(200, json.dumps({"message": message, "done": True, "done_reason": "stop", "logprobs": tokens}))


def likes_tracking_numbers(body):
    return ruling(0.9 if "TRK" in answer_of(body) else 0.1)


def install(ollama, judge=likes_tracking_numbers):
    ollama.models["judge:latest"] = "a" * 64
    ollama.script = lambda body: (judge if body["model"] == "judge" else order_model)(body)


def judge_calls(ollama):
    return [body for body in ollama.requests if body["model"] == "judge"]
