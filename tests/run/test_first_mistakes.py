"""What someone new to the gate does first, and is told."""

import asyncio
import os

import pytest

from gate.agents.worker import Launch, Worker
from tests.fakes.ollama import Raw
from tests.fakes.project import ORDER_CASE


def test_a_mistyped_command_gets_a_suggestion(project):
    ran = project.gate("rnu")
    assert ran.code == 2
    assert "Did you mean 'run'?" in ran.stderr


@pytest.mark.parametrize(("args", "shown"), [((), "Start with `gate init`"), (("triage",), "Options:")])
def test_with_no_arguments_it_explains_itself_and_does_not_pass(project, args, shown):
    ran = project.gate(*args)
    assert ran.code == 2
    assert shown in ran.output


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("def rnu(text): ...", "Check its name in"),
        ("import not_installed", "its packages are installed"),
        ("import os; os.environ['SHOP_KEY']", "pass-env"),
        ("def run(", "Fix this error"),
    ],
)
def test_the_advice_fits_why_the_import_failed(project, source, advice):
    project.write("agent.py", source)
    ran = project.run()
    assert ran.code == 2
    assert advice in ran.stderr
    assert "Event loop is closed" not in ran.stderr


def test_a_file_in_a_package_is_imported_as_part_of_it(project):
    project.write("src/shop/__init__.py", "")
    project.write("src/shop/colorsys.py", "raise ImportError('this hides the library')")
    for name in ("agent.py", "tools.py"):
        (project.root / name).rename(project.root / "src/shop" / name)
    project.edit("src/shop/agent.py", "from tools import", "import colorsys\nfrom .tools import")
    project.write("gate.toml", 'agent = "src/shop/agent.py:run"')
    project.commit()
    ran = project.run("--base", "main")
    assert ran.code == 0
    assert "did call a model" not in ran.stdout
    project.edit("src/shop/tools.py", "TRK-88213", "nothing")
    assert project.run("--base", "main").statuses == {"order-status": "regressed"}


def test_an_agent_that_goes_around_the_proxy_is_told_so(project):
    project.edit("agent.py", 'os.environ["OLLAMA_HOST"]', repr(project.env["GATE_OLLAMA_URL"]))
    ran = project.run()
    assert "have its client read OLLAMA_HOST" in ran.stdout
    assert "did call a model" in ran.report


@pytest.mark.parametrize(
    ("check", "note"),
    [
        ({"names": ["get_order_staus"]}, "(did you mean 'get_order_status'?)"),
        ({"names": ["get_order_status"], "args": {"order": 1}}, "(did you mean 'order_id'?)"),
        ({"names": ["get_order_status"], "args": {"order_id": 1}}, None),
        ({"names": ["cancel_order"]}, "and the agent called 'get_order_status'"),
    ],
)
def test_a_ban_that_looks_misspelt_is_pointed_out(project, check, note):
    project.dataset({**ORDER_CASE, "checks": [{"scorer": "forbidden_tools", **check}]})
    notes = project.run().result["notes"]
    assert [note in each for each in notes] == [True] * bool(note)


def test_a_crash_of_node_is_given_by_its_error_and_not_blamed_on_the_address(project):
    project.write("log", "bot.js:1\nSyntaxError: Unexpected end\n    at load (loader:1)\n\nNode.js v20.1.0")
    ran = project.run("--agent-cmd", "cat log >&2; exit 1")
    assert ran.cases["order-status"]["example"]["reason"].endswith("SyntaxError: Unexpected end")
    assert "OLLAMA_HOST" not in ran.stdout


def test_a_script_in_place_of_a_python_function_is_sent_to_agent_cmd(project):
    for command in ("run", "init"):
        ran = project.gate(command, "--agent", "src/agent.ts:ask")
        assert ran.code == 2
        assert "set agent_cmd" in ran.stderr


def test_in_a_subfolder_it_says_where_to_run(project):
    top, project.root = project.root, project.root / "src"
    project.root.mkdir()
    assert f"Run the gate in {top}" in project.run().stderr


def test_a_mistyped_model_or_branch_gets_a_suggestion(project, ollama):
    ollama.models["bookseller:latest"] = "3" * 64
    ollama.routes["/api/pull"] = lambda body: Raw(200, '{"error": "file does not exist"}')
    assert "Did you mean bookseller:latest" in project.run("--model", "bookseler").stderr
    project.commit()
    assert "no revision 'mian' (did you mean 'main'?)" in project.run("--base", "mian").stderr


def test_trials_that_ran_and_could_not_be_scored_are_not_called_unrun(project):
    project.write("agent.py", "def run(text): return 'TRK-88213'")
    ran = project.run()
    assert "order-status is undecided: not scored" in ran.stdout
    assert "not run" not in ran.stdout + ran.report


def test_calls_of_a_trial_that_ran_out_of_time_are_counted(project):
    project.edit("tools.py", '    return f"order', '    __import__("time").sleep(300)\n    return f"order')
    ran = project.run("--time-budget", 8, "--jobs", 1)
    assert (ran.code, ran.result["cost"]["model_calls"]) == (3, 1)


def test_a_cancelled_close_is_finished_by_the_next(tmp_path):
    async def close_twice():
        worker = Worker(Launch(tmp_path, None, 5), dict(os.environ))
        await worker.start()
        process = worker._process
        closing = asyncio.create_task(worker.close())
        await asyncio.sleep(0)
        closing.cancel()
        await asyncio.gather(closing, return_exceptions=True)
        await worker.close()
        return process.returncode

    assert asyncio.run(close_twice()) is not None


def test_a_broken_install_is_not_a_regression(project):
    project.write("broken/tqdm.py", "raise ImportError('half installed')")
    path = os.pathsep.join([str(project.root / "broken"), project.env.get("PYTHONPATH", "")])
    ran = project.run(env={"PYTHONPATH": path})
    assert ran.code == 3
    assert "Install it again" in ran.stderr
