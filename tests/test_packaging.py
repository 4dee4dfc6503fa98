"""What a user installs: a wheel, far from the checkout."""

import json
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_an_installed_wheel_has_the_command_and_runs_the_demo(project, ollama, tmp_path):
    pip, home = [sys.executable, "-m", "pip"], tmp_path / "venv"
    build = ["wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path]
    subprocess.run([*pip, *build, ROOT], check=True)
    [wheel] = tmp_path.glob("*.whl")
    venv.create(home, symlinks=True)
    subprocess.run([*pip, "--python", home, "install", "--no-deps", "--no-index", wheel], check=True)
    # Lends the dependencies but not the checkout: Python reads no .pth file in a folder added this way.
    [packages] = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    def run(program, *arguments):
        command = [home / "bin" / program, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=project.env, capture_output=True, text=True)

    assert run("python", "-c", "import gate; print(gate.__file__)").stdout.startswith(str(packages))
    assert PROJECT["version"] in run("gate", "--version").stdout

    # The stand-in model knows one tool, so the demo is red; what counts is that it gets to a verdict.
    ollama.models["smollm2-tools:latest"] = ollama.models["fake:latest"]
    ran = run("gate", "demo", "--model", "smollm2-tools", "--runs", "1", "--min-pass-rate", "1")
    assert ran.returncode == 1, ran.stderr
    result = json.loads((tmp_path / "gate-demo" / "gate-report" / "result.json").read_text())
    assert any(case["passed"] for case in result["cases"])
    for source in (ROOT / "gate" / "demo").glob("[!_]*.*"):
        assert (tmp_path / "gate-demo" / source.name).read_bytes() == source.read_bytes()


@pytest.mark.parametrize(("lock", "extras"), [("runtime", []), ("dev", ["dev"])])
def test_the_lock_file_meets_pyproject_and_names_no_registry(lock, extras):
    text = (ROOT / "requirements" / f"{lock}.txt").read_text()
    pins = re.findall(r"^([\w.-]+)==(\S+)", text, re.M)
    optional = [line for extra in extras for line in PROJECT["optional-dependencies"][extra]]
    for wanted in map(Requirement, PROJECT["dependencies"] + optional):
        name = canonicalize_name(wanted.name)
        assert any(pin == name and version in wanted.specifier for pin, version in pins), "Run scripts/lock."
    assert "://" not in text
