import json

import pytest

from gate.trace.files import read_traces


@pytest.fixture
def read(tmp_path):
    """Reads a file of bytes, or of values one a line."""

    def read(*lines):
        path = tmp_path / "log.jsonl"
        path.write_bytes(
            b"".join(x if isinstance(x, bytes) else json.dumps(x).encode() + b"\n" for x in lines)
        )
        return list(read_traces([path]))

    return read
