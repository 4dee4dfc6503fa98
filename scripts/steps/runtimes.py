"""Where the gate runs: in its image, or on the job's own toolchain."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from caches import digest
from credentials import git_folders
from job import Job

import entrypoint
from gate.errors import BadInput, Outage
from gate.github.shield import hand_over_token

ROOT = Path(__file__).parents[2]
_LOCKS = ("requirements/runtime.txt", "requirements/build.txt")
_SOURCES = ("Dockerfile", "entrypoint.py", "pyproject.toml", *_LOCKS, "gate/**/*")
_DESCRIBE_THE_RUN = (
    *("CI", "GITHUB_ACTIONS", "GITHUB_API_URL", "GITHUB_EVENT_NAME", "GITHUB_REF", "GITHUB_REPOSITORY"),
    *("GITHUB_RUN_ATTEMPT", "GITHUB_RUN_ID", "GITHUB_SERVER_URL", "GITHUB_SHA"),
)


class Container:
    def __init__(self, job: Job) -> None:
        if not shutil.which("docker"):
            raise BadInput("This runner has no docker command. Install it, or set `runtime: runner`.")
        self._job = job
        self.key = f"gate-image-{_version()}"
        self.folder = job.own / self.key
        self._image = job.inputs["image"] or f"localhost/agent-regression-gate:{self.key}"
        self.setup_folder = _setup_folder(job, self._image)

    def missing(self) -> bool:
        if self._job.inputs["image"]:
            return False
        return subprocess.run(["docker", "image", "inspect", self._image], capture_output=True).returncode > 0

    def install(self) -> None:
        archive = self.folder / "image.tar"
        if archive.exists() and _call(["docker", "load", "--input", archive]) == 0:
            archive.unlink()
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        _must("Building the image", ["docker", "build", "--tag", self._image, ROOT])
        _must("Saving the image", ["docker", "save", "--output", archive, self._image])

    def set_up(self) -> None:
        os.environ["GATE_SETUP"] = self._job.setup
        _must("The set-up", self._command(["--version"]))

    def gate(self, arguments: Sequence[str | Path]) -> int:
        return _call(self._command(arguments, "GITHUB_TOKEN"), os.environ)

    def _command(self, arguments: Sequence[str | Path], *more: str) -> list[str]:
        job = self._job
        mounts = [f"{job.workspace}:/work", f"{job.shared}:/cache"]
        mounts.append(f"{os.environ['GITHUB_EVENT_PATH']}:/github/event.json:ro")
        # Later steps run git on the host, and would run a hook that the agent left.
        mounts += [f"{folder}:{self._inside(folder)}:ro" for folder in git_folders(job.workspace)]
        values = {name: self._inside(path) for name, path in _folders(job).items()}
        values["GITHUB_EVENT_PATH"] = "/github/event.json"
        if job.setup:
            values["GATE_SETUP_DIR"] = self._inside(self.setup_folder)
        # Passed by name, so that no value shows in the list of processes.
        names = {*_DESCRIBE_THE_RUN, *job.passed, *more, *(n for n in os.environ if n.startswith("GATE_"))}
        return [
            # The host's network lets the gate and the agent reach the job's services on localhost.
            *("docker", "run", "--rm", "--network=host", "--security-opt=no-new-privileges"),
            f"--workdir={self._inside(job.directory)}",
            *(f"--volume={mount}" for mount in mounts),
            *(f"--env={name}" for name in sorted(names - values.keys())),
            *(f"--env={name}={value}" for name, value in values.items()),
            *("--", self._image),
            *(self._inside(part) if isinstance(part, Path) else part for part in arguments),
        ]

    def _inside(self, path: Path) -> str:
        if path.is_relative_to(self._job.shared):
            return str("/cache" / path.relative_to(self._job.shared))
        return str("/work" / path.relative_to(self._job.workspace))


class Runner:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.key = f"gate-venv-{digest(_version(), _identity(sys.executable), job.own)}"
        self.folder = job.own / self.key
        self._python = shutil.which("python3") or sys.executable
        self.setup_folder = _setup_folder(job, _identity(self._python), str(job.own))

    def missing(self) -> bool:
        return not (self.folder / "bin/gate").exists()

    def install(self) -> None:
        if not self.missing():
            return
        pip = [f"{self.folder}/bin/python", "-I", "-m", "pip", "install", "-q", "--disable-pip-version-check"]
        _must("Installing the gate", [sys.executable, "-I", "-m", "venv", self.folder])
        locks = [f"--requirement={ROOT / lock}" for lock in _LOCKS]
        _must("Installing the gate", [*pip, "--no-deps", "--require-hashes", *locks])
        _must("Installing the gate", [*pip, "--no-deps", "--no-build-isolation", ROOT])

    def set_up(self) -> None:
        entrypoint.set_up(self.setup_folder, self._job.setup, self._python)

    def gate(self, arguments: Sequence[str | Path]) -> int:
        job = self._job
        hand_over_token()
        env = {"OLLAMA_MODELS": str(job.home / "models"), **os.environ}
        env |= {name: str(path) for name, path in _folders(job).items()}
        # The gate would write the summary too, and it would show twice.
        del env["GITHUB_STEP_SUMMARY"]
        if job.setup:
            env |= entrypoint.activated(self.setup_folder)
        elif not (env.get("VIRTUAL_ENV") or env.get("CONDA_PREFIX")):
            # Through this the agent sees what the job has installed, and not the gate's own packages.
            env["VIRTUAL_ENV"] = view = str(job.own / "job-python")
            options = ["--clear", "--without-pip", "--system-site-packages"]
            _must("Finding the job's Python", [self._python, "-I", "-m", "venv", *options, view])
        # -I: the job's PYTHONPATH and the repository's modules are for the agent.
        return _call([self.folder / "bin/python", "-I", "-m", "gate", *arguments], env)


def runtime_of(job: Job) -> Container | Runner:
    return Container(job) if job.runtime == "container" else Runner(job)


def _version() -> str:
    files = sorted(path for pattern in _SOURCES for path in ROOT.glob(pattern))
    sources = [(p.relative_to(ROOT), p.read_bytes()) for p in files if p.is_file() and p.suffix != ".pyc"]
    return digest(os.uname().machine, sources)


def _identity(python: str) -> str:
    """A virtual environment works only with the interpreter that made it."""
    probe = "import platform, sys; print(sys.version, sys.base_prefix, platform.libc_ver())"
    return subprocess.check_output([python, "-I", "-c", probe], text=True)


def _setup_folder(job: Job, *runtime: str) -> Path:
    """Named once for each use of the action, since the set-up may itself write a lock file."""
    planned = os.environ.get("INPUT_SETUP_KEY")
    return job.shared / (planned or f"gate-setup-{entrypoint.setup_key(job.setup, *runtime)}")


def _folders(job: Job) -> dict[str, Path]:
    return {"GATE_HOME": job.home, "GATE_CACHE_DIR": job.replies, "GATE_HISTORY_DIR": job.history}


def _must(what: str, command: Sequence[str | Path]) -> None:
    if code := _call(command):
        raise Outage(f"{what} failed with exit code {code}. The log above says why.")


def _call(command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> int:
    # The token's pipe has to stay open. Python marks every other file to be closed.
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, close_fds=False) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                # A cancelled job signals only this process.
                process.send_signal(signal.SIGTERM)
