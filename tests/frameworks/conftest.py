import os
import socket

import pytest


@pytest.fixture
def own_ollama():
    """An environment in which the gate starts its own server, and keeps models in the usual cache."""
    env = {
        k: v
        for k, v in os.environ.items()
        if k == "GATE_HOME" or not k.startswith(("GITHUB_", "GATE_", "OLLAMA_"))
    }
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield env | {"OLLAMA_HOST": f"127.0.0.1:{closed.getsockname()[1]}"}
