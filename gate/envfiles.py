"""Finds and reads a project's `.env` files, where agents keep their keys."""

import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

_EXAMPLES = (".example", ".sample", ".template", ".dist")
_NOT_THE_PROJECTS = ("node_modules", "venv", "site-packages", "__pycache__")
# The nearest come first, so this is reached only in a folder that is not one project.
_MOST_FOLDERS = 300


def folders_above(folder: Path) -> list[Path]:
    return [folder.absolute(), *folder.absolute().parents]


def folders_below(folder: Path) -> Iterator[Path]:
    def nearest_first() -> Iterator[Path]:
        queue = deque([folder.absolute()])
        while queue:
            with suppress(OSError), os.scandir(queue.popleft()) as entries:
                inner = sorted(Path(each) for each in entries if each.is_dir(follow_symlinks=False))
                own = [each for each in inner if each.name[0] != "." and each.name not in _NOT_THE_PROJECTS]
                queue += own
                yield from own

    return islice(nearest_first(), _MOST_FOLDERS)


def env_files(folders: Iterable[Path], pattern: str = ".env*") -> Iterator[dict[str, str]]:
    for path in (path for folder in folders for path in sorted(folder.glob(pattern))):
        if path.is_file() and path.suffix not in _EXAMPLES:
            yield read_env_file(path)


def read_env_file(path: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    # It logs each line that it cannot read.
    logging.getLogger("dotenv").setLevel(logging.ERROR)
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        return {name: value for name, value in dotenv_values(stream=file).items() if value}
    return {}
