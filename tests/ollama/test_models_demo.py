import pytest

from tests.fakes.ollama import call


@pytest.fixture
def demo(project, ollama):
    def model(body):
        if body["messages"][-1]["role"] == "tool":
            return body["messages"][-1]["content"]
        return "Sorry." if "Deprecated" in str(body["tools"]) else [call("get_order_status", order_id=1043)]

    ollama.script = model
    ollama.models["smollm2-tools:latest"] = "digest"
    return lambda: project.gate("demo", "--dir", "my demo", "--model", "smollm2-tools", "--tag", "smoke")


@pytest.mark.searches
def test_the_demo_says_how_to_break_it_and_keeps_the_edit(project, demo):
    green = demo()
    assert green.code == 0, green.output
    assert '+ """Deprecated. Use check_stock.' in green.stderr
    assert "gate demo --dir 'my demo' --model smollm2-tools --tag smoke" in green.stderr

    project.edit("my demo/tools.py", "Look up where an order is.", "Deprecated. Use check_stock.")
    red = demo()
    assert red.code == 1, red.output
    assert "To turn it green again" in red.stderr
    assert "order-status regressed" in red.stdout and "Cause: tools.py:" in red.stdout


def test_the_demo_commits_nothing_to_a_repository_of_the_user(project, ollama, demo):
    project.write("my demo/notes.txt", "mine")
    project.git("-C", "my demo", "init")
    assert demo().code == 0
    assert project.git("-C", "my demo", "rev-list", "--all") == ""
