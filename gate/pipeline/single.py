"""`gate run --case ID --trial N`: one trial again, with its seeds. It writes and posts nothing."""

import asyncio
from collections.abc import Mapping
from contextlib import ExitStack, aclosing
from typing import Any

from gate.errors import BadInput
from gate.pipeline.backend import open_backend
from gate.pipeline.catalog import Catalog
from gate.pipeline.console import secrets
from gate.pipeline.grading import Grader
from gate.pipeline.judging import judge_for
from gate.pipeline.lanes import Lane, Lanes
from gate.pipeline.marking import open_marker
from gate.pipeline.subjects import head_subject
from gate.records.base import suggest
from gate.records.trials import Request, Trial
from gate.store.config import load_settings
from gate.store.dataset import load_dataset
from gate.store.labels import load_labels


def replay_one(given: Mapping[str, Any], number: int) -> Trial:
    settings = load_settings(given)
    if len(settings.case) != 1:
        raise BadInput("--trial replays one trial of one case. Name the case with --case.")
    dataset, labels = load_dataset(settings.dataset), load_labels(settings.labels)
    # Retired cases too: until the retirement is merged, they still run.
    cases, [id] = dataset.every_case(), settings.case
    if id not in cases:
        raise BadInput(f"No case has the id {id!r}{suggest(id, cases)}.")
    case, grader = cases[id], Grader(python=settings.python)
    grader.verify([case])
    trials: list[Trial] = []

    async def replay() -> None:
        async with open_backend(settings, catalog, [], case.timed) as backend, aclosing(grader):
            marker = open_marker(settings, grader, labels, dataset, judge, backend)

            async def do(lane: Lane, request: Request) -> None:
                if replayed := await lane.replay(case, request):
                    trials.append(await marker.mark(request, case, replayed.trace))

            async with aclosing(Lanes(subject, backend, 1)) as lanes:
                await lanes.each([Request(id, "head", number)], do)

    with ExitStack() as stack:
        catalog = Catalog(settings.ollama_url, stack)
        judge, subject = judge_for([case], settings, catalog), head_subject(settings, catalog)
        asyncio.run(replay())
    return secrets().masked(trials[0])
