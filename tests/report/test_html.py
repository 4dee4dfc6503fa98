"""report.html, in Chromium."""

import os
import shutil
import tracemalloc

import pytest
from playwright.sync_api import expect, sync_playwright

from gate.checks.findings import Score
from gate.report.html import html
from gate.trace.traces import Exchange, ToolCall, Trace
from gate.verdict.results import Result
from gate.verdict.trials import Trial
from tests.report.samples import passing, red

MARKUP = '</script><!--<script><img src=x onerror="document.title=1">"&amp;'


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    page, trouble = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))

    def visit(path):
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert trouble == []


def line(case, number=1, scores=(), **trace):
    trial = Trial(case=case, trial=number, outcome="pass", scores=list(scores), trace=Trace(**trace))
    return trial.model_dump_json(exclude_none=True).encode() + b"\n"


def written(folder, result, lines):
    (folder / "report.html").write_text("".join(html(result, lines)), encoding="utf-8")
    return folder / "report.html"


def test_a_red_run_shows_base_beside_head(project, visit):
    project.commit()
    project.edit("tools.py", "TRK-88213", "nothing")
    ran = project.run("--base", "HEAD")
    page = visit(ran.out / "report.html")
    expect(page.locator("h1")).to_have_text("Failed: 1 of 1 case regressed")
    base, head = (page.locator(".sides > section").nth(at) for at in (0, 1))
    expect(base.locator(".tool")).to_contain_text("shipped as TRK-88213")
    expect(head.locator(".tool")).to_contain_text("shipped as nothing")
    expect(head.locator(".score").first).to_contain_text("✗ contains")
    assert base.bounding_box()["y"] == head.bounding_box()["y"]
    # The second call's prompt is stored without what it shares with the first.
    second = head.locator(".model").nth(1)
    second.locator("summary").press("Enter")
    expect(second).to_contain_text("You help the customers of a bookstore.")
    expect(second).to_contain_text("Tool get_order_status")


def test_1000_cases_are_filtered_and_opened_by_keyboard(tmp_path, visit):
    cases = [*(passing(f"case-{n}") for n in range(999)), red("broken")]
    lines = [line(case.id, n, answer=f"{case.id} says {n}", log="x" * 500) for n in (1, 2) for case in cases]
    page = visit(written(tmp_path, Result(verdict="regression", cases=cases), lines))
    expect(page.locator("h2")).to_have_text("broken regressed")
    page.keyboard.type("/case-99")
    expect(page.get_by_role("status")).to_have_text("10 of 1,000 cases")
    for key in ("Tab", "Tab", "End"):
        page.keyboard.press(key)
    expect(page.locator(".sides")).to_contain_text("case-998 says 1")
    for key in ("Tab", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator(".sides")).to_contain_text("case-998 says 2")
    page.fill("#search", "")
    page.click("#more")
    expect(page.locator("#cases button")).to_have_count(1000)
    page.select_option("#status", "regressed")
    expect(page.locator("#cases button")).to_have_count(1)


def test_text_stays_text_and_every_part_of_a_trial_is_shown(tmp_path, visit):
    turns = [Exchange(input="first", answer=MARKUP), Exchange(input="second", answer="done", first_step=1)]
    steps = [ToolCall(name="one", args={"id": 2**63 + 1}, result=MARKUP), ToolCall(name="two")]
    trial = line(MARKUP, scores=[Score(scorer="judge", outcome="pass")], steps=steps, turns=turns)
    trial = trial.replace(b'"scorer"', b'"reasoning":"it is polite","scorer"')
    result = Result(verdict="regression", cases=[red(MARKUP)], notes=[MARKUP], run_url="javascript:1")
    page = visit(written(tmp_path, result, [trial]))
    order = ["first", str(2**63 + 1), MARKUP, "second", "two(…)", "done"]
    expect(page.locator(".step")).to_contain_text(order)
    expect(page.locator("#summary li")).to_have_text(MARKUP)
    expect(page.locator("img, a")).to_have_count(0)
    page.get_by_text("reasoning").click()
    expect(page.locator(".score")).to_contain_text("it is polite")


def test_a_run_that_could_not_start_says_why(tmp_path, visit):
    page = visit(written(tmp_path, Result(verdict="undecided", error="Ollama is down."), []))
    expect(page.locator("#summary")).to_have_text("Ollama is down.")


def test_trials_are_streamed():
    trial, result = line("a", answer="x" * 3000), Result(verdict="pass", cases=[passing("a")])
    tracemalloc.start()
    chunks = sum("data-cases=" in piece for piece in html(result, (trial for _ in range(10_000))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert chunks > 100 and peak < 3 << 20
