"""The pull request comment."""

import re

from gate.records.results import CaseResult, Result
from gate.records.text import clip
from gate.report import words

# GitHub takes 65,536 characters.
MAX_BYTES = 60_000


def code(text: str, limit: int = 300) -> str:
    """A code span, in which mentions, links and HTML are inert."""
    line = clip(text, limit) or " "
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def markdown(result: Result) -> str:
    mark = {"pass": "✅", "regression": "❌", "undecided": "⚠️"}[result.verdict]
    lines = [f"### {mark} {words.headline(result)}", ""]
    for note in filter(None, [result.error, *result.notes]):
        lines += [code(note, 1000), ""]
    if result.cases:
        lines += ["| Case | Status | Passed | A failure |", "|---|---|---|---|"]
    room = MAX_BYTES - 500 - len("\n".join(lines).encode())
    for shown, case in enumerate(words.worst_first(result)):
        row = _row(case)
        room -= len(row.encode()) + 1
        if room < 0:
            lines += ["", f"{len(result.cases) - shown:,} more cases are in result.json."]
            break
        lines.append(row)
    return "\n".join([*lines, "", words.cost(result), ""])


def _row(case: CaseResult) -> str:
    reason = code(case.example.reason) if case.example else ""
    cells = (code(case.id), case.status, words.rate(case.passed, case.trials), reason)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
