"""report.html: one file that needs no network, and that the browser fills from the data inside it."""

import json
import re
import shlex
import zlib
from base64 import b64encode
from collections.abc import Iterable, Iterator
from hashlib import sha256
from html import escape
from importlib.resources import files

from gate.report import causes, comparison, words
from gate.report.abridged import abridged
from gate.verdict.comparison import Comparison
from gate.verdict.results import RED, CaseResult, Result

# Opening a case unpacks only the chunks that hold its trials.
_CHUNK_BYTES = 256 << 10
_MOST_LISTED = 50
_SCRIPTS = ("dom", "trials", "diff", "steps", "plots", "case", "overview", "comparison", "address")
# A trial's own "case" comes before anything that the agent wrote.
_CASE = re.compile(rb'"case": ?("(?:[^"\\]|\\.)*")')


def html(result: Result, trial_lines: Iterable[bytes]) -> Iterator[str]:
    data = result.model_dump_json(exclude_none=True)
    return _page(words.headline(result), result.verdict, data, _sentences(result), trial_lines)


def comparison_html(found: Comparison, trial_lines: Iterable[bytes]) -> Iterator[str]:
    data = found.model_dump(exclude_none=True)
    for case in data["cases"]:
        case["status"] = "differs" if case["separates"] else "alike"
    sentences: dict[str, object] = {
        "order": ("differs", "alike"),
        "warnings": [("Notes", found.notes)] * bool(found.notes),
        "figures": [comparison.spent(found)],
        "models": [comparison.figures(model) for model in found.models],
        "differences": [comparison.difference(each) for each in found.differences],
        "cases": [(case.id, {}) for case in found.cases],
    }
    return _page(comparison.headline(found), "comparison", json.dumps(data), sentences, trial_lines)


def _page(title: str, tone: str, data: str, sentences: object, trial_lines: Iterable[bytes]) -> Iterator[str]:
    """In pieces. Ordinary lines of trials.jsonl are packed as they are: parsing them would cost far more."""
    style, body = _asset("page.css"), _asset("page.html")
    script = "".join(_asset(f"{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    headline = escape(title)
    yield (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{headline}</title>\n<style>{style}</style></head>\n"
        f'<body class="{tone}"><header><h1><a href="#">{headline}</a></h1></header>\n{body}'
    )
    yield _data("result", data)
    yield _data("words", json.dumps(sentences))
    yield from _chunks(trial_lines)
    yield f"<script>{script}</script></body></html>\n"


def _sentences(result: Result) -> dict[str, object]:
    groups = words.weakening_groups(result.weakenings, result.approved)
    lists = [(heading, [weakening.text for weakening in group]) for heading, group in groups]
    lists += [(words.DRIFT, result.drift), ("Notes", result.notes)]
    news = ((words.DOUBTFUL, words.doubtful(result.cases)), (words.MOVED, words.moved(result.cases)))
    red = [case for case in words.worst_first(result) if case.status in RED]
    return {
        "order": words.ORDER,
        "warnings": [(heading, items) for heading, items in lists if items],
        "news": [(heading, len(items), items[:_MOST_LISTED]) for heading, items in news if items],
        "figures": [*words.figures(result), words.cost(result)] if result.cases else [],
        "groups": [[case.id for case in group] for group in causes.grouped(red)],
        "cases": [(case.id, _about(case, result.replay or "gate run")) for case in result.cases],
    }


def _about(case: CaseResult, replay: str) -> dict[str, object]:
    search = case.search
    about: dict[str, object] = {
        "replay": f"{replay} --case {shlex.quote(case.id)} --trial",
        "doubt": case.doubt and words.doubt(case.doubt),
        "causes": search
        and [(causes.place(each), causes.evidence(each), each.diff) for each in search.causes],
        "together": search and search.together and causes.TOGETHER,
        "progress": search and not search.causes and causes.progress(search),
        "no_change": words.no_change(case),
    }
    return {key: value for key, value in about.items() if value}


def _chunks(lines: Iterable[bytes]) -> Iterator[str]:
    held, cases = bytearray(), set[bytes]()
    for line in lines:
        if found := _CASE.search(line):
            held += abridged(line)
            cases.add(found[1])
        if len(held) >= _CHUNK_BYTES:
            yield _chunk(held, cases)
            held, cases = bytearray(), set()
    if held:
        yield _chunk(held, cases)


def _chunk(lines: bytearray, cases: set[bytes]) -> str:
    ids = escape(b",".join(sorted(cases)).decode(errors="replace"))
    packed = b64encode(zlib.compress(lines, 3)).decode()
    return f'<script type="text/plain" data-cases="[{ids}]">{packed}</script>\n'


def _data(name: str, text: str) -> str:
    inert = text.replace("<", "\\u003c")
    return f'<script type="application/json" id="{name}">{inert}</script>\n'


def _asset(name: str) -> str:
    return (files("gate.report") / "page" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
