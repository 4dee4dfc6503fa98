"""What users stored with any release opens whole in this one. The samples are frozen: never edit them."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from gate.dataset.file import load_dataset
from gate.dataset.labels import load_labels
from gate.scoring.stored import StoredRun
from gate.trace.files import read_traces
from gate.trace.native import earlier_input

VERSIONS = sorted(path for path in Path(__file__).parent.iterdir() if path.name.isdecimal())


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def holds(read, stored):
    """Later releases may add fields, but must lose none."""
    if isinstance(stored, dict):
        return all(holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return all(holds(*pair) for pair in zip(read, stored, strict=True))
    return read == stored


def dumped(records):
    return [record.model_dump(mode="json", by_alias=True) for record in records]


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
def test_every_stored_file_opens_whole(folder):
    dataset, labels, log = (
        folder / f"{name}.jsonl" for name in ("regression-dataset", "regression-labels", "traces")
    )
    assert holds(dumped(load_dataset(dataset).entries.values()), lines(dataset))
    assert holds(dumped(load_labels(labels)), lines(labels))
    with closing(StoredRun(folder / "run")) as run:
        assert holds(dumped([run.result]), [json.loads((folder / "run/result.json").read_text())])
        trials = [trial for _, trial in run.log]
    assert holds(dumped(trials), lines(folder / "run/trials.jsonl"))
    # A label finds its trace by this digest, so the digest is part of the format.
    assert load_labels(labels)[0].trace in {trial.trace.digest for trial in trials}
    [trace] = read_traces([log])
    assert (trace.user, trace.feedback.good, trace.tool_calls[0].args) == ("u-17", False, {"order_id": 1043})
    assert len(earlier_input(log, trace.id)) == 3
