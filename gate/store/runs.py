"""The folder that a run writes."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from pydantic import BaseModel

from gate.errors import Outage

RESULT = "result.json"
TRIALS = "trials.jsonl"
DATASET = "replayed.jsonl"
BASELINE = ".baseline"
_STORED = (TRIALS, DATASET, RESULT)
REPORTS = ("report.md", "report.html", "junit.xml", "annotations.txt")


def set_aside(out: Path, baseline: Path | None) -> Path | None:
    """Where the baseline is safe from this run. One that is the run's own folder moves into it."""
    if not (baseline and baseline.resolve() == out.resolve()):
        return baseline
    if not (kept := out / BASELINE).exists() and all((out / name).exists() for name in _STORED):
        kept.mkdir()
        for name in _STORED:
            (out / name).rename(kept / name)
    return kept if kept.exists() else baseline


def clear(out: Path, result: str = RESULT) -> None:
    """Removes the last run's files, so that none can be taken for this run's."""
    try:
        make(out)
        for name in (result, *REPORTS, TRIALS, DATASET):
            (out / name).unlink(missing_ok=True)
        TemporaryFile(dir=out).close()
    except OSError as error:
        raise Outage(f"Cannot write to {out}: {error.strerror}. Name another folder with --out.") from None


def write(out: Path, result: BaseModel, reports: Mapping[str, Iterable[str]], name: str = RESULT) -> None:
    """Each report comes in pieces, so that a large one is never held whole."""
    make(out)
    # result.json comes last: when it is there, so is the rest.
    for each, pieces in {**reports, name: [result.model_dump_json(indent=1), "\n"]}.items():
        draft = out / f".{each}.part"
        with draft.open("w", encoding="utf-8") as file:
            file.writelines(pieces)
        draft.replace(out / each)


def drop_baseline(out: Path) -> None:
    """After a finished run that was not compared with it, and so takes its place."""
    for name in _STORED:
        (out / BASELINE / name).unlink(missing_ok=True)
    with suppress(OSError):
        (out / BASELINE).rmdir()


def trial_lines(out: Path) -> Iterator[bytes]:
    with (out / TRIALS).open("rb") as file:
        yield from file


def join(folders: Sequence[Path], out: Path) -> None:
    """Gathers the trials of shards, which all replayed the same dataset."""
    with (out / TRIALS).open("wb") as joined:
        for folder in folders:
            with (folder / TRIALS).open("rb") as part:
                shutil.copyfileobj(part, joined)
    if folders:
        shutil.copyfile(folders[0] / DATASET, out / DATASET)


def make(out: Path) -> None:
    if not out.exists():
        out.mkdir(parents=True, exist_ok=True)
        (out / ".gitignore").write_text("*\n")
