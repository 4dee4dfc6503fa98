"""`gate history` on 1,000 runs of 200 cases, one for each commit: python -m benchmarks.history"""

import random
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

from gate.verdict.history import RunRecord
from tests.fakes.project import Project, says

RUNS, CASES = 1000, 200


def fill(project):
    """Every twentieth case breaks for good at some commit, and every tenth is flaky."""
    rng, ids = random.Random(1), [f"a-case-with-a-name-{n}" for n in range(CASES)]
    project.dataset(*map(says, ids))
    project.commit()
    commit = "commit refs/heads/main\ncommitter a <a@example.com> {} +0000\ndata 0\n"
    stream = "".join(commit.format(n + 1) + "from refs/heads/main^0\n" * (n == 0) for n in range(RUNS))
    subprocess.run(["git", "fast-import", "--quiet"], input=stream.encode(), cwd=project.root, check=True)
    (folder := project.root / "history/branch").mkdir(parents=True)
    for n, sha in enumerate(project.git("rev-list", "--reverse", f"-{RUNS}", "HEAD").split()):
        passed = [
            0 if at % 20 == 1 and n > 5 * at else 3 - (at % 10 == 0 and rng.random() < 0.3)
            for at in range(CASES)
        ]
        record = RunRecord(
            commit=sha,
            edited=False,
            at=datetime.now(UTC),
            setup="",
            cases=ids,
            statuses=[{0: "failing", 2: "flaky", 3: "passing"}[each] for each in passed],
            passed=passed,
            trials=[3] * CASES,
            **{key: [round(rng.uniform(1, 999), 3) for _ in ids] for key in ("tokens", "dollars", "seconds")},
        )
        (folder / f"{n + 1}-{sha}-{n}-0.json").write_text(record.model_dump_json())
    return ids


@click.command()
def main():
    with TemporaryDirectory() as folder:
        project = Project(Path(folder), "")
        for arguments in ([], fill(project)[1:2]):
            times = []
            for _ in range(5):
                started = time.perf_counter()
                ran = project.gate("history", *arguments, "--history-dir", "history")
                times.append(time.perf_counter() - started)
                assert "failing since" in ran.stdout, ran.output
            click.echo(f"gate history {' '.join(arguments)}: {median(times):.2f} s")


if __name__ == "__main__":
    main()
