"""Drafts the parts of a case from runs: its input, its fakes, and checks on what went wrong."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

from gate.checks.findings import Score
from gate.checks.matching import literal
from gate.dataset.tools import Response
from gate.store.decoding import leaves, parsed
from gate.trace.fields import objects
from gate.trace.traces import ToolCall, Trace

Line = dict[str, Any]
MOMENT = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d[:.\d]*|\d\d?/\d\d?/\d{2,4}")
_STEERS = re.compile(r"transfer_to_|exit_loop$")
# A name, a title or a place has no more.
_MOST_WORDS = 3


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


class Recorded(NamedTuple):
    tool: str
    args: Any
    response: Response


def recorded(trace: Trace) -> list[Recorded]:
    own = (call for call in trace.tool_calls if not call.is_answer and call.result is not None)
    return [Recorded(call.name, call.args, _response(call)) for call in own]


def fakes(runs: Sequence[Sequence[Recorded]]) -> list[Line]:
    """The recorded results of each tool, keyed by the arguments that another run would give too."""
    responses: dict[str, list[Line]] = {}
    for run in runs:
        own: dict[str, list[Line]] = {}
        # A framework's handoff, like its way of answering, is no tool to freeze.
        for call in (call for call in run if not _STEERS.match(call.tool)):
            args = {
                key: value for key, value in matchable(call.args).items() if _is_steady(call.tool, key, runs)
            }
            response = call.response.model_dump(
                mode="json", include={"error" if call.response.error else "result"}
            )
            own.setdefault(json.dumps([call.tool, args], sort_keys=True), []).append(response)
        responses |= {key: seen for key, seen in own.items() if key not in responses}
    found = []
    for key, seen in responses.items():
        name, args = json.loads(key)
        answer = seen[0] if all(each == seen[0] for each in seen) else {"sequence": seen}
        found.append({"tool": name, **({"args": literal(args)} if args else {}), **answer})
    # The first fake that fits answers, and one with fewer arguments fits more.
    return sorted(found, key=lambda fake: -len(fake.get("args", {})))


def is_wording(value: Any) -> bool:
    """Whether it holds free text, which a model puts differently each time."""
    return any(isinstance(leaf, str) and len(leaf.split()) > _MOST_WORDS for leaf in leaves(value, False))


def matchable(args: Any) -> dict[str, Any]:
    """A pattern would read a name that begins with $ as a matcher."""
    return {key: args[key] for key in args if not key.startswith("$")} if isinstance(args, dict) else {}


def _is_steady(tool: str, key: str, runs: Sequence[Sequence[Recorded]]) -> bool:
    given = [[matchable(call.args).get(key) for call in run if call.tool == tool] for run in runs]
    first, *others = (values for values in given if values)
    # A date may be one that the agent worked out, and another tomorrow.
    if is_wording(first) or MOMENT.search(json.dumps(first)):
        return False
    return all(any(value in other for value in first) for other in others)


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
    return [[check] for check in ([flagged[category]] if category in flagged else guesses)]


def name(text: str) -> str:
    return "-".join(re.findall(r"\w+", normalize("NFC", text).casefold())[:6])[:60] or "case"


def _response(call: ToolCall) -> Response:
    return Response(error=call.result or "error") if call.error else Response(result=parsed(call.result))
