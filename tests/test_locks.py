"""A locked install gives the same packages whatever is published later, and whichever pip runs it."""

import hashlib
import os
import re
import subprocess
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
INSTALLERS = ["Dockerfile", "scripts/setup", "scripts/frameworks", "scripts/steps/runtimes.py", ".ci/tools"]
DECIDING = re.compile(r"--(?:no-deps|require-hashes|no-build-isolation)")


def installs(name):
    """The options that decide what gets installed, for each install command in a file."""
    lines = (ROOT / name).read_text().splitlines()
    return [set(DECIDING.findall(line)) for line in lines if re.search(r"pip install |\[\*pip, ", line)]


def publish(index, name, version, *metadata):
    """Writes a wheel, and returns its line in a lock file."""
    path, info = index / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *metadata]
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{info}/METADATA", "\n".join(fields))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")
        wheel.writestr(f"{info}/RECORD", "")
    return f"{name}=={version} --hash=sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}\n"


@pytest.mark.parametrize("name", INSTALLERS)
def test_no_install_resolves_anything(name):
    assert installs(name)
    for options in installs(name):
        assert options in ({"--no-deps", "--require-hashes"}, {"--no-deps", "--no-build-isolation"})


def test_a_later_release_of_a_package_with_an_extra_is_not_installed(tmp_path):
    lock = publish(tmp_path, "server", "1", "Requires-Dist: tokens[crypto]")
    lock += publish(tmp_path, "tokens", "1", "Provides-Extra: crypto")
    publish(tmp_path, "tokens", "2", "Provides-Extra: crypto")
    (tmp_path / "lock.txt").write_text(lock)
    # This is the pip that Python ships, and so the one that users have.
    venv.create(tmp_path / "venv", with_pip=True, symlinks=True)
    pip = [tmp_path / "venv/bin/python", "-m", "pip", "--isolated"]
    options = installs("scripts/setup")[0]
    command = [*pip, "install", *options, "--no-index", "--find-links", ".", "-r", "lock.txt"]
    subprocess.run(command, cwd=tmp_path, check=True, env={**os.environ, "PIP_CONFIG_FILE": os.devnull})
    assert subprocess.check_output([*pip, "freeze"], text=True).split() == ["server==1", "tokens==1"]
