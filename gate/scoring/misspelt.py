"""Finds bans that are probably misspelt, and so can never fail."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from gate.records.base import suggest
from gate.records.cases import Case
from gate.records.checks.path import ForbiddenTools
from gate.records.traces import Trace


class Offered:
    """The tools that a run's agent showed its model, each with its parameters where they are listed."""

    def __init__(self) -> None:
        self._tools: dict[str, set[str]] = {}

    def add(self, trace: Trace) -> None:
        for tool in (tool for call in trace.model_calls if call.prompt for tool in call.prompt.tools or []):
            listed = tool.parameters.get("properties") if isinstance(tool.parameters, dict) else None
            self._tools.setdefault(tool.name, set()).update(listed if isinstance(listed, dict) else ())

    def doubts(self, cases: Iterable[Case]) -> list[str]:
        """Banning a tool that is gone, or `unlock` beside `lock`, is no mistake, so these fail nothing."""
        found: dict[str, str] = {}
        for case in cases:
            for check in case.all_checks:
                for doubt in self._doubts(check) if check.scorer == "forbidden_tools" else ():
                    found.setdefault(doubt, case.id)
        return [f"The case {id} forbids {doubt}." for doubt, id in found.items()]

    def _doubts(self, check: ForbiddenTools) -> Iterator[str]:
        for name in check.names or []:
            if name in self._tools:
                known = sorted(self._tools[name])
                for key in (key for key in check.args or {} if known and key not in known and key[:1] != "$"):
                    yield f"values of {key!r}, which is no parameter of {name}{suggest(key, known)}"
            elif close := get_close_matches(name, self._tools.keys() - set(check.names or []), 1, 0.85):
                yield f"{name!r}, which the agent does not have (did you mean {close[0]!r}?)"
