"""Asks a judge, within a bound, until its reply can be read."""

from collections.abc import Awaitable, Callable
from typing import Any

from gate.records.judging import Exhibit, Ruling
from gate.records.serving import Completion
from gate.scoring.judge.prompt import SCHEMA, messages, read_ruling

ATTEMPTS = 3
# Takes the messages, the reply's schema, and how many attempts have failed.
Chat = Callable[[list[dict[str, str]], dict[str, Any], int], Awaitable[Completion]]


async def rule(chat: Chat, rubric: str, exhibit: Exhibit) -> Ruling:
    prompt = messages(rubric, exhibit)
    for attempt in range(ATTEMPTS):
        reply = await chat(prompt, SCHEMA, attempt)
        if reply.error:
            ruling = Ruling(verdict=None, reasoning=reply.error)
        else:
            ruling = read_ruling(reply.text, reply.finish, reply.tokens)
        if ruling.verdict or reply.final:
            break
    return ruling
