"""Installs the base's own packages, once for each set of them."""

import hashlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gate.agents.environment import without_credentials
from gate.agents.manifests import NODE, manifests, meaning
from gate.console import say
from gate.errors import BadInput
from gate.ollama.locks import locked
from gate.store.checkout import Checkout
from gate.store.files import home
from gate.text import clip, last_error

_SECONDS = 1800
# Runs a command in a folder, with an environment active.
_Run = Callable[[str, Path, Path | None], None]
# By the file that calls for each. A lock file comes first: it has the versions that production runs.
_PYTHON = {
    "uv.lock": "command -v uv || pip install uv; uv sync --frozen --inexact",
    "poetry.lock": "command -v poetry || pip install poetry; poetry install --no-interaction --no-root",
}
_NODE = {
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
    "pnpm-lock.yaml": "npx --yes pnpm install --frozen-lockfile",
    "yarn.lock": "npx --yes yarn install --frozen-lockfile",
    "package.json": "npm install",
}


@dataclass(frozen=True)
class Installed:
    # None where the base shares the head's Python packages.
    venv: Path | None = None
    # The copy of the base that was installed from, which editable packages name.
    sources: tuple[Path, ...] = ()


def install_base(
    checkout: Checkout,
    changed: list[Path],
    python: str,
    setup: str | None,
    agent_folder: Path,
    deadline: float | None = None,
) -> Installed:
    """`python` is the head's. Raises BadInput if the packages cannot be had by the deadline."""
    run = partial(_run, deadline=deadline or time.monotonic() + _SECONDS)
    top, here = checkout.base, checkout.place(Path.cwd())
    root = folder if (folder := checkout.place(agent_folder)).is_dir() else here
    files = manifests(root, top)
    of_node, of_python = (any((path.name in NODE) == wanted for path in changed) for wanted in (True, False))
    node_step = _first(_NODE, files) if of_node else None
    python_step = _first(_PYTHON, files) or _pip_step(files) if of_python else None
    if not (setup or node_step or python_step):
        return Installed()
    said = [(str(file.relative_to(top)), meaning(file.name, file.read_bytes())) for file in files]
    local = [_local_packages(file.parent, text) for file, (_, text) in zip(files, said, strict=True)]
    key = hashlib.sha256(repr([said, local, setup, of_node, of_python, os.path.realpath(python)]).encode())
    folder = home() / "environments" / key.hexdigest()[:16]
    venv, kept = folder / "venv" if setup or python_step else None, folder / "source"
    _unlink(root, top, ("node_modules",) * bool(setup or node_step) + (".venv", "venv") * bool(venv))
    with locked(home(), f"the-base's-packages-{folder.name}"):
        if not (folder / "ready").exists():
            say(f"Installing the base's packages into {folder}")
            shutil.rmtree(folder, ignore_errors=True)
            _make(folder, top, python if venv else None, bool(setup), run)
            for where, command in [] if setup else filter(None, [python_step, node_step]):
                run(command, kept / where.relative_to(top), venv)
        # As for the head, it runs every time, since it may also build in the repository.
        if setup:
            run(setup, here, venv)
        (folder / "ready").touch()
    Checkout(kept, top).borrow_dependencies(kept / root.relative_to(top), ("node_modules",))
    for link in (here / name for name in (".venv", "venv") if venv and not (here / name).exists()):
        link.symlink_to(folder / "venv")
    return Installed(venv, (kept, top))


def _first(recipes: dict[str, str], files: list[Path]) -> tuple[Path, str] | None:
    """The folder to install in, the nearest first, and the command."""
    nearest = sorted(files, key=lambda file: -len(file.parts))
    return next(
        ((file.parent, recipes[name]) for name in recipes for file in nearest if file.name == name), None
    )


def _pip_step(files: list[Path]) -> tuple[Path, str] | None:
    if step := _first({"requirements.txt": "pip install -r requirements.txt"}, files):
        return step
    if listed := [file for file in files if "requirements" in (file.parent.name, file.name[:12])]:
        where = listed[0].parent.parent if listed[0].parent.name == "requirements" else listed[0].parent
        return where, shlex.join(
            ["pip", "install", *(f"--requirement={os.path.relpath(f, where)}" for f in listed)]
        )
    for file in (file for file in files if file.name == "pyproject.toml"):
        if wanted := tomllib.loads(file.read_text("utf-8-sig")).get("project", {}).get("dependencies"):
            return file.parent, shlex.join(["pip", "install", *wanted])
    return _first(dict.fromkeys(("pyproject.toml", "setup.py"), "pip install -e ."), files)


def _local_packages(folder: Path, text: str) -> list[str]:
    """Digests of the packages that a list names by their path, which may change under the same name."""
    paths = {
        folder / word.removeprefix("file:") for word in text.replace('"', " ").split() if "./" in word[:8]
    }
    inside = sorted(path for path in paths if os.path.exists(path) and path.resolve() != folder)  # noqa: PTH110
    files = (file for path in inside for file in sorted(path.rglob("*")) or [path] if file.is_file())
    return [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]


def _unlink(root: Path, top: Path, names: tuple[str, ...]) -> None:
    """Takes back what the base borrowed of the head's. An installer must not write through those links."""
    for path in (
        folder / name for folder in (root, *root.parents) if folder.is_relative_to(top) for name in names
    ):
        if path.is_symlink():
            path.unlink()
        shutil.rmtree(path, ignore_errors=True)


def _make(folder: Path, top: Path, python: str | None, sees_system: bool, run: _Run) -> None:
    shutil.copytree(top, folder / "source", symlinks=True)
    if python is None:
        return
    venv = folder / "venv"
    options = [*["--system-site-packages"] * sees_system, str(venv)]
    # Debian's Python cannot make an environment with pip in it, unless a further package is installed.
    making = shlex.join([python, "-I", "-m", "venv", *options])
    run(
        f"{making} || {shlex.join(['uv', 'venv', '--clear', '--seed', '--python', python, *options])}",
        top,
        None,
    )
    if python == sys.executable and not sees_system:
        # An agent on the gate's own interpreter may use what it finds there. The base's versions come first.
        for packages in venv.glob("lib/*/site-packages"):
            (packages / "zz-gate.pth").write_text(sysconfig.get_path("purelib") + "\n")


def activated(env: dict[str, str], venv: Path | None) -> dict[str, str]:
    if venv is None:
        return env
    path = f"{venv / 'bin'}{os.pathsep}{env.get('PATH', os.defpath)}"
    return env | {"VIRTUAL_ENV": str(venv), "UV_PROJECT_ENVIRONMENT": str(venv), "PATH": path}


def _run(command: str, folder: Path, venv: Path | None, deadline: float) -> None:
    seconds = max(0, deadline - time.monotonic())
    env, line = activated(without_credentials(os.environ), venv), ["bash", "-eo", "pipefail", "-c", command]
    streams: dict[str, Any] = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
    }
    with subprocess.Popen(line, cwd=folder, env=env, process_group=0, **streams) as process:
        try:
            output = process.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            raise BadInput(f"installing its packages took over {seconds:.0f} s") from None
        finally:
            # An installer that is left behind would go on writing to a folder that others use.
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        said = last_error(output.decode(errors="replace"))
        raise BadInput(f"its packages could not be installed (`{clip(command, 80)}`): {clip(said)}")
