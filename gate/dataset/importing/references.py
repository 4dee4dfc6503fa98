"""promptfoo's `file://` references and `{{ variable }}` templates."""

import re
from pathlib import Path
from typing import Any

from gate.dataset.importing.conversion import Fields, Files, Unfit
from gate.dataset.importing.documents import document
from gate.store.files import read_text
from gate.text import as_text

_VARIABLE = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")
_CODE = re.compile(r"\.(py|[cm]?[jt]s|rb)(:[\w.]+)?$")
_MAX_TEXT = 1 << 20


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("file://")


def find(reference: str, file: str, files: Files) -> list[str]:
    path = reference.removeprefix("file://")
    if "://" in path:
        raise Unfit(f"{path} is not a local file; download it first")
    if _CODE.search(path):
        raise Unfit(f"{path} is code, which an import does not run")
    if not (found := files.near(file, path)):
        raise Unfit(f"{path} is missing")
    return found


def contents(reference: str, file: str, files: Files) -> list[Any]:
    """Of each file that matches: its data, or else its text."""
    return [
        document(read_text(Path(name)), name)
        if Path(name).suffix in (".json", ".yaml", ".yml")
        else read_text(Path(name)).replace("\r\n", "\n").strip()
        for name in find(reference, file, files)
    ]


def resolved(value: Any, file: str, files: Files) -> Any:
    if not is_reference(value):
        return value
    found = contents(value, file, files)
    if len(found) > 1:
        raise Unfit(f"{value} matches several files, where one is needed")
    return found[0]


def used(value: Any) -> set[str]:
    return {name.partition(".")[0] for name in _VARIABLE.findall(as_text(value))}


def render(value: str, variables: Fields) -> str:
    if re.search(r"\{[{%]", _VARIABLE.sub("", value)):
        raise Unfit("its template has more than plain {{ variables }}")
    size = 0

    def filled(match: re.Match[str]) -> str:
        nonlocal size
        found: Any = variables
        for key in match[1].split("."):
            if not isinstance(found, dict) or key not in found:
                raise Unfit(f"the variable {match[1]} has no value")
            found = found[key]
        text = "" if found is None else as_text(found)
        if (size := size + len(text)) > _MAX_TEXT:
            raise Unfit(f"its template grows past {_MAX_TEXT >> 20} MB")
        return text

    return _VARIABLE.sub(filled, value)
