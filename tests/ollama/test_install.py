import os
import subprocess
import sys


def install(folder, **env):
    command = [sys.executable, "-m", "gate.ollama.install", folder]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)


def test_a_failed_install_leaves_nothing_and_says_what_to_do(tmp_path):
    done = install(tmp_path / "ollama", PIP_NO_INDEX="1", PIP_FIND_LINKS="", UV_OFFLINE="1", UV_NO_CACHE="1")
    assert done.returncode == 3
    assert "py-rattler" in done.stderr
    assert "--ollama-url" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_folder_with_files_in_it_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    done = install(tmp_path)
    assert done.returncode == 2
    assert "not empty" in done.stderr
    assert (tmp_path / "notes.txt").read_text() == "mine"
