"""The pull request comment."""

import re

from gate.records.results import RED, CaseResult, Example, Result
from gate.records.text import clip
from gate.report import words

# GitHub takes 65,536 characters.
MAX_BYTES = 60_000


def code(text: str, limit: int = 300) -> str:
    """A code span, in which mentions, links and HTML are inert."""
    line = clip(text, limit) or " "
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def block(lines: list[str], language: str = "text") -> str:
    text = "\n".join(lines)
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def markdown(result: Result) -> str:
    mark = {"pass": "✅", "regression": "❌", "undecided": "⚠️"}[result.verdict]
    top = [f"### {mark} {words.headline(result)}"]
    for heading, group in words.weakening_groups(result.weakenings, result.weakening_allowed):
        top += [f"**{heading}**", "\n".join(f"- {code(weakening.text)}" for weakening in group[:20])]
    if result.drift:
        top += [f"**{words.DRIFT}**", "\n".join(f"- {code(line, 400)}" for line in result.drift[:20])]
    top += [code(note, 1000) for note in filter(None, [result.error, *result.notes])]
    cases = words.worst_first(result)
    top += [_explained(case, case.example) for case in cases[:5] if case.example and case.status in RED]
    end = " ".join([*words.figures(result), words.cost(result)])
    rows = (
        ["| Case | Status | Passed (95% interval) | Base | Failed on |", "|---|---|---|---|---|"]
        if cases
        else []
    )
    room = MAX_BYTES - 500 - len("\n\n".join([*top, end]).encode())
    for shown, case in enumerate(cases):
        room -= len(_row(case).encode()) + 1
        if room < 0:
            rows += ["", f"{len(cases) - shown:,} more cases are in result.json."]
            break
        rows.append(_row(case))
    return "\n\n".join([*top, "\n".join(rows), end]) + "\n"


def _explained(case: CaseResult, example: Example) -> str:
    parts = [f"#### {code(case.id)} is {case.status}", code(example.reason)]
    if example.passing_path is not None and example.passing_path != example.path:
        parts.append(
            block([f"failing: {words.path(example.path)}", f"passing: {words.path(example.passing_path)}"])
        )
    for change in (example.changes or [])[:2]:
        parts += [f"The model saw a change in {code(change.what)}:", block(change.diff, "diff")]
    return "\n\n".join([*parts, block([example.replay or ""], "sh")])


def _row(case: CaseResult) -> str:
    head = words.rate(case.passed, case.trials, case.interval)
    cells = (
        code(case.id),
        case.status,
        head,
        words.rate(case.base_passed, case.base_trials, case.base_interval),
        words.failures(case),
    )
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
