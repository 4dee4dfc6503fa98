"""`gate calibrate`: how well judges agree with people's labels."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from typing import NamedTuple

from gate.checks.kinds.judge import RUBRICS
from gate.dataset.file import load_dataset
from gate.dataset.labels import load_labels
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.proxy.backend import Backend
from gate.scoring.judge.judge import Evidence, ModelJudge, evidence
from gate.scoring.judge.prompt import Ruling
from gate.scoring.judge.trust import Point, calibrate
from gate.scoring.labels import Labels
from gate.verdict.results import Calibration


class Measured(NamedTuple):
    calibration: Calibration
    # The judge's rulings that a person's label contradicts, surest first.
    mistakes: list[Point]


def calibrate_judges(judges: Sequence[str], settings: Settings) -> list[Measured]:
    dataset = load_dataset(settings.dataset) if settings.dataset.exists() else None
    labelled = evidence(Labels(load_labels(settings.labels)).standing(), dataset)
    rubrics = {key: RUBRICS.get(key, key) for key in labelled}
    rubrics |= {
        check.key: check.text
        for case in (dataset.cases().values() if dataset else [])
        for check in case.judged
    }
    if not rubrics:
        raise BadInput(
            f"There are no judge checks, and no labels on a rubric in {settings.labels}. Try `gate review`."
        )
    found = list(_recorded(labelled))
    names = judges or ([settings.judge_model or ""] if settings.judge_model or not found else [])
    return found + asyncio.run(_asked(settings, names, labelled, rubrics))


async def _asked(
    settings: Settings, names: Sequence[str], labelled: Evidence, rubrics: dict[str, str]
) -> list[Measured]:
    async with aclosing(Backend(settings)) as backend:
        judges = (
            ModelJudge(settings.model_copy(update={"judge_model": name}), backend, labelled) for name in names
        )
        return [
            _measured(*await judge.calibrate(key, text)) for judge in judges for key, text in rubrics.items()
        ]


def _recorded(labelled: Evidence) -> Iterator[Measured]:
    for key, labels in labelled.items():
        for judge in dict.fromkeys(name for label, _ in labels for name in label.recorded):
            points = [
                Point(label, random, Ruling(verdict=label.recorded.get(judge), reasoning=""))
                for label, random in labels
            ]
            yield _measured(calibrate(f"{judge} (recorded)", None, key, points, []), points)


def _measured(calibration: Calibration, points: list[Point]) -> Measured:
    wrong = [p for p in points if p.ruling.mark(calibration.threshold) not in (None, p.label.verdict)]
    # The surest mistakes say the most about the rubric.
    wrong.sort(key=lambda point: -abs((point.ruling.probability or 0.5) - (calibration.threshold or 0.5)))
    return Measured(calibration, wrong)
