"""report.html, in Chromium."""

import os
import shlex
import shutil
import tracemalloc

import pytest
from playwright.sync_api import expect, sync_playwright

from gate.checks.findings import Score
from gate.report.html import html
from gate.trace.traces import Exchange, ToolCall, Trace
from gate.verdict.results import Result
from gate.verdict.trials import Trial
from tests.fakes.judge import install, ruling
from tests.fakes.ollama import FakeOllama, Raw, call, order_model, seed_of
from tests.fakes.project import ORDER_CASE, Project
from tests.report.samples import passing, red

PHONE = {"width": 390, "height": 750}
MARKUP = '</script><!--<script><img src=x onerror="document.title=1">"&amp;'


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    page, trouble = browser.new_page(offline=True, permissions=["clipboard-read", "clipboard-write"]), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))

    def visit(path, address=""):
        page.goto(path.as_uri() + address)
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


def model(body):
    """Told to be brief, it does without its tool, and says which seed it had."""
    if "Be brief" in body["messages"][0]["content"] and "order" in body["messages"][1]["content"]:
        return f"No idea ({seed_of(body)})."
    return order_model(body)


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    """A red run. Its model keeps running, for the replay command."""
    with FakeOllama(model) as ollama:
        project = Project(tmp_path_factory.mktemp("red"), ollama.url, searches=True)
        project.dataset(
            {**ORDER_CASE, "id": "the order's status"}, {**ORDER_CASE, "id": "fine", "input": "1043?"}
        )
        project.commit()
        project.edit("agent.py", "a bookstore.", "a bookstore. Be brief.")
        project.edit("tools.py", "def get", "# Looks it up.\ndef get")
        yield project, project.run("--base", "HEAD").out / "report.html"


def opened(page):
    page.locator(".broken h2 a").click()
    expect(page.locator(".parting")).to_be_visible()
    return page


def top(locator):
    return locator.bounding_box()["y"]


def test_the_overview_names_the_cause_and_draws_each_case(broken, visit):
    page = visit(broken[1])
    expect(page.locator("h1")).to_have_text("Failed: 1 of 2 cases regressed")
    expect(page.locator(".cause")).to_contain_text(["agent.py:5"])
    expect(page.locator(".cause .added mark")).to_contain_text(["Be brief"])
    row = page.locator("a.case-row").first
    plot = row.locator(".plot").bounding_box()
    base, head = (row.locator(f".{side} .dot").bounding_box()["x"] - plot["x"] for side in ("base", "head"))
    assert head < 5 and base > plot["width"] - 10
    expect(row.locator(".amounts").first).to_have_text("50 → 25")
    expect(page.locator(".tile")).to_contain_text(["50%", "Tokens per run", "Time per run"])


def test_a_failing_trial_is_in_line_with_a_passing_one_and_marked_where_they_part(broken, visit):
    page = opened(visit(broken[1]))
    expect(page.locator(".score").first).to_contain_text("✗")
    expect(page.locator(".score").last).to_contain_text("✓")
    assert top(page.locator(".scores")) < top(page.locator(".steps"))
    expect(page.locator(".parting .step")).to_contain_text(["get_order_status(order_id=1043)", "No idea"])
    expect(page.locator(".prompt-change .added")).to_have_text(
        "+ You help the customers of a bookstore. Be brief."
    )
    # The base has two steps more, and the answers still stand side by side.
    answers = page.locator(".step.answer")
    assert top(answers.first) == top(answers.last)
    # The second call's prompt is stored without what it shares with the first.
    second = page.locator(".step.model").nth(2)
    second.locator("summary").press("Enter")
    expect(second).to_contain_text("You help the customers of a bookstore.")
    expect(second).to_contain_text("Tool get_order_status")
    for chip in page.locator(".head-trials a").all():
        chip.click()
        expect(page.locator(".headings h3").last).to_contain_text(f"trial {chip.inner_text()[2:]} ✗")
        expect(page.locator(".headings h3").first).to_contain_text("✓ passed")


def test_the_address_holds_the_trial_and_its_copied_command_gives_that_trial(broken, visit):
    project, report = broken
    page = opened(visit(report))
    page.locator(".head-trials a").nth(1).click()
    page.reload()
    expect(page.locator(".headings")).to_contain_text("Head, trial 2")
    answer = page.locator(".step.answer pre").last.inner_text()
    expect(page.locator(".scores")).to_contain_text(answer)
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    program, *arguments = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert program == "gate" and f"answer  {answer}" in project.gate(*arguments, "--no-cache").stdout
    page.go_back()
    expect(page.locator(".headings")).to_contain_text("Head, trial 1")
    page.go_back()
    expect(page.locator("#rows")).to_be_visible()


