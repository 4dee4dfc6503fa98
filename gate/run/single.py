"""`gate run --case ID --trial N`: one trial again, with its seeds. It writes and posts nothing."""

import os
from contextlib import aclosing

from gate.console import secrets
from gate.dataset.file import load_dataset
from gate.dataset.labels import load_labels
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.proxy.backend import Backend
from gate.run.lanes import Lanes
from gate.run.sides import set_up_head
from gate.scoring.code import CodeChecks
from gate.scoring.scorer import open_scorer
from gate.text import suggest
from gate.verdict.trials import Request, Trial


async def replay_one(settings: Settings, number: int) -> Trial:
    if len(settings.case) != 1:
        raise BadInput("--trial replays one trial of one case. Name the case with --case.")
    dataset, labels = load_dataset(settings.dataset), load_labels(settings.labels)
    # Retired cases too: until the retirement is merged, they still run.
    cases, [id] = dataset.every_case(), settings.case
    if id not in cases:
        raise BadInput(f"No case has the id {id!r}{suggest(id, cases)}.")
    case, request = cases[id], Request(id, "head", number)
    async with (
        aclosing(Backend(settings, case.timed)) as backend,
        open_scorer(settings, CodeChecks(settings.python), [case], labels, dataset, backend) as scorer,
        aclosing(Lanes(set_up_head(settings, backend.catalog), backend, 1, _terminal())) as lanes,
    ):
        trace = (await (await lanes.add()).replay(case, request)).trace
        assert trace
        scored = await scorer.score(request, case, trace)
        scored += [each async for each in scorer.flush()]
    return secrets().masked(scored[0].trial)


def _terminal() -> dict[str, str]:
    """For `breakpoint()` in the agent (gate/capture/debugger.py)."""
    return {"GATE_TERMINAL": os.ttyname(0)} if os.isatty(0) else {}
