import pytest
from hypothesis import settings

from tests.fakes.ollama import FakeOllama
from tests.fakes.project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def ollama():
    with FakeOllama() as server:
        yield server


@pytest.fixture
def project(tmp_path, ollama, request):
    return Project(tmp_path, ollama.url, bool(request.node.get_closest_marker("searches")))
