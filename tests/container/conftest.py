"""The image under test. Nothing is pulled: the base image has to be there already."""

import os
import shutil
import subprocess
import threading
import zipfile
from pathlib import Path

import pytest

from tests.fakes.github import FakeGitHub

ROOT = Path(__file__).parents[2]
BASE = "docker.io/library/debian:bookworm-slim"


@pytest.fixture(scope="session")
def engine():
    named = os.environ.get("CONTAINER_ENGINE")
    # Whoever names an engine expects these tests to run.
    give_up = pytest.fail if named else pytest.skip
    program = shutil.which(named or "podman")
    if not program:
        give_up(f"{named or 'podman'} is not installed. To use Docker, set CONTAINER_ENGINE=docker.")
    if subprocess.run([program, "image", "inspect", BASE], capture_output=True).returncode:
        give_up(f"The engine is down or lacks the base image: {Path(program).name} pull {BASE}")
    return program


@pytest.fixture(scope="session")
def action(tmp_path_factory):
    """The action as a runner downloads it."""
    folder = tmp_path_factory.mktemp("action")
    for name in ("gate", "requirements", "scripts"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    files = (".dockerignore", "Dockerfile", "LICENSE", "README.md", "action.yml", "entrypoint.py")
    for name in (*files, "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="session")
def image(engine, action, tmp_path_factory):
    id_file = tmp_path_factory.mktemp("image") / "id"
    # The action builds the same image, and tests remove its tag. Without one of its own, this would go too.
    subprocess.run(
        [engine, "build", "--tag", "localhost/under-test", "--iidfile", id_file, action], check=True
    )
    return id_file.read_text().strip()


@pytest.fixture
def owner(project):
    """Hands the project to an ordinary user, as it is on a laptop or a runner."""
    if os.getuid() == 0:
        subprocess.run(["chown", "-R", "1234:1234", project.root], check=True)
    return project.root.stat().st_uid


@pytest.fixture
def github():
    with FakeGitHub() as server:
        yield server


@pytest.fixture
def model_is_busy(ollama):
    """The model never answers. The event is set once it has been asked."""
    asked, test_over = threading.Event(), threading.Event()

    def hang(body):
        asked.set()
        test_over.wait()
        return "too late"

    ollama.script = hang
    yield asked
    test_over.set()


@pytest.fixture
def needs_a_package(project):
    """The agent imports a package that only the returned command installs, with no network."""
    with zipfile.ZipFile(project.root / "shelf-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("shelf.py", "")
        wheel.writestr("shelf-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: shelf\nVersion: 1\n")
        wheel.writestr("shelf-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("shelf-1.dist-info/RECORD", "")
    project.write("requirements.txt", "shelf\n")
    project.edit("agent.py", "import json,", "import shelf, json,")
    return "pip install --no-index --find-links . -r requirements.txt"
