import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.fakes.ollama import call, order_model
from tests.fakes.project import says

pytest.importorskip("mcp")

SERVER = Path(__file__).with_name("mcp_server.py")
BUILTIN = '[builtin]\nmodel = "fake"\n'
STDIO = f'[[mcp]]\ncommand = "{shlex.quote(sys.executable)} server.py"\n'
FAKED = """
[[tools]]
name = "get_order_status"
description = "Find where an order is."
parameters = {type = "object", properties = {order_id = {type = "integer"}}, required = ["order_id"]}
[[fakes]]
tool = "get_order_status"
result = "frozen TRK-88213"
"""


@pytest.fixture(autouse=True)
def server_file(project):
    project.write("server.py", SERVER.read_text())


def alive(project):
    pids = [int(pid) for pid in (project.root / "pids").read_text().split()]
    return [p.pid for p in psutil.process_iter(["status"]) if p.pid in pids and p.info["status"] != "zombie"]


def asks_for_its_input(body):
    last = body["messages"][-1]
    return (
        order_model(body)
        if last["role"] == "tool"
        else [call("get_order_status", order_id=int(last["content"]))]
    )


def test_each_trial_gets_its_own_stdio_server_and_none_is_left(project, ollama):
    ollama.script = asks_for_its_input
    project.write("gate.toml", BUILTIN + STDIO)
    project.dataset(says("1043", "(lookup 1)"), says("7", "(lookup 1)"), says("404", "no such order"))
    ran = project.run("--jobs", 1)
    assert ran.code == 0, ran.output
    assert ollama.requests[0]["tools"][0]["function"]["description"] == "Find where an order is."
    assert {t["case"]: t["trace"]["steps"][1].get("error", False) for t in ran.trials} == {
        "1043": False,
        "7": False,
        "404": True,
    }
    assert alive(project) == []


def test_a_server_is_stopped_with_a_trial_that_hangs(project):
    project.edit(
        "server.py", "    looked_up.append", "    __import__('time').sleep(300)\n    looked_up.append"
    )
    project.write("gate.toml", BUILTIN + STDIO)
    ran = project.run("--timeout", 1)
    assert ran.cases["order-status"]["example"]["category"] == "timeout", ran.output
    assert alive(project) == []


def test_a_server_that_dies_in_a_call_is_an_outage(project, ollama):
    ollama.script = asks_for_its_input
    project.write("gate.toml", BUILTIN + STDIO)
    project.dataset(says("500"))
    ran = project.run()
    assert (ran.code, ran.cases["500"]["example"]["category"]) == (3, "mcp_server"), ran.output
    assert alive(project) == []


def test_a_server_that_cannot_start_is_an_outage_that_says_why(project):
    project.write("server.py", "raise SystemExit('no database')")
    project.write("gate.toml", BUILTIN + STDIO)
    ran = project.run()
    assert ran.code == 3
    assert "no database" in ran.output and "Traceback" not in ran.output


def test_a_server_over_http(project, port):
    project.write("gate.toml", f'{BUILTIN}[mcp]\nurl = "http://127.0.0.1:{port}/mcp"\n')
    down = project.run()
    assert down.code == 3 and "is down" in down.output and "Traceback" not in down.output
    with subprocess.Popen([sys.executable, SERVER, str(port)]) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            ran = project.run()
        finally:
            server.kill()
    assert ran.code == 0, ran.output


def test_drift_turns_the_gate_red_though_every_case_passes(project, ollama):
    project.write("gate.toml", BUILTIN + STDIO + FAKED)
    assert project.gate("check").code == 0
    project.edit("server.py", "Find where", "Cancel where")
    project.edit("server.py", "order_id: int", "order_id: str")
    checked = project.gate("check")
    assert checked.code == 1 and not ollama.requests
    assert 'properties.order_id.type: the fake has "integer", the server has "string"' in checked.output
    ran = project.run()
    assert (ran.code, ran.statuses, len(ran.result["drift"])) == (1, {"order-status": "passing"}, 2)
    assert "frozen" in ran.trials[0]["trace"]["answer"]
    assert "Cancel where" in ran.report and "Cancel where" in ran.output
    assert alive(project) == []
