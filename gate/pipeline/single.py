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
from gate.pipeline.lanes import Lane, Lanes, Subject
from gate.pipeline.subjects import head_subject
from gate.records.base import suggest
from gate.records.cases import Case
from gate.records.settings import Settings
from gate.records.trials import Request, Trial
from gate.store.config import load_settings
from gate.store.dataset import load_dataset


def replay_one(given: Mapping[str, Any], number: int) -> Trial:
    settings = load_settings(given)
    if len(settings.case) != 1:
        raise BadInput("--trial replays one trial of one case. Name the case with --case.")
    # Retired cases too: until the retirement is merged, they still run.
    cases = {e.id: e for e in load_dataset(settings.dataset).entries.values() if isinstance(e, Case)}
    [id] = settings.case
    if id not in cases:
        raise BadInput(f"No case has the id {id!r}{suggest(id, cases)}.")
    Grader(python=settings.python).verify([cases[id]])
    with ExitStack() as stack:
        catalog = Catalog(settings.ollama_url, stack)
        subject = head_subject(settings, catalog)
        return asyncio.run(_replay(settings, catalog, subject, cases[id], Request(id, "head", number)))


async def _replay(
    settings: Settings, catalog: Catalog, subject: Subject, case: Case, request: Request
) -> Trial:
    trials: list[Trial] = []

    async def do(lane: Lane, request: Request) -> None:
        if replayed := await lane.replay(case, request):
            trials.append(Trial.of(request, replayed.trace, await grader.grade(case, replayed.trace)))

    async with (
        open_backend(settings, catalog, []) as backend,
        aclosing(Lanes(subject, backend, 1)) as lanes,
        aclosing(Grader(python=settings.python)) as grader,
    ):
        await lanes.each([request], do)
    return secrets().masked(trials[0])
