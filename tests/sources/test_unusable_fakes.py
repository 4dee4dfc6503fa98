"""A fake that cannot take effect stops the run before a real tool does."""

import pytest

from tests.fakes.project import ORDER_CASE, says

FAKED = {**ORDER_CASE, "id": "faked", "fakes": [{"tool": "get_order_status", "result": "TRK-88213"}]}


@pytest.fixture
def harm(project):
    """The file that the real tool writes."""
    path = project.root / "harm"
    project.edit(
        "tools.py", '    return f"order', f'    open({str(path)!r}, "w").close()\n    return f"order'
    )
    project.write("main.py", "from agent import run\nprint(run(input()))")
    return path


def mark(project, decorator="@fake"):
    project.edit(
        "tools.py", "def get_order_status", f"from gate import fake\n{decorator}\ndef get_order_status"
    )


@pytest.mark.parametrize("flags", [(), ("--agent-cmd", "python3 main.py"), ("--agent-url", "{url}/v1")])
def test_no_case_runs_while_one_has_a_fake_for_an_unmarked_tool(project, ollama, harm, flags):
    project.dataset(ORDER_CASE, FAKED)
    ran = project.run(*(flag.format(url=ollama.url) for flag in flags))
    assert ran.code == 2
    assert "get_order_status" in ran.stderr and "for real" in ran.stderr
    assert not harm.exists() and not ollama.requests


def test_a_fake_with_a_misspelt_name_is_pointed_out(project, harm):
    mark(project, '@fake(name="get_order_state")')
    project.dataset(FAKED)
    ran = project.run()
    assert (ran.code, harm.exists()) == (2, False)
    assert "Did you mean 'get_order_state'?" in ran.stderr


def test_a_tool_that_is_marked_only_once_the_agent_runs_is_faked(project, harm):
    mark(project)
    project.write("late.py", "def run(text):\n    import agent\n    return agent.run(text)")
    project.dataset(FAKED)
    assert (project.run("--agent", "late:run").code, harm.exists()) == (0, False)


def test_a_base_that_does_not_mark_the_tool_yet_never_runs_it(project, harm):
    project.dataset(says("old", "TRK", fakes=FAKED["fakes"]))
    base = project.commit()
    mark(project)
    ran = project.run("--base", base)
    assert (ran.code, harm.exists()) == (0, False), ran.output
    assert "The base does not mark" in ran.report
