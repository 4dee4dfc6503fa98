"""The files that list an agent's dependencies, and which of them a change touches."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gate.store.git import Revision

NODE = ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "package.json")
_PYTHON = re.compile(
    r"(.*requirements.*|constraints.*)\.txt|(uv|poetry)\.lock|pyproject\.toml|setup\.(py|cfg)"
)
_ABOUT_DEPENDENCIES = re.compile(r"(?i).*dependenc.*|overrides|resolutions|workspaces|sources")


def changed_manifests(revision: Revision, setup: str | None, agent_folder: Path) -> list[Path]:
    """Those in the agent's folder and above it that name other packages than at the revision."""
    here = Path.cwd().resolve()
    named = {here / word.strip("'\"") for word in (setup or "").split()}
    files = sorted({*manifests(agent_folder.resolve(), revision.top), *filter(os.path.isfile, named)})
    return [f for f in files if meaning(f.name, revision.read(f) or b"") != meaning(f.name, f.read_bytes())]


def manifests(root: Path, top: Path) -> list[Path]:
    folders = [each for each in (root, *root.parents) if each.is_relative_to(top)]
    own = (each for folder in folders for each in folder.iterdir())
    listed = [each for each in own if each.name in NODE or _PYTHON.fullmatch(each.name)]
    return sorted([*listed, *(each for folder in folders for each in folder.glob("requirements/*.txt"))])


def meaning(name: str, data: bytes) -> str:
    """What the file says about dependencies, without comments, scripts or tools' settings."""
    text = data.decode("utf-8-sig", errors="replace")
    with suppress(ValueError):
        if name in ("pyproject.toml", "package.json"):
            tables = tomllib.loads(text) if name.endswith(".toml") else json.loads(text)
            return json.dumps(list(_dependency_tables(tables)), sort_keys=True, default=str)
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())
    return "\n".join(filter(None, lines))


def _dependency_tables(table: object) -> Iterator[object]:
    for key, value in sorted(table.items()) if isinstance(table, dict) else []:
        yield from [(key, value)] if _ABOUT_DEPENDENCIES.fullmatch(key) else _dependency_tables(value)
