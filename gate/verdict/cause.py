"""What the model saw change: the first request in which the head differs from the base."""

import difflib
import json
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from gate.text import as_text
from gate.trace.messages import Message, Tool
from gate.trace.prompts import shared, whole_prompts
from gate.trace.rounds import observation
from gate.trace.traces import ModelCall, Prompt, Trace
from gate.verdict.results import Change

_MOST_LINES = 12
_LINE = 240


def changes(base: Trace, head: Trace) -> list[Change]:
    """Empty where the agent sent the same, and only the model's replies or the agent's own code differ."""
    prompts = zip(whole_prompts(base.model_calls), whole_prompts(head.model_calls), strict=False)
    for old_call, new_call, (old, new) in zip(base.model_calls, head.model_calls, prompts, strict=False):
        parts = [("the model", _model(old_call), _model(new_call)), *_parts(old, new)]
        if found := [
            Change(what=what, diff=diff(before, after)) for what, before, after in parts if before != after
        ]:
            return found
        # From here on the requests differ because the replies did, which is luck and not a cause.
        if _said(old_call.reply) != _said(new_call.reply):
            break
    return []


def diff(before: str, after: str) -> list[str]:
    """The lines that differ, each starting with - or +, and cut to the part that does."""
    old, new = before.splitlines(), after.splitlines()
    lines = []
    for tag, i, j, k, m in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            skip = _same_start(old[i], new[k]) if tag == "replace" else 0
            lines += [f"- {_guard(line, skip)}" for line in old[i:j]]
            lines += [f"+ {_guard(line, skip)}" for line in new[k:m]]
    more = len(lines) - _MOST_LINES
    return (
        [*lines[:_MOST_LINES], f"… and {more} more lines"] if more > 1 else lines or ["(line endings only)"]
    )


def _parts(old: Prompt, new: Prompt) -> Iterator[tuple[str, str, str]]:
    old_tools, new_tools = ({tool.name: tool for tool in prompt.tools or []} for prompt in (old, new))
    for name in {**old_tools, **new_tools}:
        before, after = old_tools.get(name), new_tools.get(name)
        if before and after:
            yield f"the description of the tool {name}", before.description, after.description
            yield f"the parameters of the tool {name}", _json(before.parameters), _json(after.parameters)
        else:
            yield "the list of tools", _tool(before), _tool(after)
    if old_tools.keys() == new_tools.keys():
        yield "the order of the tools", ", ".join(old_tools), ", ".join(new_tools)
    yield "the options", _options(old.options), _options(new.options)
    for role, what in _ROLES.items():
        sent = ([message for message in prompt.messages if _role(message) == role] for prompt in (old, new))
        for was, now in zip_longest(*sent):
            yield what, _said(was), _said(now)


_ROLES = {
    "system": "the system prompt",
    "developer": "the developer prompt",
    "user": "a user message",
    "assistant": "an assistant message",
    "tool": "a tool's result",
}


def _role(message: Message) -> str:
    return message.role if observation(message) is None else "tool"


def _model(call: ModelCall) -> str:
    return f"{call.model} ({call.digest[:12]})" if call.digest else call.model or ""


def _said(message: Message | None) -> str:
    if message is None:
        return ""
    return "\n".join([message.content, *(f"{call.name} {as_text(call.args)}" for call in message.calls)])


def _tool(tool: Tool | None) -> str:
    return f"{tool.name}: {tool.description}" if tool else ""


def _json(value: Any) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False)


def _options(options: dict[str, Any]) -> str:
    nested = options.get("options")
    flat = {**options, **nested, "options": None} if isinstance(nested, dict) else options
    return "\n".join(f"{key}: {as_text(value)}" for key, value in sorted(flat.items()) if value is not None)


def _same_start(old: str, new: str) -> int:
    if max(len(old), len(new)) <= _LINE:
        return 0
    return max(0, shared(old, new) - _LINE // 4)


def _guard(line: str, skip: int) -> str:
    return "…" * (skip > 0) + line[skip : skip + _LINE] + "…" * (len(line) > skip + _LINE)
