"""Small traces, and their scores."""

import asyncio
from contextlib import aclosing

from gate.dataset.cases import Case
from gate.scoring.code import CodeChecks
from gate.trace.traces import ToolCall, Trace


def call(name, args=(), result="ok", **more):
    return ToolCall(name=name, args={} if args == () else args, result=result, **more)


def run(*steps, answer="done", input="hi", **more):
    return Trace(input=input, answer=answer, steps=list(steps), **more)


def case(*checks, **more):
    return Case.model_validate({"id": "a", "input": "hi", "checks": list(checks), **more})


def grade(*pairs, **options):
    async def all_of_them():
        async with aclosing(CodeChecks(**options)) as checks:
            return [await checks.scores(*pair) for pair in pairs]

    return asyncio.run(all_of_them())


def score(check, trace):
    [[only]] = grade((case(check), run(answer=trace) if isinstance(trace, str) else trace))
    return only


def ends(check, trace):
    """The category, or "pass"."""
    found = score(check, trace)
    assert (found.outcome == "unscored") == (found.category in ("not_observed", "scorer_error"))
    assert found.outcome == "pass" or (found.reason and found.signature)
    return found.category or found.outcome
