"""What the judge is shown of a run. Nothing is shortened."""

from collections.abc import Iterator

from gate.checks.kinds.judge import Judge
from gate.dataset.cases import Case
from gate.dataset.labels import Exhibit
from gate.store.decoding import leaves
from gate.text import as_text
from gate.trace.gaps import missed_calls
from gate.trace.traces import Trace

# These are about what the tools did, so they cannot be judged where that was not seen.
NEEDS_CALLS = ("tool_call_accuracy", "groundedness")


def exhibit(check: Judge, case: Case, trace: Trace, turn: int | None = None) -> Exhibit:
    """`turn`, counted from 1, ends the conversation there."""
    turns = [trace.turn(at) for at in range(turn or len(trace.turns))] if trace.turns else [trace]
    last = turns[-1]
    history = last.input_messages
    media = _media(turns)
    request = history.pop().content if history else as_text(last.input)
    if check.rubric == "reference":
        return Exhibit(request=request, answer=last.answer or "", reference=check.reference, media=media)
    prompts = [call.prompt for call in trace.model_calls if call.prompt]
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
            *(line for other in checks for line in other.expectations()),
        ],
        reference=check.reference,
        media=media,
    )


def _media(turns: list[Trace]) -> list[str]:
    """What the agent was given or its model was sent, apart from text."""
    found = []
    for turn in turns:
        sent = [message for call in turn.model_calls if call.prompt for message in call.prompt.messages]
        found += [url for message in [*turn.input_messages, *sent] for url in message.media or []]
        found += [url for call in turn.tool_calls for url in call.media or []]
        found += [
            leaf for leaf in leaves(turn.input) if isinstance(leaf, str) and leaf.startswith("data:image/")
        ]
    return list(dict.fromkeys(found))


def _calls(trace: Trace) -> Iterator[str]:
    if missed_calls(trace, None):
        yield "(tool calls were not recorded)"
    for call in trace.tool_calls:
        result = "(result not recorded)" if call.result is None else f"returned {call.result}"
        args = "(arguments not recorded)" if call.args is None else as_text(call.args)
        yield f"{call.name} {args} {result}"
