"""`gate merge`: one verdict and one comment from the shards of a run."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gate.errors import BadInput, Outage
from gate.github.event import read_context
from gate.pipeline.publish import destination, publish, published_failures
from gate.records.results import Result
from gate.store import runs
from gate.store.config import load_settings
from gate.verdict.shards import merge as merge_results


def merge(folders: Sequence[Path], given: Mapping[str, Any]) -> Result:
    settings, context = destination(given), read_context(os.environ)
    found = sorted({path.parent.resolve() for folder in folders for path in folder.rglob(runs.RESULT)})
    if settings.out.resolve() in map(Path.resolve, folders):
        raise BadInput(
            f"{settings.out} is both a shard and where the merged run would go. Choose another --out."
        )
    shards = [folder for folder in found if folder != settings.out.resolve()]
    with published_failures(settings, context):
        runs.clear(settings.out)
        # If they are wrong, the name and the folder above are only a guess.
        load_settings(given)
        results = [runs.read_result(folder) for folder in shards]
        result = merge_results(results)
        runs.join([folder for folder, part in zip(shards, results, strict=True) if part.shard], settings.out)
        if not result.cases:
            raise Outage(result.error)
        publish(result, settings.out, context)
    return result
