import socket

import pytest


@pytest.fixture
def port():
    """A loopback port that is bound, so nobody else takes it, and on which nothing listens yet."""
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def project(project):
    project.env |= {"GATE_RUNS": "1", "GATE_MIN_PASS_RATE": "1"}
    return project
