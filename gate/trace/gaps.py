"""Whether a trace shows every call that a check asks about. Not seen is not "did not happen"."""

import re
from collections.abc import Sequence
from itertools import pairwise

from gate.trace.textcalls import is_source
from gate.trace.traces import ModelCall, ToolCall, Trace
from gate.trace.written import Written, written_calls


def missed_calls(trace: Trace, names: Sequence[str] | None) -> str | None:
    """Why calls to these tools, or to any, may be missing, and how to make them visible."""
    unmarked = [name for name in names or [] if trace.marked is not None and name not in trace.marked]
    if names and trace.marked and not unmarked:
        return None
    unsure = (why for name, why in (trace.unsure or {}).items() if not names or name in names)
    return trace.blind or next(unsure, None) or (_mark(unmarked[0]) if unmarked else None)


def suspected_calls(trace: Trace, names: Sequence[str] | None) -> str | None:
    """Weaker signs of a call that the trace does not show. They are enough that a ban cannot pass."""
    if not names:
        helper = ", or begin its name with an underscore if it is no tool"
        return _mark(trace.unmarked[0]) + helper if trace.unmarked else None
    calls = trace.model_calls
    offered = {tool.name for call in calls if call.prompt for tool in call.prompt.tools or []}
    answers = [turn.answer or "" for turn in trace.turns or []] or [trace.answer or ""]
    replies = (
        step.reply.content
        for step, following in pairwise([*trace.steps, None])
        if isinstance(step, ModelCall) and step.reply and not step.reply.calls
        if not (isinstance(following, ToolCall) and written_calls(step.reply.content, "") != Written())
    )
    # These went to the agent's code, which may have a form of call that is all its own.
    unspoken = [reply for reply in replies if not any(is_source(reply, answer) for answer in answers)]
    for name in set(names) - offered - {call.name for call in trace.tool_calls}:
        tool = re.escape(name)
        as_call = rf"^\W*(?:[A-Z]+\W+)?{tool}\b|\b{tool}\(|<{tool}\b|(?:tool|action|name|function)\W+{tool}\b"
        if any(
            re.search(rf"\b{tool}\b" if "_" in name else as_call, reply, re.MULTILINE) for reply in unspoken
        ):
            return f"the model named {name} to the agent's code, which may have run it. Mark it with @tool"
    return None


def _mark(name: str) -> str:
    return f"calls to {name} are not recorded. Return the list of messages, or mark it with @tool"
