"""Finds the Python that the user's code runs in."""

import os
import shutil
import sys
from pathlib import Path

from gate.errors import BadInput


def find_python(named: str | None) -> str:
    """The one named, else the project's .venv, else the active environment's, else the gate's own."""
    if named:
        path = Path(named).expanduser()
        if found := shutil.which(path / "bin/python" if path.is_dir() else named):
            return str(Path(found).absolute())
        raise BadInput(
            f"There is no Python at {named}. Give --python an interpreter or a virtual environment."
        )
    environments = filter(None, (".venv", os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX")))
    found_all = (shutil.which(Path(folder).absolute() / "bin/python") for folder in environments)
    return next(filter(None, found_all), sys.executable)
