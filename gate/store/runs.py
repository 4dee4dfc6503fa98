"""The folder that a run writes."""

from pathlib import Path
from types import TracebackType
from typing import Self

from gate.records.results import Result
from gate.records.trials import Trial

RESULT = "result.json"
TRIALS = "trials.jsonl"
REPORTS = ("report.md", "report.html", "junit.xml")


def clear(out: Path) -> None:
    """Removes the last run's files, so that none can be taken for this run's."""
    if not out.exists():
        out.mkdir(parents=True)
        (out / ".gitignore").write_text("*\n")
    for name in (RESULT, *REPORTS, TRIALS):
        (out / name).unlink(missing_ok=True)


def write(out: Path, result: Result, reports: dict[str, str]) -> None:
    # result.json comes last: when it is there, so is the rest.
    for name, text in {**reports, RESULT: result.model_dump_json(indent=1) + "\n"}.items():
        draft = out / f".{name}.part"
        draft.write_text(text, encoding="utf-8")
        draft.replace(out / name)


class TrialLog:
    """trials.jsonl. Trials are read back by position, so a large run does not keep them in memory."""

    def __init__(self, out: Path) -> None:
        self._file = (out / TRIALS).open("a+b")

    def append(self, trial: Trial) -> int:
        position = self._file.seek(0, 2)
        self._file.write(trial.model_dump_json(exclude_none=True).encode() + b"\n")
        self._file.flush()
        return position

    def read(self, position: int) -> Trial:
        self._file.seek(position)
        return Trial.model_validate_json(self._file.readline())

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, tb: TracebackType | None
    ) -> None:
        self._file.close()
