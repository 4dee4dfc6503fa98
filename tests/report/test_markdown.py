from typing import get_args

import cmarkgfm
import html5lib
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given, settings

from gate.report.gfm import block, code, row
from gate.report.markdown import MAX_BYTES, markdown
from gate.report.terminal import terminal
from gate.text import plain
from gate.verdict.results import Change, Model, Result, Status, Weakening
from tests.report.samples import TAINT, passing, red, results, texts

OUR_TAGS = {"h3", "h4", "p", "strong", "ul", "li", "pre", "code", "details", "summary", "sub", "br"}
OUR_TAGS |= {"table", "thead", "tbody", "tr", "th", "td", "DOCUMENT_FRAGMENT"}


def rendered(text):
    html = cmarkgfm.github_flavored_markdown_to_html(text, Options.CMARK_OPT_UNSAFE)
    return html5lib.HTMLParser(strict=True, namespaceHTMLElements=False).parseFragment(html)


def text_of(node, without=None):
    inner = (("" if child.tag == without else text_of(child, without)) + (child.tail or "") for child in node)
    return (node.text or "") + "".join(inner)


def assert_inert(page):
    assert {node.tag for node in page.iter()} <= OUR_TAGS
    prose = text_of(page, without="code")
    assert not [mark for mark in (TAINT, "@", "#", "`", "|", "$", "*", "://") if mark in prose]


@settings(max_examples=60)
@given(results())
def test_no_text_of_a_result_leaves_its_code_span(result):
    page = rendered(markdown(result))
    assert_inert(page)
    assert page[0].tag == "h3"


@pytest.mark.parametrize("status", get_args(Status))
def test_markup_in_every_field_stays_text(status):
    text = f"{TAINT} `` @team\n\n</details> | ![a](https://example.com) \\| ```\n# {TAINT}"
    changes = [Change(what=text, diff=[text])]
    case = red(text, status, category=text, path=[text], changes=changes).model_copy(update={"why": text})
    fields = dict.fromkeys(("error", "name", "dataset", "commit", "run_url", "base", "ollama"), text)
    result = Result(
        verdict="regression",
        cases=[case, case],
        notes=[text],
        drift=[text],
        weakenings=[Weakening(text=text)],
        models=[Model(name=text, digest=text)],
        **fields,
    )
    assert_inert(rendered(markdown(result)))


@settings(max_examples=300)
@given(texts)
def test_each_piece_holds_any_text(text):
    table = "\n".join([row("ab"), row("--"), row([code(text), "end"])])
    page = rendered("\n\n".join([code(text), f"- {code(text)}", block([text, text]), table]))
    assert_inert(page)
    assert [node.tag for node in page] == ["p", "ul", "pre", "table"]
    assert page.findall(".//td")[1].text == "end"


def test_a_change_is_shown_once_and_passing_cases_fold_away():
    cases = [passing("fine"), red("odd", "flaky"), red("other", changes=None), red("a"), red("b")]
    result = Result(verdict="regression", cases=cases, notes=["A note."], commit="abcdef123456")
    page = rendered(markdown(result, "https://github.example/run/1"))
    whole, at_once = text_of(page), text_of(page, without="details")
    assert page[0].text == "❌ Failed: 3 of 5 cases regressed, 1 flaky"
    assert whole.count("+ Be brief.") == 1
    order = ["a regressed: passed 0/3, base 3/3", "a went wrong", "Passing run: look_up(id=1)"]
    order += ["gate run --case a", "other regressed", "A note.", "odd went wrong", "3 failed", "abcdef1"]
    assert sorted(order, key=at_once.index) == order
    assert "gate run --case b" in whole
    assert "fine" in whole and "fine" not in at_once
    assert [link.get("href") for link in page.iter("a")] == ["https://github.example/run/1"]


@pytest.mark.parametrize("letter", ["x", "語", "😀", "\x1b", "|", "`" * 16 + " "])
@pytest.mark.parametrize("causes", [1, 5000])
def test_5000_huge_cases_fit_and_keep_the_verdict(letter, causes):
    huge = TAINT + letter * 700
    statuses = ["regressed", "regressed", "undecided", "flaky", "passing"]
    cases = [
        red(
            huge,
            statuses[n % 5],
            changes=[Change(what=f"{n % causes}{huge}", diff=[huge] * 20)] * 3,
            path=[huge],
        )
        for n in range(5000)
    ]
    many = [huge] * 50
    result = Result(
        verdict="regression",
        cases=cases,
        notes=many,
        drift=many,
        error="\n".join(many),
        name=huge,
        base=huge,
        ollama=huge,
        models=[Model(name=huge)] * 9,
        weakenings=[Weakening(text=huge, breaks=n % 2) for n in range(50)],
    )
    text = markdown(result)
    assert len(text.encode()) < MAX_BYTES
    page = rendered(text)
    assert_inert(page)
    assert "Failed" in page[0].text and "2,000 of 5,000 cases regressed" in page[0].text
    assert "The model saw a change" in text
    assert page[-1][0].tag == "sub"


def test_a_command_is_whole_or_left_out():
    assert "gate run" not in markdown(Result(verdict="regression", cases=[red("x" * 700)]))


def test_an_outage_is_in_the_first_line_even_if_every_case_passed():
    result = Result(verdict="undecided", cases=[passing("a")], error="Ollama went away.")
    assert markdown(result).startswith("### ⚠️ Undecided: the run did not finish; 1 of 1 case passing\n")


def test_the_terminal_report_of_1000_cases_is_short():
    cases = [*(passing(f"p{n}") for n in range(900)), *(red(f"r{n}") for n in range(100))]
    text = terminal(Result(verdict="regression", cases=cases))
    assert len(text.splitlines()) < 60
    assert text.count("+ Be brief.") == 1
    assert "70 regressed, 900 passing" in text


@pytest.mark.parametrize("middle", ["word " * 100, "word " * 10_000, "line\n" * 100])
def test_a_long_error_keeps_its_cause_and_its_advice(middle):
    text = markdown(Result(verdict="undecided", error=f"The pull failed: {middle}Retry."))
    assert "The pull failed" in text and "Retry." in text
    assert len(text.splitlines()) < 25 and max(map(len, text.splitlines())) <= 100


def test_a_log_of_blank_lines_is_made_plain_in_one_pass():
    assert plain("\n" * 2_000_000 + "x\n \t::error::y").endswith("x\n \t: :error::y")


@pytest.mark.parametrize(
    ("statuses", "more", "first_line"),
    [
        (["flaky"], {}, "✅ Passed: no regression in 1 case, 1 flaky"),
        (["passing", "known"], {}, "✅ Passed: no regression in 2 cases, 1 failing on the base too"),
        ([], {"verdict": "undecided", "error": "No.", "refused": True}, "⚠️ Not run: there is a mistake"),
    ],
)
def test_the_first_line_reads_plainly(statuses, more, first_line):
    result = Result(**{"verdict": "pass", "cases": [red("a", status) for status in statuses], **more})
    assert markdown(result).startswith(f"### {first_line}")
