"""Gives the reports to the runner. The agent could write to their folder, so nothing in it is trusted."""

import json
import os
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from job import Job
from workflow import set_outputs

_FILES = (
    *("result.json", "trials.jsonl", "replayed.jsonl"),
    *("report.md", "report.html", "junit.xml", "annotations.txt"),
)
_ANNOTATION = re.compile(r"::(error|warning|notice)( [^:]*)?::.*")


def hand_to_runner(job: Job, started: float) -> object:
    """Returns the verdict that result.json gives."""
    copy = Path(tempfile.mkdtemp(prefix="report-", dir=job.own))
    for path in (job.out / name for name in _FILES):
        # A link could lead to any file of the runner, and an older file is not this run's.
        if path.is_file() and path.resolve() == path and path.stat().st_ctime >= started:
            shutil.copyfile(path, copy / path.name)
    if any(copy.iterdir()):
        set_outputs({"upload": copy, "report-path": job.out})

    for line in filter(_ANNOTATION.fullmatch, _text(copy / "annotations.txt").splitlines()):
        # The runner's older syntax counts anywhere in a line.
        print(line.replace("##[", "## ["))
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("a", encoding="utf-8") as summary:
        summary.write(_text(copy / "report.md"))
    try:
        result = json.loads(_text(copy / "result.json"))
        statuses = Counter(case["status"] for case in result["cases"])
        counts = {name: statuses[name] for name in ("regressed", "failing", "known", "flaky", "undecided")}
        set_outputs({"cases": statuses.total(), **counts})
        return result["verdict"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
