"""The base has its own code and packages, and the head's data."""

import json
import shutil
import subprocess

import pytest

from tests.fakes.packages import environment, offline, wheel
from tests.fakes.project import Project, says
from tests.frameworks.setting_up import need

USES_LIB = "import lib\ndef run(text): return lib.WORD\nif __name__ == '__main__': print(run(''))"
MANIFESTS = {
    "requirements.txt": "lib=={}\n",
    "requirements/prod.txt": "lib=={}\n",
    "pyproject.toml": '[project]\nname = "bot"\nversion = "1"\ndependencies = ["lib=={}"]\n',
}


@pytest.fixture
def bump(project, tmp_path):
    """Commits a project on lib 1, and gives a function that moves it to lib 2."""
    wheel(tmp_path / "wheels", "lib", "1", "WORD = 'ok'")
    project.env |= offline(tmp_path / "wheels")
    project.write("agent.py", USES_LIB)
    project.write(".gitignore", ".venv\n")
    project.dataset(says("a"))

    def bumped(name, word="wrong", text=None):
        project.write(name, (text or MANIFESTS[name]).format(1))
        project.commit()
        project.write(name, (text or MANIFESTS[name]).format(2))
        environment(project.root / ".venv", lib_py=f"WORD = {word!r}")

    return bumped


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("requirements.txt", ()),
        ("requirements/prod.txt", ("--agent-cmd", ".venv/bin/python agent.py")),
        ("pyproject.toml", ("--agent-cmd", "python agent.py", "--python", ".venv")),
    ],
)
def test_a_dependency_bump_is_compared_with_the_old_packages(project, bump, name, flags):
    bump(name)
    ran = project.run("--base", "HEAD", *flags)
    assert (ran.code, ran.statuses) == (1, {"a": "regressed"}), ran.output
    assert f"edits {name}" in ran.report and "Installing the base's" in ran.stderr
    again = project.run("--base", "HEAD", *flags)
    assert (again.statuses, "Installing the base's" in again.stderr) == ({"a": "regressed"}, False)


def test_a_harmless_bump_installs_nothing(project, bump):
    bump("requirements.txt", word="ok")
    ran = project.run("--base", "HEAD")
    assert (ran.code, "Installing" in ran.stderr) == (0, False)


def test_an_edit_that_names_the_same_packages_is_no_bump(project, bump):
    bump("requirements.txt", text="lib==1  # note {}\n")
    ran = project.run("--base", "HEAD")
    assert (ran.statuses, ran.result["notes"]) == ({"a": "known"}, [])


def test_the_users_setup_installs_for_the_base(project, bump):
    bump("deps.in", text="lib=={}\n")
    ran = project.run("--base", "HEAD", "--setup", "pip install -r deps.in")
    assert ran.statuses == {"a": "regressed"}, ran.output


def test_a_base_whose_packages_cannot_be_had_excuses_nothing(project, bump):
    bump("requirements.txt", text="lib==9{}\n")
    ran = project.run("--base", "HEAD")
    assert (ran.code, ran.statuses) == (1, {"a": "failing"})
    assert "could not be installed" in ran.report


def test_a_bump_in_a_uv_lock(project, bump, tmp_path):
    need("uv", "install uv")
    wheel(tmp_path / "wheels", "lib", "2", "WORD = 'wrong'")
    for version in (1, 2):
        project.commit()
        project.write("pyproject.toml", MANIFESTS["pyproject.toml"].format(version))
        subprocess.run(["uv", "sync", "-q", "--no-index"], cwd=project.root, env=project.env, check=True)
    ran = project.run("--base", "HEAD", "--agent-cmd", "uv run python agent.py")
    assert ran.statuses == {"a": "regressed"}, ran.output


def test_a_bump_in_npm(project, tmp_path):
    need("npm", "install Node.js")
    project.write(".gitignore", "node_modules\n")
    project.dataset(says("a"))
    for version, word in ((1, "ok"), (2, "wrong")):
        project.commit()
        (source := tmp_path / f"lib{version}").mkdir()
        (source / "package.json").write_text(json.dumps({"name": "lib", "version": f"{version}.0.0"}))
        (source / "index.js").write_text(f"console.log({word!r})")
        subprocess.run(["npm", "pack", "--silent"], cwd=source, check=True, capture_output=True)
        project.write(
            "package.json", json.dumps({"dependencies": {"lib": f"file:{next(source.glob('*.tgz'))}"}})
        )
        project.env |= {"npm_config_offline": "true", "npm_config_audit": "false"}
        subprocess.run(["npm", "install", "--silent"], cwd=project.root, env=project.env, check=True)
    ran = project.run("--base", "HEAD", "--agent-cmd", "node -e \"require('lib')\"")
    assert ran.statuses == {"a": "regressed"}, ran.output


FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, *_):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "lib" else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("by_finder", [False, True])
@pytest.mark.parametrize(("word", "status"), [("wrong", "regressed"), ("ok, too", "passing")])
def test_a_command_imports_the_bases_editable_package(project, tmp_path, by_finder, word, status):
    project.write("packages/core/lib.py", "WORD = 'ok'")
    project.write("agent.py", USES_LIB)
    project.dataset(says("a"))
    project.commit()
    project.write("packages/core/lib.py", f"WORD = {word!r}")
    source = project.root / "packages/core"
    files = {"a_pth": "import finder", "finder_py": FINDER.format(str(source / "lib.py"))}
    venv = environment(tmp_path / "venv", **files if by_finder else {"a_pth": str(source)})
    assert project.run("--base", "HEAD", "--agent-cmd", f"{venv}/bin/python agent.py").statuses == {
        "a": status
    }


@pytest.mark.parametrize(("edit", "status"), [("[:1]", "regressed"), ("  # A comment.", "passing")])
def test_the_base_has_the_data_that_git_ignores(project, edit, status):
    project.write(".gitignore", "index/\n")
    for name in ("words.txt", "a.html", "b.html", "c.html", "search.js"):
        project.write(f"index/{name}", "ok")
    project.write("agent.py", "def run(text): return open('index/words.txt').read()")
    project.dataset(says("a"))
    project.commit()
    project.edit("agent.py", "read()", "read()" + edit)
    case = project.run("--base", "HEAD").cases["a"]
    assert (case["status"], case["base_passed"]) == (status, case["base_trials"])
    assert case["base_trials"]


def test_the_base_does_not_get_the_heads_build(project):
    project.write(".gitignore", "lib/\n")
    project.write("lib/agent.js", "wrong")
    project.dataset(says("a"))
    project.commit()
    ran = project.run("--base", "HEAD", "--agent-cmd", "cat lib/agent.js")
    assert (ran.statuses, "The base cannot start" in ran.report) == ({"a": "failing"}, True)


@pytest.fixture
def two_cases(project):
    project.write("agent.py", "def run(text): return 'ok'")
    project.dataset(says("a"), says("b"))
    project.commit()


@pytest.mark.parametrize(("kept", "code"), [("a", 1), ("ab", 0)])
def test_a_shallow_clone_is_checked_against_origin_main(project, two_cases, tmp_path, kept, code):
    project.git("switch", "-c", "change")
    project.dataset(*map(says, kept))
    project.commit()
    project.git("clone", "--depth=1", "--branch=change", project.root.as_uri(), str(tmp_path / "clone"))
    project.root = tmp_path / "clone"
    for command in ("run", "check"):
        ran = project.gate(command, "--base", "origin/main")
        assert (ran.code, "b was deleted" in ran.output) == (code, bool(code)), ran.output


@pytest.mark.parametrize(("kept", "answer", "code"), [("a", "ok", 1), ("ab", "ok", 0), ("ab", "no", 1)])
def test_a_moved_folder_keeps_its_cases_and_its_base(project, two_cases, tmp_path, kept, answer, code):
    files = [path for path in project.root.iterdir() if path.is_file()]
    (project.root / "bots").mkdir()
    for path in files:
        shutil.move(path, project.root / "bots")
    project.root /= "bots"
    project.dataset(*map(says, kept))
    project.edit("agent.py", "ok", answer)
    ran = project.run("--base", "HEAD")
    assert (ran.code, ran.statuses["a"]) == (code, "passing" if answer == "ok" else "regressed"), ran.output


def test_a_second_gate_is_new(project, two_cases, ollama):
    other = Project(project.root, ollama.url)
    assert other.run("--base", "HEAD").statuses == {"order-status": "new"}


@pytest.mark.parametrize(("base", "code"), [("mian", 2), ("main", 0)])
def test_a_mistyped_base_is_bad_input(project, two_cases, base, code):
    assert [project.gate(command, "--base", base).code for command in ("run", "check")] == [code, code]


def test_a_run_never_overwrites_its_own_baseline(project, two_cases):
    assert project.run().code == 0
    assert project.run("--case", "typo").code == 2
    project.edit("agent.py", "ok", "no")
    for mistake in (("--case", "typo"), ("--runs", "many"), ()):
        assert project.run("--baseline", "gate-report", *mistake).code == (2 if mistake else 1)
        assert project.run("--baseline", "gate-report").statuses["a"] == "regressed"
    # A run that is compared with nothing is the next baseline.
    project.run()
    assert project.run("--baseline", "gate-report").statuses["a"] == "known"
