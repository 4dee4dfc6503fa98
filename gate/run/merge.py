"""`gate merge`: one verdict and one comment from the shards of a run."""

import os
from collections.abc import Sequence
from pathlib import Path

from gate.dataset.settings import Settings
from gate.errors import BadInput, Outage
from gate.github.event import read_context
from gate.run.history import HistoryFolder
from gate.run.publish import publish, published_failures
from gate.run.trends import with_history
from gate.scoring.stored import read_result
from gate.store import runs
from gate.verdict.results import Result
from gate.verdict.shards import merge as merge_results


def merge(folders: Sequence[Path], settings: Settings) -> Result:
    context = read_context(os.environ)
    found = sorted({path.parent.resolve() for folder in folders for path in folder.rglob(runs.RESULT)})
    if settings.out.resolve() in map(Path.resolve, folders):
        raise BadInput(
            f"{settings.out} is both a shard and where the merged run would go. Choose another --out."
        )
    shards = [folder for folder in found if folder != settings.out.resolve() and folder.name != runs.BASELINE]
    with published_failures(settings, context):
        runs.clear(settings.out)
        results = [read_result(folder) for folder in shards]
        result = merge_results(results)
        runs.join([folder for folder, part in zip(shards, results, strict=True) if part.shard], settings.out)
        if not result.cases:
            raise Outage(result.error)
        result = with_history(result, HistoryFolder(settings, context))
        publish(result, settings.out, context)
    return result
