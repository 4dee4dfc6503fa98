"""Finds the Python that the user's code runs in."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from gate.envfiles import folders_above
from gate.errors import BadInput

# The name, in the settings, of the interpreter that the gate itself runs in.
OWN = "gate"
# A host's environment, seen from a container, may lead to another version, which finds no packages.
_PROBE = """
import os, sys, sysconfig
in_venv = sys.prefix != sys.base_prefix
sys.exit(sys.version_info < (3, 9) or in_venv and not os.path.isdir(sysconfig.get_path("purelib")))
"""


def find_python(named: str | None, agent_folder: Path = Path()) -> str:
    """The one named, else the .venv nearest to the agent, else the active one, else the gate's own."""
    if named == OWN:
        return sys.executable
    if named:
        path = Path(named).expanduser()
        if found := _usable(path / "bin/python" if path.is_dir() else path if "/" in named else named):
            return found
        raise BadInput(
            f"There is no Python at {named} that runs here. "
            "Give --python an interpreter or a virtual environment, 3.9 or later."
        )
    above = (each for each in folders_above(agent_folder) if each.is_relative_to(Path.cwd()))
    own = (each / name for each in above for name in (".venv", "venv"))
    folders = (*own, os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX"))
    usable = (_usable(Path(folder) / "bin/python") for folder in folders if folder)
    return next(filter(None, usable), sys.executable)


def _usable(python: Path | str) -> str | None:
    found = shutil.which(python.absolute() if isinstance(python, Path) else python)
    found = found and str(Path(found).absolute())
    return found if found and (found == sys.executable or _runs(found)) else None


@cache
def _runs(python: str) -> bool:
    try:
        probe = subprocess.run([python, "-I", "-c", _PROBE], input=b"", capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return probe.returncode == 0


def with_python(env: dict[str, str], named: str | None) -> dict[str, str]:
    """In a command, `python` and the environment's scripts are then those of the interpreter named."""
    if not named:
        return env
    return {**env, "PATH": f"{Path(find_python(named)).parent}{os.pathsep}{env.get('PATH', os.defpath)}"}


def managed_environment(command: str) -> dict[str, str]:
    """Poetry and Pipenv find a project's environment by the project's path, which a trial's copy lacks."""
    for tool, question in (("poetry", ["env", "info", "--path"]), ("pipenv", ["--venv"])):
        if re.search(rf"\b{tool} run\b", command) and shutil.which(tool):
            said = subprocess.run([tool, *question], input="", capture_output=True, text=True).stdout.strip()
            return {"VIRTUAL_ENV": said} if said else {}
    return {}