def test_on_a_phone_the_cause_is_on_the_first_screen_and_the_runs_alternate(broken, visit):
    page = visit(broken[1])
    page.set_viewport_size(PHONE)
    expect(page.locator(".cause")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    base, head = opened(page).locator(".parting .step").all()
    expect(page.locator("#case .cause")).to_be_in_viewport(ratio=1)
    assert 0 < top(head) - top(base) < 200
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_green_run_shows_a_judges_advice_as_advice(project, ollama, visit):
    # It passes the probe that it has to fail, and so is not trusted.
    install(ollama, lambda body: ruling(0.2 if "TRK" in body["messages"][-1]["content"] else 0.9))
    judged = {"scorer": "judge", "rubric": "tone"}
    project.dataset({**ORDER_CASE, "checks": [*ORDER_CASE["checks"], judged]})
    ran = project.run("--judge-model", "judge")
    page = visit(ran.out / "report.html", "#case=order-status")
    expect(page.locator("h1")).to_have_text("Passed: 1 of 1 case passing")
    expect(page.locator(".is-advice")).to_contain_text("20% likely to pass")
    expect(page.locator(".score").first).to_contain_text("does not count")
    expect(page.locator("#case .fail, .is-fail")).to_have_count(0)


def test_an_undecided_run_says_what_was_not_scored(project, ollama, visit):
    ollama.script = lambda _: Raw(401, '{"error": "no entry"}')
    page = visit(project.run("--runs", "1").out / "report.html")
    expect(page.locator("h1")).to_contain_text("Undecided")
    page.locator("a.case-row").click()
    expect(page.locator(".is-unscored")).to_contain_text("HTTP 401")


def test_five_huge_results_make_a_small_page(project, ollama, visit):
    ollama.script = lambda body: (
        "TRK-88213" if len(body["messages"]) > 11 else [call("get_order_status", order_id=1)]
    )
    project.edit("tools.py", 'f"order {order_id} shipped', 'os.urandom(2_500_000).hex() + " shipped')
    project.edit("tools.py", "TOOLS = ", "import os\nTOOLS = ")
    project.dataset({**ORDER_CASE, "checks": ORDER_CASE["checks"][:1]})
    report = project.run("--runs", "1", "--no-cache").out / "report.html"
    assert report.stat().st_size < 1_000_000
    page = visit(report, "#case=order-status")
    expect(page.locator(".step.tool")).to_contain_text(["characters are only in trials.jsonl"] * 5)
    page.locator(".step.model summary").last.click()
    expect(page.locator(".step.model").last.get_by_text("shipped as TRK-88213")).to_have_count(5)


def test_1000_cases_are_searched_and_opened_by_keyboard(tmp_path, visit):
    cases = [*(passing(f"parcel-{n}") for n in range(998, -1, -1)), red("parcel-32x")]
    lines = [line(case.id, n, answer=f"{case.id} says {n}" + "\n." * 99) for n in (1, 2) for case in cases]
    page = visit(written(tmp_path, Result(verdict="regression", cases=cases), lines))
    page.keyboard.type("/parcel-3")
    expect(page.get_by_role("status")).to_have_text("112 of 1,000 cases")
    page.keyboard.press("Enter")
    expect(page.locator(".steps")).to_contain_text("parcel-3 says 1")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".steps")).to_contain_text("parcel-3 says 2")
    page.evaluate("scrollTo(0, 999)")
    assert page.evaluate("scrollY") > 0
    page.keyboard.press("j")
    expect(page.locator(".steps")).to_contain_text("parcel-32x says 1")
    assert page.evaluate("scrollY") == 0
    page.keyboard.press("Escape")
    page.reload()
    expect(page.locator("#search")).to_have_value("parcel-3")
    page.fill("#search", "nothing")
    expect(page.locator("#rows")).to_have_text("No case matches.")
    expect(page.locator("#case")).to_be_hidden()
    page.fill("#search", "")
    page.click("#more")
    expect(page.locator("a.case-row")).to_have_count(1000)
    page.select_option("#status", "regressed")
    expect(page.locator("a.case-row")).to_have_count(1)


def test_two_timelines_have_one_scale(tmp_path, visit):
    short, long = (line("a", steps=[ToolCall(name="t", start=0, seconds=seconds)]) for seconds in (1, 4))
    result = Result(verdict="pass", cases=[passing("a")])
    page = visit(written(tmp_path, result, [short.replace(b'"head"', b'"base"'), long]), "#case=a")
    expect(page.locator(".lane i")).to_have_count(2)
    base, head = (bar.bounding_box()["width"] for bar in page.locator(".lane i").all())
    assert head / base == pytest.approx(4, 0.01)


def test_text_stays_text_and_every_part_of_a_trial_is_shown(tmp_path, visit):
    turns = [Exchange(input="first", answer=MARKUP), Exchange(input="second", answer="done", first_step=1)]
    steps = [ToolCall(name="one", args={"id": 2**63 + 1}, result=MARKUP), ToolCall(name="two")]
    scores = [Score(scorer="judge", outcome="pass", reasoning="it is polite")]
    trial = line(MARKUP, scores=scores, steps=steps, turns=turns)
    result = Result(verdict="regression", cases=[red(MARKUP)], notes=[MARKUP], run_url="javascript:1")
    page = visit(written(tmp_path, result, [trial]))
    expect(page.locator("#summary li")).to_have_text(MARKUP)
    page.locator("a.case-row").click()
    order = ["first", str(2**63 + 1), MARKUP, "second", "two(…)", "done"]
    expect(page.locator(".step")).to_contain_text(order)
    expect(page.locator("img, a:not([href^='#'])")).to_have_count(0)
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


def test_a_comparison_plots_each_model_and_sets_their_runs_side_by_side(project, ollama, visit):
    ollama.models["small:latest"] = "b" * 64
    ollama.script = lambda body: "No idea." if body["model"] == "small" else order_model(body)
    page = visit(project.gate("compare", "fake", "small").out / "compare/report.html")
    expect(page.locator("h1")).to_have_text("fake passes more often")
    good, bad = page.locator(".point .dot").all()
    assert top(bad) - top(good) > 200
    page.locator("a.case-row").click()
    expect(page.locator(".headings h3")).to_have_text(["fake, trial 1 ✓ passed", "small, trial 1 ✗ failed"])


def test_a_case_has_its_trend_beside_it(project, visit):
    project.run()
    project.edit("tools.py", "TRK-88213", "nothing")
    page = visit(project.run().out / "report.html")
    expect(page.locator(".case-row .trend i")).to_have_class(["pass", "fail"])
