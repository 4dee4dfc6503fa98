import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = sorted(path.parent for path in (Path(__file__).parents[1] / "examples").glob("*/gate.toml"))


@pytest.mark.model
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_each_example_is_green_on_the_real_model(example, tmp_path):
    options = ["--runs", "1", "--min-pass-rate", "1", "--python", "gate", "--no-cache", "--out", tmp_path]
    done = subprocess.run(
        [sys.executable, "-m", "gate", "run", *options], cwd=example, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
