import os
import subprocess

import pytest

from tests.fakes.project import says

pytestmark = pytest.mark.container


@pytest.fixture
def start(engine, image, project, tmp_path):
    """`docker run`, as the manual has it."""
    (tmp_path / "cache").mkdir()
    mounts = ["-v", f"{project.root}:/work", "-v", f"{tmp_path / 'cache'}:/cache"]

    def start(*arguments, options=("--network=host",)):
        command = [engine, "run", "--rm", *mounts, *options, image, *arguments]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return start


def test_the_image_is_at_most_400_mb(engine, image):
    assert int(subprocess.check_output([engine, "image", "inspect", "-f", "{{.Size}}", image])) <= 400e6


def test_green_then_red_with_one_comment_and_the_users_files(start, project, owner, ollama, github, tmp_path):
    env = github.env(tmp_path)
    options = ["--network=host", "-v", f"{env['GITHUB_EVENT_PATH']}:{env['GITHUB_EVENT_PATH']}:ro"]
    options += [f"--env={name}={value}" for name, value in env.items()]
    flags = ["--agent", "agent:run", "--ollama-url", ollama.url]

    green = project.finish(start(*flags, options=options))
    assert (green.code, green.result["verdict"]) == (0, "pass"), green.output
    [comment] = github.comments
    green_report = green.report.rstrip()
    assert comment["body"].startswith(green_report)

    project.edit("tools.py", "Find where an order is.", "Deprecated.")
    red = project.finish(start("run", *flags, options=options))
    assert (red.code, red.result["verdict"]) == (1, "regression"), red.output
    [updated] = github.comments
    assert updated["id"] == comment["id"]
    assert updated["body"].startswith(red.report.rstrip())
    assert not updated["body"].startswith(green_report)

    assert {path.stat().st_uid for path in [*red.out.iterdir(), *(tmp_path / "cache").rglob("*")]} == {owner}


def test_the_image_can_speak_mcp(start, project):
    ran = project.finish(start("-c", "import mcp", options=["--network=none", "--entrypoint=python"]))
    assert ran.code == 0, ran.output


def test_the_cache_volume_keeps_replies_and_dependencies(start, project, needs_a_package, owner, ollama):
    options = ["--network=host", f"--env=GATE_SETUP={needs_a_package}"]
    first = project.finish(start("--ollama-url", ollama.url, options=options))
    assert (first.code, "Successfully installed shelf" in first.stderr) == (0, True), first.output
    asked = len(ollama.requests)
    second = project.finish(start("--ollama-url", ollama.url, options=options))
    assert (second.code, "already satisfied: shelf" in second.stderr) == (0, True), second.output
    assert len(ollama.requests) == asked > 0


def test_the_bundled_ollama_starts_with_no_network(start, project, owner):
    project.write(
        "agent.py",
        """
        import os, urllib.request

        def run(text):
            return urllib.request.urlopen(os.environ["OLLAMA_HOST"] + "/api/tags").read().decode()
        """,
    )
    project.dataset(says("lists-models", "models"))
    ran = project.finish(start("--runs=1", options=["--network=none"]))
    assert ran.code == 0, ran.output
    assert "Started Ollama" in ran.output


def test_git_trusts_a_repository_that_another_user_owns(start, project):
    head = project.commit()
    project.root.chmod(0o755)
    options = ["--network=none", "--user=4321", "--env=HOME=/tmp", "--entrypoint=git"]
    ran = project.finish(start("log", "--format=%H", options=options))
    assert ran.stdout.strip() == head, ran.output


@pytest.mark.skipif(os.getuid() != 0, reason="Only root can hand the project to another user.")
def test_it_runs_unprivileged_on_a_read_only_system(start, project, owner, ollama, tmp_path):
    os.chown(tmp_path / "cache", owner, owner)
    options = ["--network=host", f"--user={owner}", "--read-only", "--tmpfs=/tmp", "--cap-drop=all"]
    ran = project.finish(start("--ollama-url", ollama.url, options=options))
    assert ran.code == 0, ran.output


def test_a_signal_stops_the_gate_as_undecided(start, project, owner, ollama, model_is_busy):
    process = start("--ollama-url", ollama.url)
    assert model_is_busy.wait(120)
    process.terminate()
    ran = project.finish(process)
    assert ran.code == 3, ran.output
    assert "Interrupted" in ran.output


def test_a_failed_set_up_is_undecided(start, project):
    ran = project.finish(start(options=["--network=none", "--env=GATE_SETUP=false"]))
    assert (ran.code, "The set-up ended" in ran.stderr) == (3, True), ran.output


@pytest.mark.parametrize("user", ["0", "1234"])
def test_no_process_in_the_container_shows_the_token(start, project, ollama, github, tmp_path, user):
    """The other variable proves that the search reaches what it may read."""
    search = "cat /proc/[0-9]*/environ 2>/dev/null | grep -aoE 'workflow-[t]oken|plain-[v]alue' | sort -u"
    project.write("search.sh", f'[ "$({search})" = plain-value ] && echo ok')
    project.dataset(says("searches"))
    env = github.env(tmp_path) | {"PLAIN": "plain-value"}
    options = ["--network=host", f"--user={user}", "--env=GATE_HOME=/tmp/home"]
    options += ["-v", f"{env['GITHUB_EVENT_PATH']}:{env['GITHUB_EVENT_PATH']}:ro"]
    options += [f"--env={name}={value}" for name, value in env.items()]
    flags = ["--agent-cmd=sh search.sh", "--runs=1", "--ollama-url", ollama.url, "--out=/tmp/out"]
    ran = project.finish(start(*flags, options=options))
    assert (ran.code, len(github.comments)) == (0, 1), ran.output
