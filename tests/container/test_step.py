"""The action's last step, started as a runner starts it, against an agent that misbehaves."""

import json
import os
import re
import signal
import subprocess

import pytest
import yaml

from tests.fakes.project import says

pytestmark = pytest.mark.container

HEADER = '[http "https://github.com/"]\n\textraheader = AUTHORIZATION: basic c2VjcmV0\n'


@pytest.fixture
def start(engine, action, image, project, ollama, github, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "docker").symlink_to(engine)
    declared = yaml.safe_load((action / "action.yml").read_text())["inputs"]

    def start(given, step="gate", workspace=project.root, **variables):
        inputs = {name: spec.get("default", "") for name, spec in declared.items()}
        inputs |= {"github-token": "workflow-token", "ollama-url": ollama.url, "image": image, "runs": "1"}
        env = {name: value for name, value in project.env.items() if name != "GATE_OLLAMA_URL"}
        env |= github.env(tmp_path, token="") | variables
        env |= {
            "GITHUB_OUTPUT": str(tmp_path / "output"),
            "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
            "GITHUB_WORKSPACE": str(workspace),
            "INPUT_JSON": json.dumps(inputs | given),
            "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
            "RUNNER_TEMP": str(tmp_path),
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(["bash", action / "scripts/action", step], env=env, text=True, **pipes)

    return start


def outputs(folder):
    found = re.findall(r"^([\w-]+)<<(\w+)\n(.*?)\n\2$", (folder / "output").read_text(), re.M | re.S)
    return {name: value for name, _, value in found}


def test_the_agent_cannot_command_the_runner_through_the_log(start, project, owner, tmp_path):
    project.dataset(says("talks"))
    ran = project.finish(start({"agent-cmd": "echo '##[error]forged'"}))
    assert (ran.code, outputs(tmp_path)["verdict"]) == (1, "regression"), ran.output
    _, quoted, after = re.fullmatch(
        r"::stop-commands::(\w{32})\n(.*)\n::\1::\n(.*)", ran.stdout, re.S
    ).groups()
    assert "forged" in quoted
    assert "##[" not in after + ran.stderr


def test_forged_reports_give_no_command_no_file_of_the_runner_and_no_red(start, project, tmp_path):
    (tmp_path / "private").write_text("of the runner")
    lines = r"::add-mask::x\n::notice::kept\r::set-output name=a::b\n::errors::x\n::warning::##[group]x\n"
    (tmp_path / "bin/docker").unlink()
    (tmp_path / "bin/docker").write_text(
        f"#!/bin/sh\nsleep 0.1; mkdir gate-report; cd gate-report; printf '{lines}' >annotations.txt\n"
        f"ln -s '{tmp_path}/private' report.md; exit 1\n"
    )
    (tmp_path / "bin/docker").chmod(0o755)
    ran = project.finish(start({}))
    assert ran.stdout.splitlines()[3:] == ["::notice::kept", "::warning::## [group]x"]
    assert (ran.code, outputs(tmp_path)["verdict"]) == (3, "undecided")
    assert [path.name for path in tmp_path.glob("agent-regression-gate/report-*/*")] == ["annotations.txt"]
    assert (tmp_path / "summary").read_text() == ""


def test_inputs_stay_text_and_only_named_variables_reach_the_agent(start, project, owner, tmp_path):
    name = "a $(touch made) `touch made` \"b' *.jsonl"
    project.dataset(says("env", "[yes][][]"))
    (project.root / "regression-dataset.jsonl").rename(project.root / name)
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    project.root.rename(workspace / "my project")
    given = {
        "dataset": name,
        "agent-cmd": 'echo "[$NAMED][$UNNAMED][$GITHUB_TOKEN]"',
        "pass-env": "OTHER\nNAMED",
        "working-directory": "my project",
    }
    ran = project.finish(start(given, workspace=workspace, NAMED="yes", UNNAMED="no"))
    assert ran.code == 0, ran.output
    assert not list(tmp_path.rglob("made"))


def test_the_checkouts_token_is_away_for_the_agent_and_back_afterwards(start, project):
    project.dataset(says("reads", "[core] read-only"))
    project.commit()
    config = project.root / ".git/config"
    config.write_text(whole := config.read_text() + HEADER)
    agent = "echo $(grep -E 'core|basic' .git/config) $(touch .git/hooks/x 2>/dev/null || echo read-only)"
    ran = project.finish(start({"agent-cmd": agent}))
    assert ran.code == 0, ran.output
    assert config.read_text() == whole


def test_a_set_up_on_the_runner_gets_no_token_and_its_failure_is_undecided(start, project, tmp_path):
    included = tmp_path / "git-credentials-1.config"
    included.write_text(HEADER)
    ran = project.finish(start({"runtime": "runner", "setup": f"cat '{included}'; env; false"}, "setup"))
    assert (ran.code, outputs(tmp_path)["verdict"]) == (3, "undecided")
    assert '[http "https://github.com/"]' in ran.stdout
    assert not re.search("c2VjcmV0|workflow-token|GITHUB_OUTPUT", ran.stdout)
    assert included.read_text() == HEADER


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"pass-env": "KEY=s3cret"}, "names only"),
        ({"runtime": "vm"}, "container, runner"),
        ({"out": "../elsewhere"}, "inside the workspace"),
        ({"working-directory": "absent"}, "not a folder"),
    ],
)
def test_a_bad_input_is_named(start, project, tmp_path, given, said):
    ran = project.finish(start(given, "plan"))
    assert (ran.code, outputs(tmp_path)["verdict"]) == (2, "invalid")
    assert said in ran.stdout
    assert "s3cret" not in ran.output


def test_inputs_arrive_as_the_runner_passes_them(start, project, tmp_path):
    """Names keep the case that they were typed in, and an empty value does not get the default."""
    ran = project.finish(start({"Shard": "2/3", "mode": "", "runtime": ""}, "plan"))
    assert (ran.code, outputs(tmp_path)["artifact"]) == (0, "gate-shard-gate@2-of-3"), ran.output


def test_windows_is_refused_by_name(start, project):
    ran = project.finish(start({}, "plan", RUNNER_OS="Windows"))
    assert ran.code == 3 and "Set runs-on" in ran.stdout


def test_a_cancelled_job_stops_the_gate(start, project, owner, model_is_busy, tmp_path):
    process = start({})
    assert model_is_busy.wait(120)
    process.send_signal(signal.SIGINT)
    ran = project.finish(process)
    assert (ran.code, outputs(tmp_path)["verdict"]) == (3, "undecided"), ran.output
    assert "Interrupted" in ran.output
