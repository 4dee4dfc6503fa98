import json
import os
import subprocess
import sys

import pytest


@pytest.mark.model
def test_a_tiny_real_model_gives_readable_verdicts_and_is_untrusted(tmp_path):
    lines = []
    for verdict, answer in (("pass", "Paris"), ("fail", "Lyon")):
        exhibit = {"request": "what is the capital of france", "reference": ["Paris"], "answer": answer}
        rubrics = [{"rubric": "reference", "verdict": verdict, "exhibit": exhibit}]
        lines.append(
            {"trace": answer, "verdict": verdict, "author": "test", "reason": "r", "rubrics": rubrics}
        )
    (tmp_path / "regression-labels.jsonl").write_text("\n".join(map(json.dumps, lines)))
    options = ["--judge-model", "hf.co/HuggingFaceTB/SmolLM2-135M-Instruct", "--no-cache", "--json"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
    command = [sys.executable, "-m", "gate", "calibrate", *options]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert (found["standing"], found["unreadable"]) == ("untrusted", 0)
