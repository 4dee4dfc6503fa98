"""Reads traces from files in any format that the gate knows."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gate.records.traces import Trace


def read_traces(paths: Iterable[Path]) -> Iterator[Trace]:
    for path in paths:
        with path.open("rb") as file:
            yield from (Trace.model_validate_json(line) for line in file if line.strip())
