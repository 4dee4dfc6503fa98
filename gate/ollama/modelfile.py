"""Turns a Modelfile into the fields of Ollama's create request."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gate.errors import BadInput
from gate.text import line_at

_VALUE = r'(?:"""(?P<long>(?s:.*?))"""|"(?!"")(?P<quoted>(?s:.*?))"|(?P<plain>[^"\s].*?))'
_INSTRUCTION = re.compile(
    r"(?:#.*|(?:(?P<keyed>PARAMETER|MESSAGE)[ \t]+(?P<key>\w+)"
    rf"|(?P<verb>FROM|TEMPLATE|SYSTEM|RENDERER|PARSER|REQUIRES|LICENSE|CAPABILITY))[ \t]+{_VALUE})[ \t]*$\s*",
    re.IGNORECASE | re.MULTILINE,
)


def modelfile_fields(model: Path) -> dict[str, Any]:
    """The settings in the Modelfile beside a GGUF file or inside a folder, if it is about this model."""
    path = (model if model.is_dir() else model.parent) / "Modelfile"
    if not path.is_file():
        return {}
    fields: dict[str, Any] = {}
    for verb, key, value in _instructions(path):
        if verb == "parameter" and key == "stop":
            fields.setdefault("parameters", {}).setdefault("stop", []).append(value)
        elif verb == "parameter":
            fields.setdefault("parameters", {})[key] = _number_or_flag(path, key, value)
        elif verb == "message":
            fields.setdefault("messages", []).append({"role": key, "content": value})
        elif verb == "license":
            fields.setdefault("license", []).append(value)
        elif verb == "capability":
            fields.setdefault("capabilities", []).append(value)
        else:
            fields[verb] = value
    # Exported Modelfiles hold paths from the training machine, so only a FROM that exists here counts.
    described = path.parent / fields.pop("from", model.name)
    return {} if described.is_file() and model.is_file() and not described.samefile(model) else fields


def _instructions(path: Path) -> Iterator[tuple[str, str, str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    position = len(text) - len(text.lstrip())
    while position < len(text):
        match = _INSTRUCTION.match(text, position)
        if not match:
            line = line_at(text, position)
            raise BadInput(
                f"{path}:{line}: the gate cannot apply {text[position:].splitlines()[0][:60]!r}. "
                "Correct it, or build the model with `ollama create` and pass its name."
            )
        position = match.end()
        if verb := match["keyed"] or match["verb"]:
            value = match["long"] or match["quoted"] or match["plain"] or ""
            yield verb.lower(), (match["key"] or "").lower(), value


def _number_or_flag(path: Path, key: str, value: str) -> Any:
    try:
        return json.loads(re.sub(r"^\.", "0.", value.lower()))
    except ValueError as error:
        raise BadInput(f"{path}: PARAMETER {key} needs a number, true or false, not {value!r}.") from error
