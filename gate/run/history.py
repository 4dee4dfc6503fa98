"""Keeps a record of each run, and reads those of the present branch. docs/history.md has the format."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import dropwhile, islice
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

from pydantic import ValidationError

from gate.console import say
from gate.dataset.settings import Settings
from gate.github.event import Context
from gate.store.files import home
from gate.store.git import ask_git
from gate.store.parsing import explain
from gate.verdict.history import Ancestry, History, RunRecord
from gate.verdict.results import Result

_NAME = re.compile(r"(?P<committed>\d+)-(?P<commit>[0-9a-f]+|none)-\d+-[0-9a-f]+\.json")
# Far more than a trend needs, and it bounds the time in a huge repository.
_MOST_COMMITS = 20_000


class _File(NamedTuple):
    committed: int
    ran: str
    commit: str
    path: Path


class HistoryFolder:
    """A file for each run, so that gates which write at once need no lock."""

    def __init__(self, settings: Settings, context: Context | None) -> None:
        said = ask_git(Path(), "rev-parse", "--is-shallow-repository", "--show-prefix").splitlines()
        is_shallow, prefix = [*said, "", ""][:2]
        self._is_linear = is_shallow != "false"
        folder = settings.history_dir
        if folder is None:
            origin = ask_git(Path(), "config", "remote.origin.url").rpartition("@")[2]
            identity = repr([[origin, prefix] if origin else str(Path.cwd()), settings.name])
            folder = home() / "history" / sha256(identity.encode()).hexdigest()[:16]
        # A pull request reads the branch's records, and adds only to its own.
        self._folders = [folder / "branch", *[folder / "pull"] * bool(context and context.pull_request)]
        said = ask_git(Path(), "log", "-1", "--format=%ct %H %P", "--no-show-signature").split()
        self._committed, commit, *parents = said or ["0", ""]
        self._tip, own = commit, context.head_sha if context else None
        # A pull request's checkout is a test merge, which the next one does not build on.
        self._commit = own if own in parents or not commit else commit
        # In a workflow, what differs from the commit is the set-up's doing.
        self._edited = not context and bool(commit and ask_git(Path(), "status", "--porcelain", "-uno"))

    def record_of(self, result: Result) -> RunRecord:
        return RunRecord.of(result, self._commit, self._edited, datetime.now(UTC))

    def add(self, record: RunRecord) -> None:
        folder = self._folders[-1]
        name = f"{self._committed}-{record.commit or 'none'}-{time.time_ns()}-{token_hex(4)}.json"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (draft := folder / f".{name}.part").write_text(record.model_dump_json(), encoding="utf-8")
            draft.replace(folder / name)
        except OSError as error:
            say(f"This run is not in the history: {error.strerror} ({folder}).")

    def read(self, most: int | None = None) -> tuple[History, int]:
        """The latest runs that lead up to the present commit, and how many are of other commits."""
        files = sorted(self._files())
        ancestry = self._ancestry(files) if files else {}
        # Runs with no commit are from before the folder became a repository.
        order = {commit: at for at, commit in enumerate(["none", *ancestry])}
        own = sorted((file for file in files if file.commit in order), key=lambda file: order[file.commit])
        runs = [*islice(_records(own[::-1]), most)][::-1]
        return History(runs, ancestry, not self._is_linear), len(files) - len(own)

    def of_commit(self, commit: str) -> Iterator[RunRecord]:
        """The latest first."""
        return _records(sorted((file for file in self._files() if file.commit == commit), reverse=True))

    def _files(self) -> Iterator[_File]:
        for folder in self._folders:
            with suppress(OSError):
                for found in filter(None, map(_NAME.fullmatch, os.listdir(folder))):  # noqa: PTH208
                    # Commits of one second are in the order of their runs.
                    yield _File(
                        int(found["committed"]), found[0].split("-")[2], found["commit"], folder / found[0]
                    )

    def _ancestry(self, files: list[_File]) -> Ancestry:
        if self._is_linear or not self._tip:
            # A shallow checkout knows no earlier commits, so their times have to stand in.
            commits = [*dict.fromkeys(f.commit for f in files if not 0 < int(self._committed) < f.committed)]
            return {commit: commits[max(0, at - 1) : at] for at, commit in enumerate(commits)}
        listed = ask_git(Path(), "rev-list", "--parents", "--topo-order", f"-{_MOST_COMMITS}", self._tip)
        lines, recorded = map(str.split, reversed(listed.splitlines())), {file.commit for file in files}
        return {
            commit: parents for commit, *parents in dropwhile(lambda line: line[0] not in recorded, lines)
        }


def _records(files: list[_File]) -> Iterator[RunRecord]:
    for file in files:
        try:
            yield RunRecord.model_validate_json(file.path.read_bytes())
        except ValidationError as error:
            say(f"{file.path} is left out. It is damaged, or from a newer release: {explain(error)[0]}")
        except OSError as error:
            say(f"{file.path} is left out: {error.strerror}.")
