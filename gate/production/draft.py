"""Drafts a case from a trace. The answer is never copied: it is the thing that went wrong."""

import json
import re
from typing import Any

from gate.checks.findings import Score
from gate.checks.matching import literal
from gate.store.decoding import parsed
from gate.trace.fields import objects
from gate.trace.traces import ToolCall, Trace

Line = dict[str, Any]


def conversation(trace: Trace) -> Line:
    """What the agent is given. Every recorded turn is played again, as any may have gone wrong."""
    if len(trace.turns) > 1 and all(isinstance(turn.input, str) and turn.input for turn in trace.turns):
        return {"turns": [{"input": turn.input} for turn in trace.turns]}
    # The agent under test brings its own system prompt.
    if (messages := objects(trace.input)) and all("role" in message for message in messages):
        said = [message for message in messages if message["role"] not in ("system", "developer")]
        is_text = len(said) == 1 and isinstance(said[0].get("content"), str)
        return {"input": said[0]["content"] if is_text else said}
    return {"input": trace.input}


def fakes(trace: Trace) -> list[Line]:
    """The recorded results, keyed by their arguments."""
    responses: dict[str, list[Line]] = {}
    # A framework's handoff, like its way of answering, is no tool that the user could mark.
    own = (call for call in trace.tool_calls if not (call.is_answer or call.name.startswith("transfer_to_")))
    for call in (call for call in own if call.result is not None):
        args = call.args if isinstance(call.args, dict) else {}
        responses.setdefault(json.dumps([call.name, args], sort_keys=True), []).append(_response(call))
    found = []
    for key, seen in responses.items():
        name, args = json.loads(key)
        answer = seen[0] if all(each == seen[0] for each in seen) else {"sequence": seen}
        found.append({"tool": name, **({"args": literal(args)} if args else {}), **answer})
    # The first fake that fits answers, and one with fewer arguments fits more.
    return sorted(found, key=lambda fake: -len(fake.get("args", {})))


def proposals(problem: Score | None, trace: Trace, max_steps: int) -> list[list[Line]]:
    """Sets of checks that may capture what went wrong, likeliest first."""
    category = problem.category if problem else None
    if trace.error:
        return [[{"scorer": "regex", "pattern": r"\S"}]]
    flagged: dict[str | None, Line] = {
        "tool_error": {
            "scorer": "no_tool_errors",
            "among": sorted({c.name for c in trace.tool_calls if c.error}),
        },
        "repeated_call": {"scorer": "no_repeated_calls"},
        "over_budget": {"scorer": "budget", "max_steps": max_steps},
    }
    guesses: list[Line] = [{"scorer": "valid_arguments"}, {"scorer": "grounded", "kinds": ["quotes", "ids"]}]
    guesses += [{"scorer": "forbidden_tools", "names": [call.name]} for call in trace.tool_calls[-1:]]
    return [[check] for check in ([flagged[category]] if category in flagged else guesses)]


def name(text: str) -> str:
    return "-".join(re.findall(r"\w+", text.casefold())[:6])[:60] or "case"


def _response(call: ToolCall) -> Line:
    if call.error:
        return {"error": call.result or "error"}
    return {"result": parsed(call.result)}
