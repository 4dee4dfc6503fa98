"""Whole workflows under act, with stand-ins for GitHub's API, cache and artifacts."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from gate.store.files import home
from tests.container.tools import tool
from tests.fakes.github import HEAD, PULL_REQUEST, REPOSITORY
from tests.fakes.packages import wheel
from tests.fakes.project import ORDER_CASE, says

pytestmark = pytest.mark.container

STANDINS = Path(__file__).with_name("standins")
ROOT = Path(__file__).parents[2]
USES = "acme/agent-regression-gate@v1"
OFFLINE = (
    *("--platform=ubuntu-latest=-self-hosted", "--container-daemon-socket=-", "--action-offline-mode"),
    *(
        "--no-cache-server",
        "--cache-server-addr=127.0.0.1",
        "--artifact-server-addr=127.0.0.1",
        "--pull=false",
    ),
)


class Workflows:
    """Each job starts with an empty RUNNER_TEMP, as on a new machine. The stores last."""

    def __init__(self, folder, project, github, action, engine):
        self.folder, self.project, self.github, self.action = folder, project, github, action
        self.caches, self.artifacts = folder / "caches", folder / "artifacts"
        for path in (self.caches, self.artifacts, folder / "bin"):
            path.mkdir()
        (folder / "bin/docker").symlink_to(engine)
        self.base = None

    def kept(self, kind):
        return sorted(
            path.name
            for path in self.caches.glob(f"gate-{kind}-*")
            if kind == "history" or "history" not in path.name
        )

    def result(self, artifact="gate-report-gate"):
        return json.loads((self.artifacts / artifact / "result.json").read_text())

    def run(self, inputs, token="workflow-token", event=None, trigger=None, **env):
        temp = self.folder / "temp"
        shutil.rmtree(temp, ignore_errors=True)
        temp.mkdir()
        step = {"id": "gate", "uses": USES, "with": inputs, "env": {"RUNNER_TEMP": str(temp), **env}}
        show = {"if": "always()", "run": 'echo "$ALL" >"$STORE/outputs.json"'}
        show["env"] = {"ALL": "${{ toJSON(steps.gate.outputs) }}"}
        steps = [step, show] if event and not trigger else [{"uses": "actions/checkout@v7"}, step, show]
        trigger = trigger or ("workflow_run" if event else "pull_request")
        workflow = {"on": trigger, "jobs": {"gate": {"runs-on": "ubuntu-latest", "steps": steps}}}
        (self.folder / "workflow.yml").write_text(yaml.safe_dump(workflow, sort_keys=False))
        self.github.env(self.folder, base=self.base)
        if event:
            (self.folder / "event.json").write_text(json.dumps(event))

        variables = {"GITHUB_API_URL": self.github.url, "GITHUB_SERVER_URL": self.github.url}
        variables |= {"GITHUB_REPOSITORY": REPOSITORY, "STORE": self.folder, "STANDINS": STANDINS}
        pinned = set(re.findall(r"uses: actions/([\w-]+)\S*@(\w+)", (self.action / "action.yml").read_text()))
        command = [tool("act"), trigger, *OFFLINE, f"--secret=GITHUB_TOKEN={token}"]
        command += [f"--workflows={self.folder}/workflow.yml", f"--eventpath={self.folder}/event.json"]
        command += [f"--env={name}={value}" for name, value in variables.items()]
        command += [f"--local-repository=actions/{name}@{sha}={STANDINS / name}" for name, sha in pinned]
        command.append(f"--local-repository={USES}={self.action}")
        own = {name: value for name, value in self.project.env.items() if not name.startswith("GATE_")}
        own |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CACHE_HOME"), str(self.folder / "act"))
        own |= {"ACT_DISABLE_VERSION_CHECK": "1", "PATH": f"{self.folder}/bin:{os.environ['PATH']}"}
        done = subprocess.run(command, cwd=self.project.root, env=own, capture_output=True, text=True)
        self.log = done.stdout + done.stderr
        print(self.log)
        self.outputs = json.loads((self.folder / "outputs.json").read_text())
        return done.returncode, self.outputs["verdict"]


@pytest.fixture
def workflows(tmp_path, project, github, action, engine, image):
    return Workflows(tmp_path, project, github, action, engine)


def forget_built_images(engine):
    listing = [engine, "images", "--format={{.Repository}}:{{.Tag}}", "localhost/agent-regression-gate"]
    for name in subprocess.check_output(listing, text=True).split():
        if ":gate-image-" in name:
            subprocess.run([engine, "rmi", "--no-prune", name], check=True)


@pytest.mark.parametrize("runtime", ["container", "runner"])
def test_green_then_warm_then_red(workflows, project, needs_a_package, ollama, github, engine, runtime):
    inputs = {"runtime": runtime, "ollama-url": ollama.url, "setup": needs_a_package, "model": "fake"}
    workflows.base = project.commit()
    forget_built_images(engine)
    assert workflows.run(inputs) == (0, "pass")
    assert (workflows.outputs["cases"], workflows.outputs["regressed"]) == ("1", "0")
    assert "Summary - " in workflows.log and workflows.log.count("### ✅ Passed") == 1
    [green] = [comment["body"] for comment in github.comments]
    kept, asked = workflows.kept("*"), len(ollama.requests)
    assert [key.split("-")[1] for key in kept if "image" not in key and "venv" not in key] == [
        "replies",
        "setup",
    ]
    assert len(kept) == 3

    forget_built_images(engine)
    assert workflows.run(inputs) == (0, "pass")
    assert "already satisfied: shelf" in workflows.log
    assert ("Loaded image" in workflows.log) == (runtime == "container")
    assert (workflows.kept("*"), len(ollama.requests)) == (kept, asked)

    project.edit("tools.py", "Find where an order is.", "Deprecated.")
    project.commit()
    assert workflows.run(inputs) == (1, "regression")
    assert workflows.outputs["regressed"] == "1"
    assert "::error file=regression-dataset.jsonl,line=1" in workflows.log
    assert "::error file=tools.py,line=4" in workflows.log
    assert workflows.result()["verdict"] == "regression"
    assert len(workflows.kept("replies")) == 2
    [red] = github.comments
    assert red["body"].splitlines()[0] != green.splitlines()[0]


@pytest.mark.parametrize("runtime", ["container", "runner"])
def test_a_bump_meets_the_bases_packages_which_are_kept(workflows, project, image, ollama, runtime):
    project.write("agent.py", "import lib\ndef run(text): return lib.WORD")
    project.dataset(says("a"))
    for version, word in ((1, "ok"), (2, "wrong")):
        workflows.base = project.commit()
        wheel(project.root / "wheels", "lib", version, f"WORD = {word!r}")
        project.write("requirements.txt", f"lib=={version}")
    project.commit()
    inputs = {"runtime": runtime, "ollama-url": ollama.url} | (
        {"image": image} if runtime != "runner" else {}
    )
    inputs["setup"] = "pip install --no-index --find-links wheels -r requirements.txt"
    for installs in (True, False):
        assert workflows.run(inputs) == (1, "regression")
        assert (workflows.outputs["regressed"], len(workflows.kept("base"))) == ("1", 1)
        assert ("Installing the base's" in workflows.log) == installs


def test_history_lasts_between_runs_and_a_pull_request_adds_nothing_to_the_branchs(
    workflows, project, image, ollama
):
    inputs = {"image": image, "ollama-url": ollama.url, "search-time": "0"}

    def push():
        workflows.base = project.commit()
        workflows.run(inputs, trigger="push", event={"ref": "refs/heads/main"})
        return workflows.result()["cases"][0]["trend"]

    assert push() == []
    project.git("checkout", "-b", "change")
    project.edit("tools.py", "TRK-88213", "nothing")
    project.commit()
    assert workflows.run(inputs, CACHE_SCOPE="pull") == (1, "regression")
    assert workflows.result()["cases"][0]["trend"] == [1, 0]
    assert [key.split("-")[3] for key in workflows.kept("history")] == ["branch", "pull"]
    assert push() == [1, 0]


def test_on_the_runner_the_agent_has_the_jobs_python_and_no_token(workflows, project, ollama):
    project.write(
        "agent.py",
        """
        import os, subprocess, sys

        def run(text):
            asked = ["python3", "-c", "import sys; print(sys.base_prefix)"]
            same = subprocess.check_output(asked, text=True).strip() == sys.base_prefix
            return f"{same} {'gate-venv' in sys.prefix} {'workflow-token' in str(os.environ)}"
        """,
    )
    project.dataset(says("looks", "True False False"))
    project.commit()
    assert workflows.run({"runtime": "runner", "ollama-url": ollama.url}) == (0, "pass")


def test_a_fork_is_gated_and_a_later_job_comments(workflows, project, image, ollama, github):
    workflows.base = project.commit()
    assert workflows.run({"image": image, "ollama-url": ollama.url}, "read-only-token") == (0, "pass")
    assert not github.comments

    run = {"id": 1, "event": "pull_request", "head_sha": HEAD, "head_branch": "change", "pull_requests": []}
    run |= {"head_repository": {"full_name": "fork/shop", "owner": {"login": "fork"}}}
    assert workflows.run({"image": image, "mode": "comment"}, event={"workflow_run": run}) == (0, "")
    assert github.requests[-1] == ("POST", f"/repos/{REPOSITORY}/issues/{PULL_REQUEST}/comments")
    assert len(github.comments) == 1


def test_two_shards_give_one_verdict_and_a_missing_one_none(workflows, project, image, ollama, github):
    project.dataset(ORDER_CASE, says("second", "TRK-88213"))
    workflows.base = project.commit()
    inputs = {"image": image, "ollama-url": ollama.url}
    assert workflows.run(inputs | {"shard": "1/2"}) == (0, "pass")
    assert not github.comments
    assert workflows.run({"image": image, "mode": "merge"}) == (1, "undecided")
    assert workflows.run(inputs | {"shard": "2/2"}) == (0, "pass")
    assert workflows.run({"image": image, "mode": "merge"}) == (0, "pass")
    assert [case["id"] for case in workflows.result()["cases"]] == ["order-status", "second"]
    assert (len(github.comments), len(workflows.kept("replies"))) == (1, 2)


def test_a_shard_prefers_its_own_replies_on_main_to_a_neighbours_on_the_pull_request(
    workflows, project, image, ollama
):
    project.dataset(ORDER_CASE, says("second", "TRK-88213"))
    project.commit()
    inputs = {"image": image, "ollama-url": ollama.url, "runs": "1"}
    workflows.run(inputs | {"shard": "2/2"})
    workflows.run(inputs | {"shard": "1/2"}, CACHE_SCOPE="pull")
    assert workflows.run(inputs | {"shard": "2/2"}, CACHE_SCOPE="pull") == (0, "pass")
    assert workflows.result("gate-shard-gate@2-of-2")["cost"]["model_calls"] == 0


@pytest.mark.parametrize(("shard", "code"), [("", 0), ("1/1", 1)])
def test_a_failed_upload_fails_only_a_shard(workflows, project, image, ollama, shard, code):
    project.commit()
    inputs = {"image": image, "ollama-url": ollama.url, "runs": "1", "shard": shard}
    assert workflows.run(inputs, STORE_IS_FULL="1") == (code, "pass")


@pytest.mark.model
def test_the_example_with_its_real_model(workflows, project, image):
    """The models of an earlier run, if there are any, are put where the action's cache would put them."""
    shutil.copytree(ROOT / "examples/routing", project.root / "routing")
    project.commit()
    inputs = {"image": image, "working-directory": "routing", "runs": "1", "pass-env": "OLLAMA_HOST"}
    if not list(home().glob("models/manifests/*/*/smollm2-tools")):
        pytest.fail("The model is not in the gate's cache. Run `scripts/test -m 'model and not container'`.")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        # A closed port, so that a developer's own server is left alone.
        env = {"OLLAMA_HOST": f"127.0.0.1:{closed.getsockname()[1]}", "GATE_CASE": "forgot-password"}
        assert workflows.run(inputs, SEED_MODELS=str(home() / "models"), **env) == (0, "pass")
    assert "Started Ollama" in workflows.log
    assert workflows.result()["cost"]["model_calls"] > 0
    assert not workflows.kept("models"), "Models that did not change were uploaded again."
