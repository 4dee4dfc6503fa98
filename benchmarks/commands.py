"""Every other command, on a usual input and on ten times that: python -m benchmarks.commands"""

import json
import os
import subprocess
import sys
import time

from tabulate import tabulate

from benchmarks.speed import commit, orders, stand_in
from tests.fakes.github import HEAD, PULL_REQUEST, FakeGitHub

CHECK = '{"scorer": "contains", "value": "absent"}'
COMMANDS = {
    "check": ["check"],
    "merge": ["merge", "parts", "--out", "merged"],
    "comment": ["comment", "merged"],
    "score, a stored run": ["score", "merged"],
    "review, to the first question": ["review", "merged"],
    "traces": ["traces", "merged/trials.jsonl"],
    "score, a log": ["score", "merged/trials.jsonl", "--check", CHECK],
    "triage": ["triage", "merged/trials.jsonl", "--check", CHECK],
    "promote": ["promote", "merged/trials.jsonl", "--trace", "case-0/1", "--expect-text", "absent", "--yes"],
    "import": ["import", "cases.csv", "--dataset", "imported.jsonl"],
    "calibrate, recorded verdicts": ["calibrate", "--labels", "labels.jsonl"],
    "init": ["init"],
}


def gate(work, *args, env=None):
    started = time.perf_counter()
    command = [sys.executable, "-m", "gate", *args]
    done = subprocess.run(command, cwd=work, env=env, input="q\n", capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return f"{time.perf_counter() - started:.2f} s"


def measure(cases):
    with stand_in() as url, orders(cases) as work:
        commit(work)
        for part in "12":
            options = ["--model", "smollm2-tools", "--ollama-url", url, "--no-cache", "--runs", "1"]
            gate(work, "run", *options, "--shard", f"{part}/2", "--out", f"parts/{part}")
        rows = (f"Question {n},Answer {n}\n" for n in range(cases))
        (work / "cases.csv").write_text("input,expected\n" + "".join(rows))
        (work / "labels.jsonl").write_text("".join(json.dumps(label(n)) + "\n" for n in range(cases)))
        return [(comment if args[0] == "comment" else gate)(work, *args) for args in COMMANDS.values()]


def comment(work, *args):
    with FakeGitHub() as github:
        env = os.environ | github.env(work) | {"GITHUB_EVENT_NAME": "workflow_run"}
        run = {"id": 1, "event": "pull_request", "conclusion": "success", "head_sha": HEAD}
        run |= {"head_branch": github.branch, "head_repository": {"full_name": github.forks[PULL_REQUEST]}}
        (work / "event.json").write_text(json.dumps({"workflow_run": run}))
        took = gate(work, *args, env=env)
        assert github.comments
        return took


def label(number):
    verdict = "pass" if number % 2 else "fail"
    exhibit = {"request": f"Question {number}", "answer": "Yes."}
    rubrics = [{"rubric": "tone", "verdict": verdict, "exhibit": exhibit, "recorded": {"old": "pass"}}]
    return {
        "trace": str(number),
        "verdict": verdict,
        "author": "benchmark",
        "reason": "-",
        "rubrics": rubrics,
    }


if __name__ == "__main__":
    print(
        tabulate(
            zip(COMMANDS, measure(100), measure(1000), strict=True), ("Command", "100", "1,000"), "github"
        )
    )
