"""junit.xml, annotations.txt and the job summary."""

import re
from xml.etree import ElementTree

from hypothesis import given, settings

from gate.report.annotations import annotations
from gate.report.junit import junit
from gate.verdict.results import Result, Weakening
from tests.fakes.github import FakeGitHub
from tests.fakes.project import ORDER_CASE, says
from tests.report.samples import passing, red, results, texts


@settings(max_examples=40)
@given(results(), texts)
def test_any_text_gives_valid_xml_and_one_command_a_line(result, path):
    assert len(ElementTree.fromstring(junit(result).encode()).findall(".//testcase")) >= len(result.cases)
    for line in re.split("[\r\n]", annotations(result, path))[:-1]:
        assert re.fullmatch(
            r"::(error|warning) (file=[^:,]+,)?(line=\d+,)?(endLine=\d+,)?title=[^:,]+::.*", line
        )


def test_junit_is_red_for_everything_that_stops_the_gate():
    cases = [passing("a"), red("b"), red("c", "undecided"), red("d", "waived"), red("e", "flaky")]
    weakenings = [Weakening(text="a was deleted", breaks=True)]
    result = Result(verdict="regression", cases=cases, weakenings=weakenings, drift=["x"], error="down")
    suite = ElementTree.fromstring(junit(result))[0]
    tags = [[child.tag for child in test] for test in suite]
    assert tags == [
        [],
        ["failure"],
        ["error"],
        ["skipped"],
        ["system-out"],
        ["failure"],
        ["failure"],
        ["error"],
    ]
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["8", "3", "2", "1"]
    assert "the dataset" not in junit(result.model_copy(update={"weakening_allowed": True}))


def test_annotations_stay_within_githubs_caps():
    cases = [red(f"c{n}", line=n + 1, reason="100% " + "x" * 9000) for n in range(30)]
    weakenings = [Weakening(text="retired", line=40)] * 30
    lines = annotations(
        Result(verdict="regression", cases=cases, weakenings=weakenings), "a,b.jsonl"
    ).splitlines()
    assert [line.split()[0] for line in lines] == ["::warning"] * 10 + ["::error"] * 10
    assert lines[10].startswith("::error file=a%2Cb.jsonl,line=1,title=Regressed%3A c0::")
    assert "100%25 x" in lines[10] and len(lines[10]) < 4096


def test_a_bare_job_gets_the_summary_the_annotations_and_the_comment(project, tmp_path):
    project.dataset(ORDER_CASE, says("broken", "never said"))
    # The project is a folder of a larger repository.
    (tmp_path / ".git").mkdir()
    summary = tmp_path / "summary.md"
    summary.write_text("earlier")
    with FakeGitHub() as github:
        ran = project.run(env=github.env(tmp_path) | {"GITHUB_STEP_SUMMARY": str(summary)})
    assert ran.code == 1, ran.output
    commands = (ran.out / "annotations.txt").read_text()
    assert commands.startswith("::error file=my project/regression-dataset.jsonl,line=2,")
    assert f"\n{commands}" in ran.stdout
    assert summary.read_text() == f"earlier\n{ran.report}"
    assert github.comments[0]["body"].startswith(ran.report.rstrip())

    project.write("regression-dataset.jsonl", "\n{oops\n")
    ran = project.run()
    assert ran.code == 2 and "::error" not in ran.output
    assert ",line=2,title=The dataset did not load::" in (ran.out / "annotations.txt").read_text()
    assert ElementTree.parse(ran.out / "junit.xml").getroot().get("errors") == "1"


def test_a_refused_comment_or_summary_leaves_the_verdict(project, tmp_path):
    with FakeGitHub() as github:
        env = github.env(tmp_path, token="read-only-token") | {"GITHUB_STEP_SUMMARY": str(tmp_path)}
        ran = project.run(env=env)
    assert ran.code == 0
    assert "No comment was posted" in ran.stderr and "No job summary" in ran.stderr
