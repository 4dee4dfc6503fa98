"""How the fake tools differ from the real ones. A frozen world is worth only as much as its likeness."""

import os
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from gate.agents.environment import agent_environment
from gate.agents.interpreter import with_python
from gate.agents.mcp import list_tools
from gate.dataset.settings import Settings
from gate.dataset.tools import ToolSpec
from gate.proxy.hosted import Hosts
from gate.text import quote

# These constrain nothing: generators add them, or they tell the transport what to do.
_NOISE = ("title", "$schema", "$comment", "x-mcp-header")
_SETS = ("required", "enum", "type")
# Under these, keys are names or data, not keywords.
_NAMES = ("properties", "patternProperties", "$defs", "definitions", "dependentRequired", "dependentSchemas")
_DATA = ("default", "const", "examples")
_ABSENT = object()


async def find_drift(settings: Settings) -> list[str]:
    """The files that the settings name have been read in."""
    if not (settings.mcp and settings.tools):
        return []
    # Listing tools takes no model, so there is no proxy to name.
    env = with_python(agent_environment(os.environ, Hosts(settings).environment(""), None), settings.python)
    real = await list_tools(settings.mcp, Path.cwd(), env)
    return drift(settings.tools, {name: tool for name, (tool, _) in real.items()})


def drift(fakes: Sequence[ToolSpec], real: Mapping[str, ToolSpec]) -> list[str]:
    """A sentence for each difference. The server may have more tools than the agent is given."""
    found: list[str] = []
    unused = sorted(real.keys() - {fake.name for fake in fakes})
    for fake in (fake for fake in fakes if fake.mcp):
        if fake.name in real:
            found += _differences(fake.name, _shape(fake), _shape(real[fake.name]))
        else:
            hint = "".join(f" (it has {name})" for name in get_close_matches(fake.name, unused, n=1))
            found.append(f"{fake.name}: the server has no tool of this name{hint}")
    return found


def _shape(tool: ToolSpec) -> dict[str, Any]:
    return {"description": " ".join(tool.description.split()), "parameters": _canonical(tool.parameters)}


def _canonical(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_canonical(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept: dict[str, Any] = {}
    for key, value in schema.items():
        if key in _NOISE or (key in ("required", "properties") and not value):
            continue
        if key in _NAMES and isinstance(value, dict):
            kept[key] = {name: _canonical(item) for name, item in value.items()}
        elif key in _SETS and isinstance(value, list):
            kept[key] = sorted(value, key=repr)
        else:
            kept[key] = value if key in _DATA else _canonical(value)
    return kept


def _differences(place: str, fake: Any, real: Any) -> Iterator[str]:
    if isinstance(fake, dict) and isinstance(real, dict):
        for key in {**fake, **real}:
            yield from _differences(f"{place}.{key}", fake.get(key, _ABSENT), real.get(key, _ABSENT))
    elif fake != real or isinstance(fake, bool) != isinstance(real, bool):
        # Long descriptions are shown from near where they part.
        while isinstance(fake, str) and isinstance(real, str) and fake[:80] == real[:80]:
            fake, real = "…" + fake[40:], "…" + real[40:]
        yield f"{place}: the fake has {_shown(fake)}, the server has {_shown(real)}"


def _shown(value: Any) -> str:
    return "none" if value is _ABSENT else quote(value)
