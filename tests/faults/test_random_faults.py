"""Whole runs under random faults. FAULT_RUNS=500 gives the long version."""

import json
import os
import random
import signal
import threading
import time

import psutil
import pytest

from tests.fakes.ollama import Raw, order_model
from tests.faults.test_interruptions import gone
from tests.run.test_server_faults import FAULTS


def hang_up(body):
    raise ConnectionResetError


@pytest.mark.searches
@pytest.mark.parametrize("seed", range(int(os.environ.get("FAULT_RUNS", 12))))
def test_no_false_green_no_false_red_and_no_torn_record(project, ollama, seed):
    rng = random.Random(seed)
    broken, often = rng.random() < 0.4, rng.choice([0.1, 0.3, 0.6, 1])
    faults = [
        *(lambda body, reply=reply: reply for reply in FAULTS.values()),
        hang_up,
        lambda body: Raw(200, ""),
    ]
    stop = rng.choice([None, None, signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
    stop_at, reached, answered = rng.randint(1, 5), threading.Event(), []

    def script(body):
        if len(ollama.requests) >= stop_at:
            reached.set()
        if rng.random() < often:
            return rng.choice(faults)(body)
        answered.append(body)
        return order_model(body)

    ollama.script = script
    if broken:
        project.edit("tools.py", "an order is", "a thing is")
    # Under the strict rule, one fault that was taken for the agent's would be red.
    gate = project.start("run", "--runs", 3, "--min-pass-rate", 1)
    children = []
    while gate.poll() is None and not reached.wait(0.1):
        pass
    if stop and gate.poll() is None:
        time.sleep(rng.random() * 0.02)
        children = psutil.Process(gate.pid).children(recursive=True)
        gate.send_signal(stop)
    ran = project.finish(gate)
    assert gone(children)
    # A signal that comes as Python exits ends it in the usual way.
    assert ran.code in ({1, 3} if broken else {0, 3}) | {stop and -stop}, ran.output
    assert "bug in the gate" not in ran.output
    trials = [json.loads(line) for line in (ran.out / "trials.jsonl").read_bytes().splitlines()]
    assert all(trial["outcome"] in ("fail" if broken else "pass", "unscored") for trial in trials)
    if ran.code == 0:
        assert (len(trials), len(answered)) == (3, 6)
    if (ran.out / "result.json").exists() and ran.cases:
        assert ran.result["cost"]["trials"] == len(trials)
