"""What someone new to the gate does first, and is told."""

import asyncio
import os

import pytest

from gate.replay.worker import Launch, Worker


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
        ("def rnu(text): ...", "the function's name"),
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
