"""Puts an agent of `agents/` into a project, with the frameworks' own environment."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def need(program, advice):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)
    return program


def python(environment="requirements"):
    folder = subprocess.check_output(
        [HERE / "../../scripts/frameworks", "--where", environment], text=True
    ).strip()
    return need(f"{folder}/bin/python", "run scripts/frameworks")


def flags(project, agent):
    shutil.copytree(HERE / "agents", project.root, dirs_exist_ok=True)
    project.write("gate.toml", "runs = 1\nmin_pass_rate = 1\n")
    if agent == "node":
        return "--agent-cmd", need("node", "install Node.js") + " on_node.mjs"
    return "--agent", f"on_{agent}" + ":run" * (":" not in agent), "--python", python()


def tool_steps(trace):
    return [(s["name"], s.get("args"), s.get("result")) for s in trace["steps"] if "name" in s]


def looked_up(order):
    return "get_order_status", {"order_id": order}, f"order {order} shipped as TRK-88213"
