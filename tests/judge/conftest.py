import pytest

from tests.fakes.judge import install


@pytest.fixture
def project(project, ollama):
    """One case, whose only check is a judge's."""
    install(ollama)
    project.write("gate.toml", 'agent = "agent:run"\njudge_model = "judge"\n')
    check = {"scorer": "judge", "name": "tracking", "rubric": "Gives the tracking number."}
    project.dataset({"id": "order", "input": "Where is my order 1043?", "checks": [check]})
    return project
