import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.model
def test_the_walkthrough_runs_as_written(tmp_path):
    page = (ROOT / "docs/production.md").read_text().partition("## Score a log")[0]
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    env = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rest = " ".join(done.stdout.split())
    for line in "".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL)).splitlines():
        _, found, rest = rest.partition(" ".join(line.split()))
        assert found, f"{line!r} is not in:\n{done.stdout}"
