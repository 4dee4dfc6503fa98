"""The gate is stopped, or its disk misbehaves. Nothing is lost, left running, or taken for a pass."""

import contextlib
import ctypes
import os
import resource
import signal
import subprocess
import threading
import time

import psutil
import pytest

from tests.fakes.ollama import order_model, seed_of
from tests.fakes.project import says


def gone(processes):
    def running(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 30
    while any(map(running, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(running, processes))


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name
)
def test_a_stopped_gate_leaves_no_process_and_a_rerun_repeats_no_finished_call(project, ollama, number):
    assert project.run("--runs", 1, "--no-cache").code == 0
    ollama.requests.clear()
    reached, release = threading.Event(), threading.Event()

    def script(body):
        if len(ollama.requests) == 4:
            reached.set()
            release.wait(60)
        return order_model(body)

    ollama.script = script
    gate = project.start("run", "--jobs", 1)
    assert reached.wait(60)
    children = psutil.Process(gate.pid).children(recursive=True)
    gate.send_signal(number)
    ran = project.finish(gate)
    release.set()
    assert len(children) == 2
    assert gone(children)
    if number == signal.SIGKILL:
        assert not (ran.out / "result.json").exists()
    else:
        assert (ran.code, ran.result["verdict"]) == (3, "undecided")
        assert "Interrupted" in ran.stderr
    assert len(ran.trials) == 1
    finished = {seed_of(body) for body in ollama.requests[:3]}
    assert project.run().code == 0
    assert len(ollama.requests) == 7
    assert finished.isdisjoint(map(seed_of, ollama.requests[4:]))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_gate_stopped_during_the_agents_import_leaves_no_process(project, number):
    up = project.root / "up"
    starts = f"subprocess.Popen(['sleep', '300'])\nopen({str(up)!r}, 'w')"
    project.write("agent.py", f"import subprocess, time\n{starts}\ntime.sleep(300)")
    gate = project.start("run", "--jobs", 1)
    while not up.exists() and gate.poll() is None:
        time.sleep(0.05)
    children = psutil.Process(gate.pid).children(recursive=True)
    gate.send_signal(number)
    assert project.finish(gate).code in (3, -signal.SIGKILL)
    assert len(children) == 2
    assert gone(children)


def test_a_disk_that_fills_is_undecided(project):
    project.run()
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))  # noqa: E731
    ran = project.finish(project.start("run", "--runs", 20, preexec_fn=limit))
    assert ran.code == 3
    assert "Check the disk's space" in ran.stderr
    assert not (ran.out / "result.json").exists() or ran.result["verdict"] == "undecided"
    assert {trial["outcome"] for trial in ran.trials} == {"pass"}


def test_a_read_only_workspace_is_said_and_needs_only_another_out(project, ollama, tmp_path):
    project.commit()
    project.run()
    ollama.requests.clear()
    subprocess.run(["chmod", "-R", "a-w", project.root], check=True)

    def bound():
        # Root writes anywhere, unless it has lost CAP_DAC_OVERRIDE. 24 is PR_CAPBSET_DROP.
        if os.geteuid() == 0:
            ctypes.CDLL(None).prctl(24, 1)

    ran = project.finish(project.start("run", "--no-cache", preexec_fn=bound))
    assert (ran.code, ollama.requests) == (3, [])
    assert "--out" in ran.stderr
    elsewhere = project.start("run", "--base", "main", "--out", tmp_path / "out", preexec_fn=bound)
    assert project.finish(elsewhere).code == 0


def test_a_report_folder_that_cannot_be_made_is_said_before_any_model_call(project, ollama):
    project.write("taken", "")
    ran = project.run("--out", "taken/report")
    assert (ran.code, ollama.requests) == (3, [])
    assert "taken" in ran.stderr


def test_a_cache_that_cannot_be_written_changes_no_verdict(project):
    project.write("taken", "")
    ran = project.run("--cache-dir", "taken/replies")
    assert ran.code == 0
    assert "could not be saved" in ran.stdout


def test_damaged_cache_entries_are_asked_again(project, ollama, tmp_path):
    project.run()
    entries = list(tmp_path.glob("home/replies/??/*"))
    for at, path in enumerate(entries):
        data = path.read_bytes()
        path.write_bytes([b"", data[: len(data) // 2], data[:-5] + b"xxxxx"][at % 3])
    ran = project.run()
    assert (ran.code, ran.result["cost"]["model_calls"]) == (0, 6)
    assert project.run().result["cost"]["model_calls"] == 0


def test_two_gates_share_one_cache(project):
    gates = [project.start("run", "--runs", 20, "--out", name) for name in "ab"]
    assert [project.finish(gate).code for gate in gates] == [0, 0]
    assert project.run("--runs", 20).result["cost"]["model_calls"] == 0


def test_broken_settings_leave_no_earlier_pass_on_disk(project):
    project.run()
    project.write("gate.toml", "agent = ")
    ran = project.run()
    assert (ran.code, ran.result["verdict"]) == (2, "undecided")
    assert not (ran.out / "trials.jsonl").exists()


def test_a_dataset_past_the_limit_is_refused_within_little_memory(project):
    project.dataset(says("a"))
    os.truncate(project.root / "regression-dataset.jsonl", 8 << 30)
    limit = lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))  # noqa: E731
    ran = project.finish(project.start("check", preexec_fn=limit))
    assert ran.code == 2
    assert "larger than the limit" in ran.stderr
