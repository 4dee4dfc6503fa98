"""Decides which calls that a model wrote as text the agent then ran. Others are only words."""

import re
from collections.abc import Sequence

from gate.store.decoding import json_within, parsed
from gate.trace.messages import Message
from gate.trace.rounds import Made, Round, looks_like_error, observation
from gate.trace.traces import ToolCall
from gate.trace.written import written_calls

# Where the whole conversation is one text, a result follows one of these.
_RESULT = re.compile(r"(?:\n\s*Observation ?\d*:|\n### User:\n)\s*")
_AFTER_RESULT = re.compile(r"\nThought ?\d*:|\n\n### |\Z")
_LIKE_A_TOOL = re.compile(r'\b[a-z]+(?:_[a-z0-9]+)+\b(?!"\s*:)')
_MAY_CALL = re.compile(r"[{(]|Action")
_REFUSED = re.compile(r"^(Invalid|Error)|Invalid Format")
_UNSURE = (
    "the model wrote text that may have run {}. Give it its tools through the API, or mark each with @tool"
)


def add_written_calls(rounds: Sequence[Round], answer: str | None) -> dict[str, str]:
    """Adds them to the rounds of one turn. Gives the tools that may have run unseen, with why; "" is any."""
    unsure: set[str] = set()
    named: set[str] = set()
    for each in rounds:
        reply = each.call and each.call.reply
        if not reply or each.made or not reply.content:
            continue
        if not each.sequel and not _MAY_CALL.search(reply.content):
            continue
        sequel = () if each is rounds[-1] and answer is not None else each.sequel
        result = _result(sequel, reply.content)
        if result is None and answer is not None and is_source(reply.content, answer, whole=True):
            continue
        instructions = "\n".join(message.content for message in each.opening if message.role != "assistant")
        written = written_calls(reply.content, instructions)
        if written.is_code and result is None and not re.search(r"\btool|final_answer", instructions, re.I):
            continue
        doubtful = written.doubtful
        only_way = each.offered == [] and not written.is_code
        if result is not None or only_way or "final_answer(" in reply.content:
            result = _plain_result(sequel) if result is None else result
            failed = looks_like_error(result or "")
            each.made += [
                Made(ToolCall(name=c.name, args=c.args, result=result, error=failed), written=True)
                for c in written.calls
            ]
        elif answer is not None or not each.offered:
            doubtful |= {call.name for call in written.calls}
        if not (written.calls or written.is_code or each.offered):
            doubtful |= {""} if result is not None and not _REFUSED.search(result) else set()
            if any(reply.content.strip() in message.content for message in sequel):
                named |= {name for name in _LIKE_A_TOOL.findall(reply.content) if name in instructions}
        unsure |= doubtful
    # An agent that has shown how it calls tools only names them in its plans.
    unsure |= set() if any(each.made or each.offered for each in rounds) else named
    return {name: _UNSURE.format(name or "a tool") for name in sorted(unsure - {"final_answer"})}


def is_source(reply: str, answer: str, whole: bool = False) -> bool:
    """Whether the answer is made of this reply. With `whole`, none of the reply's calls was taken out."""
    reply, answer = reply.strip(), answer.strip()
    if not (reply and answer):
        return False
    # A guardrail's "ok" is found in many an answer.
    if reply in answer and len(reply) >= min(20, len(answer) / 2):
        return True
    if parsed(answer) in map(parsed, json_within(reply)):
        return True
    return answer in reply and (not whole or (len(answer) > len(reply) / 2 and "final_answer(" not in reply))


def _result(sequel: Sequence[Message], reply: str) -> str | None:
    """What the next request gives as the outcome of this reply, where it says that it is one."""
    for message in reversed(sequel):
        if (observed := message.content if message.role == "tool" else observation(message)) is not None:
            return None if observed.startswith("For context:") else observed
        *before, last = _RESULT.split(message.content)
        if before and set(re.findall(r"\w+", reply[-200:])[1:]) <= set(re.findall(r"\w+", before[-1])):
            return _AFTER_RESULT.split(last)[0].strip()
    return None


def _plain_result(sequel: Sequence[Message]) -> str | None:
    echoed = len(sequel) > 1 and sequel[-2].role == "assistant"
    return sequel[-1].content if echoed else None
