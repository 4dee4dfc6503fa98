"""The append-only file of people's verdicts, each with what a judge would be shown of the run."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from gate.store.files import appending, read_text
from gate.store.parsing import json_object, read_records, salvage
from gate.store.records import Text, Typed

Mark = Literal["pass", "fail"]


class Exhibit(Typed):
    """All that a judge sees of a run, apart from the rubric."""

    request: str
    answer: str
    system: str = ""
    tools: list[str] = []
    # Earlier turns, then each call with its result.
    events: list[str] = []
    expected: list[str] = []
    reference: list[str] = []
    # Images and other attachments, as in `Message.media`.
    media: list[str] = []


class RubricLabel(Typed):
    rubric: Text
    verdict: Mark
    # Kept so that any later judge can be asked the same question.
    exhibit: Exhibit
    recorded: dict[str, Mark] = Field({}, description="What judges that cannot be asked again have said.")


class Label(Typed):
    """A person's verdict on one trace."""

    format: Literal[1] = 1
    # `Trace.digest`.
    trace: Text
    case: str | None = None
    verdict: Mark
    author: Text
    reason: Text
    at: datetime | None = None
    # What the checks had said.
    machine: Literal["pass", "fail", "unscored"] | None = None
    # Only a random sample says how often a judge is right.
    sampled: Literal["random", "chosen"] = "random"
    rubrics: list[RubricLabel] = []


def load_labels(path: Path) -> list[Label]:
    return read_records(read_text(path) if path.exists() else "", str(path), Label.model_validate)


def salvage_labels(text: str) -> list[Label]:
    return list(salvage(text, lambda line: Label.model_validate(json_object(line))).values())


def append_label(path: Path, label: Label) -> None:
    with appending(path) as (_, lines):
        lines.append('{"format":1,' + label.model_dump_json(exclude_defaults=True)[1:])
