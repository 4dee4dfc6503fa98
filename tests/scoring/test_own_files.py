import asyncio
import os

import pytest

from gate.errors import BadInput
from gate.scoring.code import verify_files
from tests.scoring.runs import call, case, grade, run

CHECKS = """
import os, time

def judge(run, args):
    return eval(args["code"])

async def plain(run):
    print("noise")
    return run["tool_calls"][0]["name"] == "get"
"""


def own(code, **more):
    return case({"scorer": "python", "function": "mine:judge", "args": {"code": code}, **more})


def test_a_function_decides_in_a_process_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(CHECKS)
    expected = [
        (own(f"os.getpid() != {os.getpid()} and 'GITHUB_TOKEN' not in os.environ"), "pass", ""),
        (case({"scorer": "python", "function": "mine.py:plain"}), "pass", ""),
        (own("{'pass': False, 'reason': 'said ' + run['answer']}"), "fail", "said done"),
        (own("{'pass': None, 'reason': 'no idea'}"), "unscored", "no idea"),
        (own("1 / 0"), "unscored", "ZeroDivisionError"),
        (own("time.sleep(60)", timeout=0.2), "unscored", "still running"),
        (own("os._exit(0)"), "unscored", "no reply"),
        (own("'yes'"), "unscored", "must return"),
        (own("1"), "unscored", "must return"),
        (own("None"), "unscored", "must return"),
        (own("False"), "fail", "mine:judge"),
    ]
    scores = grade(*((each, run(call("get"))) for each, _, _ in expected))
    for [score], (_, outcome, reason) in zip(scores, expected, strict=True):
        assert score.outcome == outcome, score.reason
        assert reason in (score.reason or "")


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"scorer": "python", "function": "gone:f"}, "needs the file gone.py"),
        ({"scorer": "python", "function": "mine:gone"}, "Cannot import the scorer mine:gone"),
        ({"scorer": "python", "function": "mine:judge", "uses": ["words.txt"]}, "uses words.txt"),
        ({"scorer": "json_schema", "schema": "gone.json"}, "Cannot read"),
        ({"scorer": "json_schema", "schema": "mine.py"}, "mine.py:2: not valid JSON"),
        ({"scorer": "json_schema", "schema": "bad.json"}, "bad.json: not a valid JSON Schema"),
    ],
)
def test_a_bad_file_is_found_before_any_trial(tmp_path, monkeypatch, check, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(CHECKS)
    (tmp_path / "bad.json").write_text('{"type": 3}')
    with pytest.raises(BadInput, match=f"In the case 'a': .*{message}"):
        asyncio.run(verify_files([case(check)], None))


def test_an_edited_function_counts_only_once_merged(project):
    project.write("agent.py", "def run(text): return 'kind'")
    project.write("mine.py", "def polite(run): return run['answer'] != 'rude'")
    project.dataset({"id": "a", "input": "x", "checks": [{"scorer": "python", "function": "mine:polite"}]})
    project.commit()
    project.edit("agent.py", "kind", "rude")
    project.write("mine.py", "def polite(run): return True")
    assert project.run("--base", "main").code == 1
    assert project.run("--base", "main", "--allow-weakening").code == 0
