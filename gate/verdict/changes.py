"""What the model saw change between a trial of the base and one of the head. It shows no cause."""

import difflib
import json
from collections.abc import Iterator
from itertools import islice, product, zip_longest
from typing import Any, NamedTuple

from gate.text import as_text
from gate.trace.messages import Message, Tool
from gate.trace.prompts import shared, whole_prompts
from gate.trace.rounds import observation
from gate.trace.traces import ModelCall, Prompt, Trace
from gate.verdict.results import Change

_MOST_LINES, _MOST_CALLS, _MOST_CHANGES = 12, 40, 8
_LINE = 240
# Calls with fewer of their instructions' words in common are different jobs, unless each is the only one.
_SAME_JOB = 0.3


class _Call(NamedTuple):
    step: ModelCall
    prompt: Prompt
    depth: int
    words: set[str]


def changes(base: Trace, head: Trace) -> list[Change]:
    """Empty where the agent sent the same, and only the model's replies or the agent's own code differ."""
    old_calls, new_calls = _calls(base), _calls(head)
    pairs = _pairs(old_calls, new_calls)
    found: dict[tuple[str, ...], Change] = {}
    # What follows a reply that differs is luck or an effect, and no edit.
    parted: list[tuple[ModelCall, ModelCall]] = []
    for old, new in pairs:
        varied = [*(old.step.varied or []), *(new.step.varied or [])]
        is_downstream = any(_follows(new, earlier) for _, earlier in parted)
        parts = [("the model", _model(old.step), _model(new.step)), *_parts(old.prompt, new.prompt)]
        for what, *texts in parts:
            before, after = (_without(varied, text) for text in texts)
            if before != after and not (is_downstream and _may_be_an_effect(what, before, after, parted)):
                change = Change(what=what, diff=diff(before, after))
                found[what, *change.diff] = change
        if _said(old.step.reply) != _said(new.step.reply):
            parted.append((old.step, new.step))
    return list(found.values())[:_MOST_CHANGES]


def _calls(trace: Trace) -> list[_Call]:
    calls = []
    for step, prompt in zip(
        trace.model_calls, islice(whole_prompts(trace.model_calls), _MOST_CALLS), strict=False
    ):
        told = [each.content[:5000] for each in prompt.messages if _role(each) not in ("assistant", "tool")]
        words = {*" ".join(told).split(), *(f"<{tool.name}>" for tool in prompt.tools or [])}
        calls.append(_Call(step, prompt, sum(each.role == "assistant" for each in prompt.messages), words))
    return calls


def _pairs(old: list[_Call], new: list[_Call]) -> list[tuple[_Call, _Call]]:
    """Each call with the one that does its job on the other side, whichever came first there."""
    likeness = {
        (i, j): len(a.words & b.words) / (len(a.words | b.words) or 1)
        for (i, a), (j, b) in product(enumerate(old), enumerate(new))
        if a.depth == b.depth
    }
    partners: dict[int, int] = {}
    for i, j in sorted(likeness, key=lambda pair: (-likeness[pair], abs(pair[0] - pair[1]))):
        if j not in partners and i not in partners.values():
            free = (pair for pair in likeness if pair[1] not in partners and pair[0] not in partners.values())
            if likeness[i, j] >= _SAME_JOB or sum(a == i or b == j for a, b in free) == 1:
                partners[j] = i
    return [(old[partners[j]], new[j]) for j in sorted(partners)]


def _follows(call: _Call, earlier: ModelCall) -> bool:
    """A call that is made beside another cannot hold its reply."""
    if call.step.start is None or earlier.start is None:
        return True
    return call.step.start >= earlier.start + (earlier.seconds or 0) - 0.001


def _may_be_an_effect(what: str, before: str, after: str, parted: list[tuple[ModelCall, ModelCall]]) -> bool:
    if what in (_ROLES["system"], _ROLES["developer"]):
        replies = ((_said(old.reply).strip(), _said(new.reply).strip()) for old, new in parted)
        return any(old in before and new in after for old, new in replies)
    return what in (*_ROLES.values(), _LIST_OF_TOOLS)


def _without(varied: list[str], text: str) -> str:
    for each in sorted(varied, key=len, reverse=True):
        text = text.replace(each, "…")
    return text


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
            yield _LIST_OF_TOOLS, _tool(before), _tool(after)
    if old_tools.keys() == new_tools.keys():
        yield "the order of the tools", ", ".join(old_tools), ", ".join(new_tools)
    yield "the options", _options(old.options), _options(new.options)
    for role, what in _ROLES.items():
        sent = ([message for message in prompt.messages if _role(message) == role] for prompt in (old, new))
        for was, now in zip_longest(*sent):
            yield what, _said(was), _said(now)


_LIST_OF_TOOLS = "the list of tools"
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
