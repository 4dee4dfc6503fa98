"""Finds bans that can never match, as when the banned tool was renamed. Such a ban is not a pass."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches

from gate.checks.kinds.forbidden_tools import ForbiddenTools
from gate.checks.kinds.tool_calls import ToolCalls
from gate.dataset.cases import Case
from gate.text import snake, suggest
from gate.trace.messages import Tool
from gate.trace.traces import Trace

_MEND = "Supersede the case with one that has the right name"


class KnownTools:
    """The tools that one side's agent showed over a whole run."""

    def __init__(self) -> None:
        # Each with its parameters, as far as they are known.
        self.parameters: dict[str, set[str]] = {}
        self.described: set[str] = set()
        # By case.
        self.called: dict[str, set[str]] = defaultdict(set)
        # The words of prompts that offer no tools through the API, and may describe them instead.
        self._words: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self.parameters or name in self._words

    def add(self, case: str, trace: Trace) -> None:
        prompts = [call.prompt for call in trace.model_calls if call.prompt]
        tools = [tool for prompt in prompts for tool in prompt.tools or []]
        self.offer(tools)
        for call in (call for call in trace.tool_calls if not call.is_answer):
            self.called[case].add(call.name)
            self.parameters.setdefault(call.name, set()).update(
                call.args if isinstance(call.args, dict) else ()
            )
        if trace.tool_calls and not tools:
            opening = (message.content for prompt in prompts[:1] for message in prompt.messages)
            self._words.update(re.findall(r"[\w-]+", " ".join(opening).replace(trace.opening, "")))

    def offer(self, tools: Iterable[Tool]) -> None:
        for tool in tools:
            listed = tool.parameters.get("properties") if isinstance(tool.parameters, dict) else None
            self.described.update([tool.name] if listed else [])
            self.parameters.setdefault(tool.name, set()).update(listed if isinstance(listed, dict) else ())


def dead_bans(cases: Mapping[str, Case], head: KnownTools, base: KnownTools) -> dict[str, str]:
    """For each case that has one, why it tells nothing and what to do."""
    checks = [check for case in cases.values() for check in case.all_checks]
    expected = {call.name for check in checks if isinstance(check, ToolCalls) for call in check.calls}
    found = {}
    for id, case in cases.items():
        for check in (check for check in case.all_checks if isinstance(check, ForbiddenTools)):
            for doubt in _doubts(check, head.called[id] - expected, head, base):
                found[id] = f"it forbids {doubt}"
    return found


def _doubts(check: ForbiddenTools, unexpected: set[str], head: KnownTools, base: KnownTools) -> Iterator[str]:
    others = head.parameters.keys() - set(check.names or [])
    for name in check.names or []:
        missing = f"{name!r}, which the agent does not have"
        if name in head:
            known = sorted(head.parameters.get(name, ())) if name in head.described else []
            for key in (key for key in check.args or {} if known and key not in known and key[:1] != "$"):
                yield f"values of {key!r}, which is no parameter of {name}{suggest(key, known)}. {_MEND}"
        elif name in base:
            # A tool that is only taken away can do no more harm.
            for new in sorted(others - base.parameters.keys())[:1]:
                yield f"{missing} any more. It now has {new!r}. If that is its new name, {_MEND.lower()}"
        elif alike := _alike(name, others):
            yield f"{missing} (did you mean {alike!r}?). {_MEND}"
        elif unknown := sorted(unexpected & others - base.parameters.keys()):
            yield (
                f"{missing}, and the agent called {unknown[0]!r}. If that is its new name, {_MEND.lower()}. "
                "If not, expect that call in a tool_calls check, or compare with a base that has it"
            )


def _alike(name: str, others: set[str]) -> str | None:
    """Misspelt, in another case style, or with a prefix or a suffix."""
    spelt = {snake(other): other for other in others}
    within = [each for each in spelt if re.search(rf"(^|[_.-]){re.escape(snake(name))}([_.v-]+\d+)?$", each)]
    # To unsubscribe is not a way to spell subscribe.
    close = [each for each in spelt if not (each.endswith(snake(name)) or snake(name).endswith(each))]
    return next((spelt[each] for each in within or get_close_matches(snake(name), close, 1, 0.9)), None)
