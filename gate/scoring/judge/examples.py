"""Worked examples for the judge's prompt, and the plainly bad answers that test a judge."""

import tomllib
from functools import cache
from pathlib import Path

from gate.checks.kinds.judge import RUBRICS
from gate.dataset.labels import Exhibit
from gate.store.records import Record


class Example(Record):
    rubric: str
    exhibit: Exhibit
    meets: bool = False
    reason: str = ""


@cache
def examples(group: str) -> list[Example]:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())[group]
    return [Example(**each | {"rubric": RUBRICS.get(each["rubric"], each["rubric"])}) for each in listed]


def probes(rubric: str) -> list[tuple[str, Exhibit]]:
    """Nothing is plainly bad under every rubric, so a user's own is stood in for by one of ours."""
    bad = [(each.rubric, each.exhibit) for each in examples("probes")]
    built_in = RUBRICS.values()
    return [each for each in bad if (each[0] == rubric if rubric in built_in else each[0] not in built_in)]
