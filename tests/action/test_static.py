"""The action's files against their linters, and the GitHub stand-in against GitHub's own description."""

import json
import os
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest
import requests
import yaml

from tests.container.tools import missing, tool
from tests.fakes.github import PULL_REQUEST, REPOSITORY, FakeGitHub

ROOT = Path(__file__).parents[2]
WORKFLOWS = sorted(map(str, ROOT.glob(".github/workflows/*.yml")))
THREAD, COMMENT = "issues/{issue_number}/comments", "issues/comments/{comment_id}"


@pytest.mark.parametrize(
    "command",
    [
        ["actionlint", *WORKFLOWS],
        ["zizmor", "--offline", "action.yml", *WORKFLOWS],
        ["hadolint", "Dockerfile"],
        ["check-jsonschema", "--builtin-schema=vendor.github-actions", "action.yml"],
    ],
    ids=lambda command: command[0],
)
def test_the_linter_is_content(command):
    done = subprocess.run([tool(command[0]), *command[1:]], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_pin_is_the_release_that_its_comment_names():
    text = "".join(Path(path).read_text() for path in (ROOT / "action.yml", *WORKFLOWS))
    assert set(re.findall(r"uses: actions/([\w-]+)\S*@(.*)", text)) == {
        ("cache", "27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5"),
        ("checkout", "3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1"),
        ("download-artifact", "3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1"),
        ("upload-artifact", "043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1"),
    }, "Compare the new release with its stand-in in tests/container/standins, then list it here."


def test_only_inputs_that_exist_are_passed():
    """The runner only warns of an unknown one. The stand-ins declare none that the real actions lack."""
    for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]:
        if "uses" in step:
            name = step["uses"].removeprefix("actions/").partition("@")[0]
            stand_in = yaml.safe_load((ROOT / "tests/container/standins" / name / "action.yml").read_text())
            assert step["with"].keys() <= stand_in["inputs"].keys()


def test_the_workflow_that_init_writes_is_valid(project):
    assert project.gate("init", "--action", "o/r@v1").code == 0
    subprocess.run([tool("actionlint"), project.root / ".github/workflows/gate.yml"], check=True)


def as_json_schema(value, whole):
    """OpenAPI 3.0 has its own word for null. Unless `whole`, fields may be left out but not made up."""
    if isinstance(value, list):
        return [as_json_schema(item, whole) for item in value]
    if not isinstance(value, dict):
        return value
    schema = {key: as_json_schema(item, whole) for key, item in value.items()}
    if not whole and "properties" in schema:
        schema = {key: item for key, item in schema.items() if key != "required"}
        schema["additionalProperties"] = False
    return {"anyOf": [schema, {"type": "null"}]} if value.get("nullable") is True else schema


def test_the_stand_in_answers_as_github_describes():
    path = os.environ.get("OPENAPI_DESCRIPTION") or missing("GitHub's API description")
    described = json.loads(Path(path).read_text())
    components = {
        whole: {"schemas": as_json_schema(described["components"]["schemas"], whole)}
        for whole in (True, False)
    }
    exchanges = [
        ("post", THREAD, "first", "workflow-token", 201),
        ("post", THREAD, "x" * 70_000, "workflow-token", 422),
        ("post", THREAD, "refused", "read-only-token", 403),
        ("get", THREAD, None, "workflow-token", 200),
        ("patch", COMMENT, "second", "workflow-token", 200),
        ("delete", COMMENT, None, "workflow-token", 204),
        ("get", "pulls", None, "workflow-token", 200),
        ("get", "pulls/{pull_number}", None, "workflow-token", 200),
    ]
    with FakeGitHub() as github:
        for method, route, text, token, status in exchanges:
            target = route.format(issue_number=PULL_REQUEST, pull_number=PULL_REQUEST, comment_id=1)
            url, headers = f"{github.url}/repos/{REPOSITORY}/{target}", {"Authorization": f"Bearer {token}"}
            reply = requests.request(method, url, json=text and {"body": text}, headers=headers)
            assert reply.status_code == status
            answer = described["paths"]["/repos/{owner}/{repo}/" + route][method]["responses"][str(status)]
            if "$ref" in answer:
                answer = described["components"]["responses"][answer["$ref"].rpartition("/")[2]]
            assert bool(reply.content) == ("content" in answer)
            if reply.content:
                schema = answer["content"]["application/json"]["schema"]
                schema = schema | {"components": components[route.startswith("issues")]}
                jsonschema.Draft4Validator(schema).validate(reply.json())
