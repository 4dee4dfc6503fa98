import os
import subprocess
import sys

import pytest

# Root can read any process, so the program gives that up. Doing so closes it, which it then undoes.
PROGRAM = """
import ctypes, os, subprocess
from gate.github.shield import shield_token
if os.getuid() == 0:
    os.setuid(1234)
    ctypes.CDLL(None).prctl(4, ctypes.c_ulong(1))
def readable(name):
    return not subprocess.run(["sh", "-c", f"true </proc/{os.getpid()}/{name}"], cwd="/").returncode
print(readable("environ"), end=" ")
shield_token()
print(readable("environ"), readable("mem"), os.environ["GITHUB_TOKEN"])
print(subprocess.getoutput("echo ${GITHUB_TOKEN:-unset}"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has this protection.")
def test_a_child_can_read_neither_the_environment_nor_the_memory():
    env = os.environ | {"GITHUB_TOKEN": "kept"}
    said = subprocess.check_output([sys.executable, "-c", PROGRAM], env=env, text=True)
    assert said.split() == ["True", "False", "False", "kept", "unset"]
