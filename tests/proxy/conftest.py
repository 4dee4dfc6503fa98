import pytest

from tests.fakes.ollama import FakeOllama

CLIENT = """
import json, os, urllib.error, urllib.request

def send(path, body=None, method=None, headers={}):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(os.environ["OLLAMA_HOST"] + path, data, headers, method=method)
    try:
        with urllib.request.urlopen(request) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        return error.code

def chat(text, path="/api/chat", headers={}, **more):
    body = {"model": "fake", "messages": [{"role": "user", "content": text}], **more}
    return send(path, body, headers=headers)
"""


@pytest.fixture
def agent(project):
    """Makes an agent that returns an expression. Its one case wants `expected` in the answer."""

    def write(expression, expected="200"):
        imports = "import datetime, os, random, time, uuid\nfrom client import chat, send\n"
        project.write("client.py", CLIENT)
        project.write("agent.py", f"{imports}def run(text):\n    return str({expression})\n")
        project.write("gate.toml", 'agent = "agent:run"\nruns = 1\nmin_pass_rate = 1\n')
        project.dataset({"id": "one", "input": "hi", "checks": [{"scorer": "contains", "value": expected}]})

    return write


@pytest.fixture
def host():
    with FakeOllama(lambda body: "from the host") as server:
        yield server
