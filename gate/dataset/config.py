"""Settings: flags and GATE_* variables over gate.toml."""

from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gate.dataset.settings import AGENT_KINDS, Settings
from gate.dataset.tools import Fake, ToolSpec
from gate.errors import BadInput
from gate.store.checkout import Checkout
from gate.store.files import read_text
from gate.store.parsing import Problem, explain, json_document, placed, read_records, refuse
from gate.store.toml import line_of, read_toml
from gate.trace.fields import objects, spelt

CONFIG = Path("gate.toml")
MAX_CONFIG = 1 << 20
MAX_NAMED = 32 << 20
NOT_IN_THE_FILE = {"base", "baseline", "allow_weakening", "accept_cases", "shard"}
_TOOL_KEYS = {key: key for key in ToolSpec.model_fields} | {"input_schema": "parameters"}


def load_settings(given: Mapping[str, Any]) -> Settings:
    return parse_settings(read_text(CONFIG, MAX_CONFIG) if CONFIG.exists() else "", str(CONFIG), given)


def parse_settings(text: str, name: str, given: Mapping[str, Any]) -> Settings:
    """`given` holds the flags and variables that were set."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        filed = Settings.model_validate(read_toml(text, name))
    except ValidationError as error:
        refuse(name, [Problem(line_of(text, place), sentence) for place, sentence in placed(error)[:10]])
    if refused := filed.model_fields_set & NOT_IN_THE_FILE:
        key = min(refused)
        flag = "--" + key.replace("_", "-")
        said = f"{key} cannot be set here, where a change could set it for itself. Use {flag}."
        refuse(name, [Problem(line_of(text, [key]), said)])
    values = {key: getattr(filed, key) for key in filed.model_fields_set}
    if given.keys() & AGENT_KINDS:
        values = {key: value for key, value in values.items() if key not in AGENT_KINDS}
    try:
        settings = Settings.model_validate({**values, **given})
    except ValidationError as error:
        raise BadInput("\n".join(explain(error))) from None
    settings._flags = dict(given)
    return settings


def with_files(settings: Settings, base: Checkout | None = None) -> Settings:
    """The settings with the files that they name read in, from here or from the base."""
    place = base.place if base else Path.absolute
    update: dict[str, Any] = {"tools_file": None, "fakes_file": None, "tools": settings.tools}
    if (builtin := settings.builtin) and builtin.system_file:
        system = read_text(place(builtin.system_file), MAX_NAMED).replace("\r\n", "\n").strip()
        update["builtin"] = builtin.model_copy(update={"system": system, "system_file": None})
    if path := settings.tools_file:
        update["tools"] = [*settings.tools, *_read_tools(read_text(place(path), MAX_NAMED), str(path))]
    if path := settings.fakes_file:
        text = read_text(place(path), MAX_NAMED)
        update["fakes"] = [*settings.fakes, *read_records(text, str(path), Fake.model_validate)]
    for name, times in Counter(tool.name for tool in update["tools"]).items():
        if times > 1:
            raise BadInput(f"The tool {name!r} is defined {times} times. Keep one definition.")
    return settings.model_copy(update=update)


def _read_tools(text: str, name: str) -> list[ToolSpec]:
    """A list of tools as OpenAI, Anthropic or MCP spells them, bare or under "tools"."""
    value = json_document(text, name)
    listed = spelt(value).get("tools") if isinstance(value, dict) else value
    if not listed or objects(listed) != listed:
        raise BadInput(f"{name}: this must be a JSON array of one or more tool definitions.")
    tools = []
    for number, raw in enumerate(listed, 1):
        outer = spelt(raw)
        spec = spelt(outer["function"]) if isinstance(outer.get("function"), dict) else outer
        fields = {_TOOL_KEYS[key]: spec[key] for key in spec if key in _TOOL_KEYS and spec[key] is not None}
        # Each vendor has keys of its own, so only one that is nearly ours is taken for a mistake.
        for key in spec.keys() - _TOOL_KEYS.keys() - {"output_schema"}:
            if (close := get_close_matches(key, _TOOL_KEYS, 1, 0.75)) and _TOOL_KEYS[close[0]] not in fields:
                raise BadInput(f"{name}: tool {number}: unknown key {key!r} (did you mean {close[0]!r}?)")
        try:
            tools.append(ToolSpec.model_validate(fields))
        except ValidationError as error:
            raise BadInput(f"{name}: tool {number}: {'; '.join(explain(error))}") from None
    return tools
