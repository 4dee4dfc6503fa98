"""A bare loop over the agent in this folder, with the seeds that it is given. Prints each run."""

import json
import sys
import time

import ollama

sys.path.insert(0, "")
chat = ollama.chat


def seeded(*args, options, **more):
    reply = chat(*args, options=options | {"seed": seeds[len(replies)]}, **more)
    calls = [[call.function.name, call.function.arguments] for call in reply.message.tool_calls or []]
    replies.append([reply.message.content, calls])
    return reply


ollama.chat = seeded
for case, trial, text, seeds in json.load(sys.stdin):  # noqa: B007 (`seeded` reads them)
    replies, started = [], time.perf_counter()
    __import__("agent").run(text)
    print(json.dumps([case, trial, time.perf_counter() - started, replies]))
