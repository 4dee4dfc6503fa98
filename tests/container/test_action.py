"""The action's step, run the way a runner would: action.yml's own command, with its own variables."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.fakes.project import says

pytestmark = pytest.mark.container

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


@pytest.fixture
def start(engine, image, project, owner, ollama, github, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "docker").symlink_to(engine)
    [step] = ACTION["runs"]["steps"]

    def start(given, workspace=project.root, **variables):
        inputs = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()}
        inputs |= {"github-token": "workflow-token", "ollama-url": ollama.url, "image": image} | given
        env = {name: value for name, value in project.env.items() if name != "GATE_OLLAMA_URL"}
        env |= github.env(tmp_path) | variables
        env |= {
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_OUTPUT": str(tmp_path / "output"),
            "GITHUB_WORKSPACE": str(workspace),
            "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
            "RUNNER_TEMP": str(tmp_path),
        }
        for name, expression in step["env"].items():
            env[name] = inputs[re.fullmatch(r"\$\{\{ inputs\.([\w-]+) \}\}", expression)[1]]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(["bash", "-ec", step["run"]], env=env, cwd=workspace, text=True, **pipes)

    return start


def test_it_builds_the_image_gates_and_comments(start, project, github, tmp_path):
    ran = project.finish(start({"image": "", "agent": "agent:run", "runs": "2", "model": "fake\n"}))
    assert ran.code == 0, ran.output
    assert (tmp_path / "output").read_text() == "verdict=pass\n"
    assert ran.cases["order-status"]["trials"] == 2
    assert len(github.comments) == 1


def test_a_red_gate_fails_the_step_and_the_agent_cannot_command_the_runner(start, project, tmp_path):
    project.dataset(says("talks"))
    ran = project.finish(start({"agent-cmd": "echo '##[error]forged'"}))
    assert ran.code == 1, ran.output
    assert (tmp_path / "output").read_text() == "verdict=regression\n"
    assert re.fullmatch(r"::stop-commands::(\w{32})\n.*forged.*\n::\1::\n", ran.stdout, re.S)
    assert "forged" not in ran.stderr


def test_inputs_stay_text_and_only_named_variables_reach_the_agent(start, project, tmp_path):
    name = "a $(touch made) `touch made` \"b' *.jsonl"
    project.dataset(says("env", "[yes][][]"))
    (project.root / "regression-dataset.jsonl").rename(project.root / name)
    given = {
        "dataset": name,
        "agent-cmd": 'echo "[$NAMED][$UNNAMED][$GITHUB_TOKEN]"',
        "pass-env": "OTHER\nNAMED",
        "working-directory": project.root.name,
    }
    tmp_path.chmod(0o755)
    ran = project.finish(start(given, workspace=tmp_path, NAMED="yes", UNNAMED="no"))
    assert ran.code == 0, ran.output
    assert not list(tmp_path.rglob("made"))


def test_a_value_in_pass_env_is_refused_and_not_shown(start, project):
    ran = project.finish(start({"pass-env": "KEY=s3cret"}))
    assert ran.code == 2
    assert "names only" in ran.output
    assert "s3cret" not in ran.output


def test_a_cancelled_job_stops_the_gate(start, project, model_is_busy, tmp_path):
    process = start({})
    assert model_is_busy.wait(120)
    process.send_signal(signal.SIGINT)
    ran = project.finish(process)
    assert ran.code == 3, ran.output
    assert "Interrupted" in ran.output
    assert (tmp_path / "output").read_text() == "verdict=undecided\n"
