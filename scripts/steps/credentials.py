"""Takes the token that actions/checkout leaves in git's config away from the repository's code."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

_HEADER = re.compile(rb"^[ \t]*extraheader[ \t]*=.*\n?", re.IGNORECASE | re.MULTILINE)


def git_folders(workspace: Path) -> Iterator[Path]:
    for folder, children, _ in os.walk(workspace):
        if ".git" in children and not Path(folder, ".git").is_symlink():
            yield Path(folder, ".git")
        children[:] = [name for name in children if name not in (".git", "node_modules")]


@contextmanager
def credentials_hidden(workspace: Path, temp: Path) -> Iterator[None]:
    """Meanwhile they are only in this process's memory. Later steps find them as they were."""
    # From version 6, checkout keeps the header in a file that the config includes.
    files = list(temp.glob("git-credentials-*.config"))
    for folder in git_folders(workspace):
        files += [folder / "config", *folder.glob("modules/**/config")]
    with ExitStack() as stack:
        for path in files:
            if path.is_file() and _HEADER.search(whole := path.read_bytes()):
                # Held open, so that a link put in its place cannot lead the token elsewhere.
                file = stack.enter_context(path.open("r+b"))
                stack.callback(_rewrite, file, whole)
                _rewrite(file, _HEADER.sub(b"", whole))
        yield


def _rewrite(file: BinaryIO, data: bytes) -> None:
    file.seek(0)
    file.write(data)
    file.truncate()
    file.flush()
