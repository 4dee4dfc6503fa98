"""Settings: flags and GATE_* variables over gate.toml."""

import io
import os
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import ValidationError

from gate.errors import BadInput
from gate.records.messages import objects
from gate.records.parsing import Problem, explain, json_lines, refuse
from gate.records.settings import AGENT_KINDS, Settings
from gate.records.text import load_json
from gate.records.tools import Fake, ToolSpec
from gate.store.files import read_text

CONFIG = Path("gate.toml")
NOT_IN_THE_FILE = {"base", "baseline", "allow_weakening", "shard"}
_TOOL_KEYS = {key: key for key in ToolSpec.model_fields} | dict.fromkeys(
    ("inputSchema", "input_schema"), "parameters"
)


def home() -> Path:
    """Where Ollama, the models and the reply cache are kept."""
    return Path(os.environ.get("GATE_HOME") or platformdirs.user_cache_path("gate")).absolute()


def load_settings(given: Mapping[str, Any]) -> Settings:
    return parse_settings(read_text(CONFIG) if CONFIG.exists() else "", str(CONFIG), given)


def parse_settings(text: str, name: str, given: Mapping[str, Any]) -> Settings:
    """`given` holds the flags and variables that were set."""
    try:
        filed = _validate(tomllib.loads(text), f"{name}: ")
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{name}: {error}") from None
    if refused := filed.model_fields_set & NOT_IN_THE_FILE:
        key = min(refused)
        flag = "--" + key.replace("_", "-")
        raise BadInput(
            f"{name}: {key} cannot be set here, where a change could set it for itself. Use {flag}."
        )
    values = {key: getattr(filed, key) for key in filed.model_fields_set}
    if given.keys() & AGENT_KINDS:
        values = {key: value for key, value in values.items() if key not in AGENT_KINDS}
    return _validate({**values, **given}, "")


def _validate(values: Mapping[str, Any], prefix: str) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise BadInput("\n".join(prefix + sentence for sentence in explain(error))) from None


def with_files(settings: Settings, place: Callable[[Path], Path]) -> Settings:
    """The settings with the files that they name read in. `place` finds this side's copy of a file."""
    update: dict[str, Any] = {"tools_file": None, "fakes_file": None, "tools": settings.tools}
    if (builtin := settings.builtin) and builtin.system_file:
        system = read_text(place(builtin.system_file)).replace("\r\n", "\n").strip()
        update["builtin"] = builtin.model_copy(update={"system": system, "system_file": None})
    if path := settings.tools_file:
        update["tools"] = [*settings.tools, *_read_tools(read_text(place(path)), str(path))]
    if path := settings.fakes_file:
        update["fakes"] = [*settings.fakes, *_read_fakes(read_text(place(path)), str(path))]
    for name, times in Counter(tool.name for tool in update["tools"]).items():
        if times > 1:
            raise BadInput(f"The tool {name!r} is defined {times} times. Keep one definition.")
    return settings.model_copy(update=update)


def _read_tools(text: str, name: str) -> list[ToolSpec]:
    """A list of tools as OpenAI, Anthropic or MCP spells them, bare or under "tools"."""
    try:
        value = load_json(text)
    except ValueError as error:
        raise BadInput(f"{name}: not valid JSON: {error}") from None
    listed = value.get("tools") if isinstance(value, dict) else value
    if not listed or objects(listed) != listed:
        raise BadInput(f"{name}: this must be a JSON array of one or more tool definitions.")
    tools = []
    for number, raw in enumerate(listed, 1):
        spec = raw["function"] if isinstance(raw.get("function"), dict) else raw
        fields = {_TOOL_KEYS[key]: spec[key] for key in spec if key in _TOOL_KEYS and spec[key] is not None}
        try:
            tools.append(ToolSpec.model_validate(fields))
        except ValidationError as error:
            raise BadInput(f"{name}: tool {number}: {'; '.join(explain(error))}") from None
    return tools


def _read_fakes(text: str, name: str) -> list[Fake]:
    fakes, problems = [], []
    for line in json_lines(io.StringIO(text, newline=None)):
        if isinstance(line, Problem):
            problems.append(line)
            continue
        try:
            fakes.append(Fake.model_validate(line[1]))
        except ValidationError as error:
            problems += [Problem(line[0], sentence) for sentence in explain(error)]
    if problems:
        refuse(name, problems)
    return fakes
