"""Installs a pinned CPU build of Ollama. `python -m gate.ollama.install DIR` makes DIR/bin/ollama."""

import importlib.util
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from gate.console import say
from gate.errors import BadInput, GateError, Outage
from gate.ollama.locks import locked

OLLAMA_VERSION = "0.24.0"
# The conda installer is larger than all our dependencies together and is needed once,
# so it is fetched into a scratch folder instead of being a dependency.
_INSTALLER = "py-rattler==0.30.0"
_STEP_SECONDS = 900

_SOLVE_AND_INSTALL = """
import asyncio, os, sys
from pathlib import Path
scratch, spec = Path(sys.argv[1]), sys.argv[2]
sys.path.insert(0, str(scratch / "installer"))
import rattler

async def main():
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, scratch / "prefix", cache_dir=scratch / "packages", show_progress=False)

asyncio.run(main())
os._exit(0)  # Its native threads can crash the interpreter's shutdown.
"""


def ollama_program(home: Path) -> Path:
    """The user's own Ollama, or else the pinned one, installed on first use."""
    if own := shutil.which("ollama"):
        return Path(own)
    return pinned_program(home)


def pinned_program(home: Path) -> Path:
    folder = home / f"ollama-{OLLAMA_VERSION}"
    program = folder / "bin" / "ollama"
    if not program.exists():
        with locked(home, "ollama"):
            if not program.exists():
                say(f"Installing Ollama {OLLAMA_VERSION} (CPU build) into {folder}")
                install(folder)
    return program


def install(folder: Path) -> None:
    """The folder appears whole or not at all."""
    if folder.exists() and any(folder.iterdir()):
        raise BadInput(f"Cannot install Ollama into {folder}, which is not empty. Remove it and run again.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".install-", dir=folder.parent) as scratch:
        _run([*_pip_install(), "--only-binary", ":all:", "--target", f"{scratch}/installer", _INSTALLER])
        _run([sys.executable, "-I", "-c", _SOLVE_AND_INSTALL, scratch, f"ollama =={OLLAMA_VERSION} cpu*"])
        # The program finds its libraries by relative paths, so it can be moved.
        Path(scratch, "prefix").rename(folder)


def _pip_install() -> list[str]:
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-I", "-m", "pip", "install", "--no-input", "--no-user", "--no-cache-dir"]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable]
    if pip := shutil.which("pip3"):
        return [pip, "--python", sys.executable, "install", "--no-input", "--no-user", "--no-cache-dir"]
    raise _failed("neither pip nor uv is available.")


def _run(command: list[str]) -> None:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_STEP_SECONDS
        )
    except subprocess.TimeoutExpired as error:
        raise _failed(f"the download took over {_STEP_SECONDS} s.") from error
    if done.returncode:
        raise _failed("\n".join(["", *done.stderr.splitlines()[-5:]]))


def _failed(reason: str) -> Outage:
    return Outage(
        f"Could not install Ollama: {reason}\n"
        "Try again, install it from https://ollama.com/download, or pass --ollama-url."
    )


def main(arguments: list[str]) -> int:
    if len(arguments) != 1 or arguments[0].startswith("-"):
        print("Usage: python -m gate.ollama.install DIR", file=sys.stderr)
        return BadInput.exit_code
    try:
        install(Path(arguments[0]).absolute())
    except GateError as error:
        print(error, file=sys.stderr)
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
