"""The report for a terminal or a job log."""

import re

import click
from tabulate import tabulate

from gate.records.results import Result
from gate.report import words

_COLOURS = {
    "regressed": "red",
    "failing": "red",
    "undecided": "yellow",
    "waived": "yellow",
    "flaky": "yellow",
}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """Text that can neither drive a terminal nor issue a command to a CI runner."""
    text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    return re.sub(r"(?m)^(\s*):(?=:)", r"\1: ", re.sub(r"##(?=(vso)?\[)", "## ", text))


def terminal(result: Result) -> str:
    cases = words.worst_first(result)
    rows = [
        (
            plain(case.id),
            click.style(case.status, fg=_COLOURS.get(case.status, "green")),
            words.rate(case.passed, case.trials),
        )
        for case in cases
    ]
    blocks = [tabulate(rows, ("case", "status", "passed"), disable_numparse=True)] if rows else []
    for case in cases:
        if example := case.example:
            lines = [f"{case.id}, trial {example.trial}: {example.category}", example.reason, case.why]
            blocks.append(plain("\n  ".join(filter(None, lines))))
    blocks += [plain(note) for note in result.notes]
    colour = {"pass": "green", "regression": "red", "undecided": "yellow"}[result.verdict]
    blocks.append(f"{click.style(words.headline(result), fg=colour, bold=True)}\n{words.cost(result)}")
    return "\n\n".join(blocks)
