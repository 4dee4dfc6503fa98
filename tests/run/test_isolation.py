"""Whatever an agent does in one trial costs that trial only."""

import psutil
import pytest

from tests.fakes.project import says

AGENT = """
import os, signal, subprocess, sys, time
open(os.environ["KEPT"] + "/imports", "a").write("x")
seen = []

def run(text):
    seen.append(text)
    if text == "crash": raise KeyError("boom")
    if text == "exit": sys.exit(0)
    if text == "hard-exit": os._exit(0)
    if text == "segfault": os.kill(os.getpid(), signal.SIGSEGV)
    if text == "kills-parent": os.kill(os.getppid(), signal.SIGKILL); time.sleep(60)
    if text == "none": return None
    if text == "stdin": return "ok" + sys.stdin.read()
    if text == "surrogate": return "ok \\ud800"
    while text == "flood": print("x" * 1_000_000)
    if text in ("hang", "daemon"):
        child = subprocess.Popen(["sh", "-c", "trap '' TERM INT HUP; sleep 300"], start_new_session=True)
        open(os.environ["KEPT"] + "/pids", "a").write(f"{child.pid} {os.getpid()} ")
        if text == "hang": time.sleep(300)
    return "ok" if len(seen) == 1 else "state leaked"
"""
FAILURES = {
    "crash": "crash",
    "exit": "crash",
    "hard-exit": "no_answer",
    "segfault": "crash",
    "kills-parent": "crash",
    "none": "no_answer",
    "flood": "output_flood",
    "hang": "timeout",
}


@pytest.fixture
def project(project):
    project.env["KEPT"] = str(project.root.parent)
    return project


def test_each_mishap_fails_its_own_trial_and_leaves_no_process(project):
    fine = ["stdin", "surrogate", "daemon", "plain"]
    project.write("agent.py", AGENT)
    project.dataset(*map(says, [*FAILURES, *fine]))
    ran = project.run("--runs", 1, "--min-pass-rate", 1, "--timeout", 4, "--jobs", 1)
    assert ran.code == 1, ran.output
    assert ran.statuses == dict.fromkeys(FAILURES, "failing") | dict.fromkeys(fine, "passing")
    errors = {trial["case"]: trial["trace"].get("error", {}).get("category") for trial in ran.trials}
    assert errors == FAILURES | dict.fromkeys(fine)
    assert "KeyError: 'boom'" in ran.stdout
    pids = (project.root.parent / "pids").read_text().split()
    assert len(pids) == 4
    assert not any(psutil.pid_exists(int(pid)) for pid in pids)


def test_the_agent_is_imported_once_for_each_worker(project):
    project.write("agent.py", AGENT)
    project.dataset(says("plain"))
    assert project.run("--runs", 20, "--jobs", 2).code == 0
    assert (project.root.parent / "imports").read_text() == "xx"


def test_an_agent_that_starts_a_thread_at_import_still_has_it_in_each_trial(project):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        pool.submit(int).result()
        def run(text): return pool.submit(str, "ok").result(5)
    """
    project.write("agent.py", source)
    project.dataset(says("plain"))
    assert project.run().code == 0


@pytest.mark.parametrize("source", ["raise RuntimeError('at import')", "import sys; sys.exit('at import')"])
def test_an_agent_that_cannot_be_imported_is_not_green(project, source):
    project.write("agent.py", source)
    ran = project.run()
    assert ran.code == 2
    assert "at import" in ran.stderr


def test_the_agent_gets_no_github_token(project):
    project.write(
        "agent.py", "import os\ndef run(text): return 'ok' if 'ghs_x' not in str(os.environ) else 'leak'"
    )
    project.dataset(says("plain"))
    assert (
        project.run(env=dict.fromkeys(["GITHUB_TOKEN", "INPUT_TOKEN", "ACTIONS_RUNTIME_TOKEN"], "ghs_x")).code
        == 0
    )
