"""The container's entry point: become the repository's owner, set the agent up, then become `gate`.

The action uses the set-up for its runner runtime too, so only the standard library is needed.
"""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from gate.agents.environment import without_credentials
from gate.errors import GateError, Outage
from gate.github.shield import hand_over_token, shield_token

_MANIFESTS = ("*requirements*.txt", "requirements/*.txt", "pyproject.toml", "setup.*", "*.lock", "*-lock.*")


def setup_key(command: str, *more: str) -> str:
    """Changes with the dependencies, so that one which was dropped does not linger in the cache."""
    named = {Path(word.strip("'\"")) for word in command.split()}
    folders = [Path(), *filter(os.path.isdir, named)]
    files = named | {path for folder in folders for pattern in _MANIFESTS for path in folder.glob(pattern)}
    digest = hashlib.sha256(repr([command, *more]).encode())
    for path in sorted(filter(os.path.isfile, files)):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def activated(folder: Path) -> dict[str, str]:
    """The variables that make the gate and installers use the agent's environment in `folder`."""
    venv = str(folder / "venv")
    return {
        "GATE_PYTHON": os.environ.get("GATE_PYTHON") or venv,
        "VIRTUAL_ENV": venv,
        "UV_PROJECT_ENVIRONMENT": venv,
        "npm_config_cache": str(folder / "npm"),
    }


def set_up(folder: Path, command: str, python: str) -> None:
    """The command runs every time, since it may also write to the repository, as `npm ci` does."""
    # It runs the repository's code, so it gets no more than the agent does.
    env = without_credentials(os.environ) | activated(folder)
    # Not on the gate's own PATH, where a `git` that was planted here would get the token.
    env["PATH"] = f"{folder}/venv/bin{os.pathsep}{env['PATH']}"
    steps = [["bash", "-eo", "pipefail", "-c", command]]
    if not (folder / "ready").exists():
        shutil.rmtree(folder, ignore_errors=True)
        steps.insert(0, [python, "-I", "-m", "venv", "--system-site-packages", str(folder / "venv")])
    for step in steps:
        if code := subprocess.call(step, env=env, stdin=subprocess.DEVNULL, stdout=sys.stderr):
            raise Outage(f"The set-up ended with exit code {code}, so nothing was run. Its output is above.")
    (folder / "ready").touch()


def become_owner() -> None:
    """Leave no root-owned file behind. Under a rootless engine, root already is the user."""
    owner = Path.cwd().stat()
    if os.getuid() != 0 or owner.st_uid == 0:
        return
    # An engine creates volumes as root. A read-only one cannot change hands, and need not.
    subprocess.run(["chown", "-Rf", f"{owner.st_uid}:{owner.st_gid}", "/cache"], check=False)
    os.setgroups([])
    os.setgid(owner.st_gid)
    os.setuid(owner.st_uid)


def prepare() -> None:
    become_owner()
    shield_token()
    # The user has no entry in the image's /etc/passwd, so libraries fall back on these.
    os.environ.setdefault("USER", "gate")
    if not os.access(os.environ.get("HOME", ""), os.W_OK) or Path.home() == Path.cwd():
        os.environ["HOME"] = tempfile.mkdtemp(prefix="home-")
    # The action names the folder, because it sets up in one container and runs in another.
    folder = os.environ.pop("GATE_SETUP_DIR", "")
    if command := os.environ.get("GATE_SETUP", "").strip():
        folder = folder or f"/cache/setups/{setup_key(command, sys.version)}"
        set_up(Path(folder), command, sys.executable)
    if folder:
        os.environ.update(activated(Path(folder)))


def main(arguments: list[str]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        prepare()
    except (Exception, KeyboardInterrupt) as error:
        failure = GateError.of(error)
        print(failure, file=sys.stderr)
        sys.exit(failure.exit_code)
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")):
        arguments = ["run", *arguments]
    hand_over_token()
    # As process 1 the gate would miss signals that it has no handler for, and inherit every orphan.
    os.execv("/usr/bin/tini", ["tini", "-s", "--", "/opt/venv/bin/gate", *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
