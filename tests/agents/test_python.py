"""The agent's own interpreter, and the fixtures decorator in it."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

import gate
from tests.fakes.project import says

TOOLS = """
from gate import ToolError, fake

@fake
def stock(title, shop="main"):
    return "real"

@fake(name="price")
async def fetch_price(**query):
    return "real"
"""
FAKES = """
agent = "agent:run"
[[fakes]]
tool = "stock"
args = {title = "Dune"}
sequence = [{result = {left = 2}}, {error = "sold out"}]
[[fakes]]
tool = "price"
args = {isbn = 1}
result = 9.5
"""


@pytest.fixture
def bare(project):
    """An environment with one module of its own, and neither the gate nor pydantic."""
    venv.create(project.root / ".venv", symlinks=True)
    [packages] = project.root.glob(".venv/lib/*/site-packages")
    (packages / "only_here.py").write_text("WORD = 'ok'")
    return packages


def test_both_sides_run_in_the_projects_environment(project, bare):
    project.write(".gitignore", ".venv\n")
    project.write("agent.py", "import only_here\ndef run(text): return only_here.WORD")
    project.dataset(says("a"))
    base = project.commit()
    project.edit("agent.py", "only_here.WORD", "'no'")
    ran = project.run("--base", base)
    assert ran.code == 1 and ran.cases["a"]["base_passed"] > 0, ran.output
    assert project.run("--python", "gate").code == 2


def test_an_environment_made_for_another_machine_is_passed_over(project, bare):
    bare.parent.rename(bare.parent.with_name("python3.0"))
    project.write("agent.py", "import pydantic\ndef run(text): return 'ok'")
    project.dataset(says("a"))
    assert project.run().code == 0
    named = project.run("--python", ".venv")
    assert named.code == 2 and "no Python at .venv that runs here" in named.output


def test_a_command_finds_the_named_python(project, bare):
    project.dataset(says("a"))
    ran = project.run(
        "--python", ".venv", "--agent-cmd", "python -c 'import only_here; print(only_here.WORD)'"
    )
    assert ran.code == 0, ran.output


def test_a_command_that_is_not_found_is_bad_input(project):
    ran = project.run("--agent-cmd", "./no-such-agent")
    assert ran.code == 2 and "no-such-agent" in ran.output


def test_fixtures_are_fresh_for_each_trial_where_the_gate_is_not_installed(project, bare):
    project.write("gate.toml", FAKES)
    project.write("tools.py", TOOLS)
    project.write(
        "agent.py",
        """
        from tools import *
        async def run(text):
            first = stock("Dune")
            try:
                stock(title="Dune")
            except ToolError as error:
                return f"{first['left']} {error} {await fetch_price(isbn=1)}"
        """,
    )
    own = [{"tool": "price", "args": {}, "result": 3}]
    project.dataset(says("suite", "2 sold out 9.5"), says("own", "2 sold out 3", fakes=own))
    ran = project.run("--runs", 3, "--jobs", 1)
    assert ran.code == 0, ran.output


def test_a_missing_fixture_fails_even_if_the_agent_swallows_it(project):
    project.write("gate.toml", FAKES)
    project.write("tools.py", TOOLS)
    project.write(
        "agent.py", "import tools\ndef run(text):\n try: tools.stock('Emma')\n finally: return 'ok'"
    )
    project.dataset(says("a"))
    ran = project.run()
    assert ran.code == 1 and 'no fixture answers stock(title="Emma")' in ran.output, ran.output


def test_outside_the_gate_a_tool_runs_for_real_on_the_standard_library_alone(project):
    script = f"{TOOLS}\nprint(stock('Dune'))"
    env = {"PYTHONPATH": str(Path(gate.__file__).parent.parent)}
    assert subprocess.check_output([sys.executable, "-S", "-c", script], env=env, text=True) == "real\n"
