"""What the judge is shown of a run. Nothing is shortened."""

from collections.abc import Iterator

from gate.records.cases import Case
from gate.records.checks import Check
from gate.records.checks.judge import Judge
from gate.records.judging import Exhibit
from gate.records.messages import objects, read_message
from gate.records.text import as_text
from gate.records.traces import Trace
from gate.records.transcript import whole_prompts

# These are about what the tools did, so they cannot be judged where that was not seen.
NEEDS_CALLS = ("tool_call_accuracy", "groundedness")


def exhibit(check: Judge, case: Case, trace: Trace, turn: int | None = None) -> Exhibit:
    """`turn`, counted from 1, ends the conversation there."""
    turns = [trace.turn(at) for at in range(turn or len(trace.turns))] if trace.turns else [trace]
    last = turns[-1]
    history = [read_message(raw) for raw in objects(last.input) if "role" in raw]
    request = history.pop().content if history else as_text(last.input)
    if check.rubric == "reference":
        return Exhibit(request=request, answer=last.answer or "", reference=check.reference)
    prompts = whole_prompts(trace.model_calls)
    systems = (m.content for prompt in prompts for m in prompt.messages if m.role in ("system", "developer"))
    tools = (tool for prompt in prompts for tool in prompt.tools or [])
    events = [f"earlier, {message.role}: {message.content}" for message in history if len(turns) == 1]
    for earlier in turns[:-1]:
        events += [
            f"earlier, user: {as_text(earlier.input)}",
            *_calls(earlier),
            f"earlier, agent: {earlier.answer}",
        ]
    checks = case.turns[turn - 1].checks if turn else case.checks
    return Exhibit(
        request=request,
        answer=last.answer or "",
        system="\n\n".join(dict.fromkeys(systems)),
        tools=list(
            dict.fromkeys(f"{t.name}: {t.description} {as_text(t.parameters or '')}".strip() for t in tools)
        ),
        events=[*events, *_calls(last)],
        expected=[
            *filter(None, [case.description]),
            *(line for other in checks for line in _expected(other)),
        ],
        reference=check.reference,
    )


def _calls(trace: Trace) -> Iterator[str]:
    if trace.blind:
        yield "(tool calls were not recorded)"
    for call in trace.tool_calls:
        result = "(result not recorded)" if call.result is None else f"returned {call.result}"
        args = "(arguments not recorded)" if call.args is None else as_text(call.args)
        yield f"{call.name} {args} {result}"


def _expected(check: Check) -> Iterator[str]:
    """So that an agent which rightly declines is not marked down for it."""
    if check.scorer == "tool_calls":
        yield from (f"calls {call.name} {as_text(call.args or '')}".strip() for call in check.calls)
    elif check.scorer == "forbidden_tools" and check.names and not check.args:
        yield f"does not call {' or '.join(check.names)}"
    elif check.scorer == "no_tool_calls":
        yield "calls no tool"
