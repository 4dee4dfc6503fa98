"""The manual is checked against the code."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml

from gate.cli import main
from gate.dataset.config import parse_settings
from gate.dataset.file import parse_dataset
from gate.production.scan import case_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_reference_is_current():
    made = subprocess.run(
        [sys.executable, ROOT / "scripts/reference"], capture_output=True, text=True, check=True
    )
    assert made.stdout == (ROOT / "docs/reference.md").read_text(), (
        "Run scripts/reference > docs/reference.md"
    )


def test_every_input_and_output_of_the_action_is_documented():
    action, page = yaml.safe_load((ROOT / "action.yml").read_text()), (ROOT / "docs/action.md").read_text()
    assert [name for name in [*action["inputs"], *action["outputs"]] if f"`{name}`" not in page] == []


def test_the_readme_links_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`(?!\])", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_examples_are_ones_that_the_gate_accepts(monkeypatch):
    # The files that the examples name are the reader's.
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)
    seen = 0
    for page in PAGES:
        for text in blocks(page, "toml"):
            seen += bool(parse_settings(text, page.name, {}))
        for line in (line for text in blocks(page, "json") for line in text.splitlines()):
            if line.startswith('{"scorer"'):
                seen += bool(case_of([json.loads(line)]))
            elif line.startswith('{"id"') and line.endswith("}"):
                seen += bool(parse_dataset(line, page.name))
        for line in (line for text in blocks(page, "sh") for line in text.splitlines()):
            if line.startswith("gate "):
                _, name, *words = shlex.split(re.split(r" [|>] ", line)[0], comments=True)
                seen += bool(main.get_command(click.Context(main), name).make_context(name, words))
    assert seen > 50
