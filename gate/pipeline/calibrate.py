"""`gate calibrate`: how well judges agree with people's labels."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from gate.errors import BadInput
from gate.pipeline.backend import open_backend
from gate.pipeline.catalog import Catalog
from gate.pipeline.judging import Bench, Evidence, evidence, ready_judge
from gate.records.checks.judge import RUBRICS
from gate.records.judging import Calibration, Disagreement, Ruling
from gate.records.serving import Model
from gate.records.settings import Settings
from gate.scoring.judge.trust import Point, calibrate
from gate.scoring.labels import Labels
from gate.store.config import load_settings
from gate.store.dataset import load_dataset
from gate.store.labels import load_labels

Finding = tuple[Calibration, list[Disagreement]]


def calibrate_judges(judges: Sequence[str], given: Mapping[str, Any]) -> list[Finding]:
    settings = load_settings(given)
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
    findings = list(_recorded(labelled))
    with ExitStack() as stack:
        catalog = Catalog(settings.ollama_url, stack)
        for name in judges or ([settings.judge_model or ""] if settings.judge_model or not findings else []):
            own = settings.model_copy(update={"judge_model": name})
            findings += asyncio.run(_asked(own, ready_judge(own, catalog), catalog, labelled, rubrics))
    return findings


async def _asked(
    settings: Settings, model: Model, catalog: Catalog, labelled: Evidence, rubrics: dict[str, str]
) -> list[Finding]:
    async with open_backend(settings, catalog, []) as backend:
        bench = Bench(settings, model, backend, labelled)
        return [_finding(*await bench.calibrate(key, text)) for key, text in rubrics.items()]


def _recorded(labelled: Evidence) -> Iterator[Finding]:
    for key, labels in labelled.items():
        for judge in dict.fromkeys(name for label, _ in labels for name in label.recorded):
            points = [
                Point(label, random, Ruling(verdict=label.recorded.get(judge), reasoning=""))
                for label, random in labels
            ]
            yield _finding(calibrate(f"{judge} (recorded)", None, key, points, []), points)


def _finding(calibration: Calibration, points: list[Point]) -> Finding:
    wrong = [p for p in points if p.ruling.mark(calibration.threshold) not in (None, p.label.verdict)]
    # The surest mistakes say the most about the rubric.
    wrong.sort(key=lambda point: -abs((point.ruling.probability or 0.5) - (calibration.threshold or 0.5)))
    return calibration, [Disagreement(label=point.label, reasoning=point.ruling.reasoning) for point in wrong]
