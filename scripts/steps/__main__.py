"""The steps of action.yml: plan, install, setup and gate. Standard library only."""

import os
import signal
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))

from credentials import credentials_hidden
from job import Job
from results import hand_to_runner
from runtimes import runtime_of
from workflow import commands_stopped, fail, set_outputs

from gate.errors import GateError
from gate.github.shield import shield_token

VERDICTS = {0: "pass", 1: "regression", 2: "invalid", 3: "undecided"}


def plan(job: Job) -> int:
    runtime = runtime_of(job)
    set_outputs(job.artifacts())
    if runtime.missing():
        set_outputs({"runtime-path": runtime.folder, "runtime-key": runtime.key})
    if job.setup:
        set_outputs({"setup-path": runtime.setup_folder, "setup-key": runtime.setup_folder.name})
    for cache in job.caches():
        set_outputs(cache.to_restore())
    return 0


def install(job: Job) -> int:
    with commands_stopped():
        runtime_of(job).install()
    return 0


def setup(job: Job) -> int:
    with credentials_hidden(job.workspace, job.temp), commands_stopped():
        runtime_of(job).set_up()
    return 0


def gate(job: Job) -> int:
    caches, started = job.caches(), time.time()
    restored = [cache.fingerprint() for cache in caches]
    with credentials_hidden(job.workspace, job.temp), commands_stopped():
        code = runtime_of(job).gate(job.arguments())
    for cache, before in zip(caches, restored, strict=True):
        set_outputs(cache.to_save(before))
    if job.mode == "comment":
        return code
    # Docker and Python fail with 1 too, so a red needs the gate's word for it.
    written = hand_to_runner(job, started)
    if code not in VERDICTS or (code == 1 and written != "regression"):
        code = 3
    set_outputs({"verdict": VERDICTS[code]})
    return code


def main(step: str) -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        job = Job(os.environ.pop("INPUT_JSON"))
        shield_token()
        return {"plan": plan, "install": install, "setup": setup, "gate": gate}[step](job)
    except (Exception, KeyboardInterrupt) as error:
        failure = GateError.of(error)
        fail(str(failure))
        set_outputs({"verdict": VERDICTS[failure.exit_code]})
        return failure.exit_code


sys.exit(main(sys.argv[1]))
