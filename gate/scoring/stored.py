"""A run's trials and result on disk, which can be scored again or stand as a baseline."""

import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from gate.dataset.cases import Case, Dataset
from gate.dataset.file import parse_dataset
from gate.errors import BadInput
from gate.store.files import read_text
from gate.store.parsing import explain
from gate.store.runs import DATASET, RESULT, TRIALS
from gate.verdict.results import Result
from gate.verdict.trials import Trial

# Several times what 5,000 failing cases take.
MAX_UPLOADED_BYTES = 32 << 20
MAX_UPLOADED_VALUES = 1_000_000


def keep_dataset(out: Path, dataset: Dataset) -> None:
    """So that the run can be a baseline, and can be scored again, when the dataset has moved on."""
    lines = (
        entry.model_dump_json(by_alias=True, exclude_unset=True) + "\n" for entry in dataset.entries.values()
    )
    (out / DATASET).write_text("".join(lines), encoding="utf-8")


def read_result(folder: Path) -> Result:
    path = folder / RESULT
    if not path.exists():
        raise BadInput(f"{folder} holds no finished run: it has no {RESULT}. Give the --out folder of one.")
    try:
        return Result.model_validate_json(read_text(path))
    except ValidationError as error:
        raise BadInput(f"{path} is damaged, or from a newer release: {explain(error)[0]}") from None


def read_uploaded(folder: Path) -> Result:
    """The result in an artifact, which may be anyone's work."""
    path = folder / RESULT
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise BadInput(f"{path} is not a plain file, so no run of the gate wrote it.")
    if path.exists() and path.stat().st_size > MAX_UPLOADED_BYTES:
        raise BadInput(f"{path} is larger than the limit of {MAX_UPLOADED_BYTES >> 20} MB. Read report.md.")
    # Small values take far more memory than their text. Each follows one of these marks.
    if path.exists() and sum(map(path.read_bytes().count, (b",", b"[", b"{"))) > MAX_UPLOADED_VALUES:
        raise BadInput(f"{path} has more than the limit of {MAX_UPLOADED_VALUES:,} values. Read report.md.")
    return read_result(folder)


class TrialLog:
    """trials.jsonl. Trials are read back by position, so a large run does not keep them in memory."""

    def __init__(self, out: Path, mode: str = "a+b") -> None:
        self._path = out / TRIALS
        self._file = self._path.open(mode)

    def append(self, trial: Trial) -> int:
        line = trial.model_dump_json(exclude_none=True).encode() + b"\n"
        position: int = self._file.seek(0, os.SEEK_END)
        # Past the buffer, which would keep what a full disk refused and write it later.
        try:
            while line:
                line = line[os.write(self._file.fileno(), line) :]
        except BaseException:
            os.truncate(self._file.fileno(), position)
            raise
        return position

    def read(self, position: int) -> Trial:
        self._file.seek(position)
        return Trial.model_validate_json(self._file.readline())

    def __iter__(self) -> Iterator[tuple[int, Trial]]:
        position = self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            try:
                if line.strip():
                    yield position, Trial.model_validate_json(line)
            except ValidationError as error:
                raise BadInput(f"{self._path}:{number}: {explain(error)[0]}") from None
            position += len(line)

    def close(self) -> None:
        self._file.close()


class StoredRun:
    """A finished run. It stays readable if its folder is written again."""

    def __init__(self, folder: Path) -> None:
        self.result = read_result(folder)
        if not self.result.cases:
            raise BadInput(f"The run in {folder} ended before any trial. Give one that finished.")
        self.dataset = parse_dataset(read_text(folder / DATASET), str(folder / DATASET))
        self.log = TrialLog(folder, "rb")
        self._meanings = {entry.meaning for entry in self.dataset.entries.values()}
        self._positions = {(trial.case, trial.trial): at for at, trial in self.log if trial.side == "head"}
        self.last_trials = dict(sorted(self._positions))

    def trial(self, case: Case, number: int) -> Trial | None:
        position = self._positions.get((case.id, number))
        return None if position is None or case.meaning not in self._meanings else self.log.read(position)

    def close(self) -> None:
        self.log.close()
