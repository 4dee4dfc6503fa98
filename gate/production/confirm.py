"""Shows a drafted case to a person, who takes it, edits it or drops it."""

import json
from collections.abc import Callable, Sequence

import click
from pydantic import ValidationError

from gate.checks.findings import Score
from gate.dataset.cases import Case
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.production.agreement import damaged
from gate.production.draft import Line
from gate.production.scan import Expectations, score_traces
from gate.store.parsing import explain, json_document
from gate.text import clip, count, plain
from gate.trace.traces import Trace


def confirmed(
    line: Line, stand_ins: dict[str, str], verify: Callable[[Case], None], yes: bool
) -> Case | None:
    """`verify` raises BadInput for a case that will not do."""
    # With nobody there to check them, the real values would only end up in a job's log.
    if yes and stand_ins:
        click.echo(f"Replaced {count(len(stand_ins), 'personal or secret value')}.")
    for old, new in () if yes else stand_ins.items():
        click.echo(plain(f"Replaced {clip(old, 4 if new.startswith('secret') else 60)} with {new}"))
    text = _laid_out(line)
    while True:
        click.echo(plain(text))
        try:
            verify(case := _read(text))
        except BadInput as error:
            if yes:
                raise
            click.echo(plain(str(error)))
            if _choice("[e]dit or [d]rop?", "edq") != "e":
                return None
        else:
            numbers = [str(at + 1) for at in range(len(case.checks))] if len(case.checks) > 1 else []
            question = "[a]ccept, [e]dit or [d]rop" + ", or a check's number to drop that" * bool(numbers)
            if (key := "a" if yes else _choice(f"{question}?", [*"aedq", *numbers])) in "adq":
                return case if key == "a" else None
            if key in numbers:
                fields = case.model_dump(mode="json", by_alias=True, exclude_unset=True)
                del fields["checks"][int(key) - 1]
                text = _laid_out(fields)
                continue
        text = click.edit(text, extension=".json") or text


def failure(checks: Sequence[Line], trace: Trace, settings: Settings) -> Score | None:
    """How the checks themselves fail on the trace, whatever a label says of it."""
    [seen] = score_traces([trace], settings, Expectations(settings, checks, False), labelled=False)
    return seen.trial.problem if seen.trial.outcome == "fail" else None


def checks_of(case: Case) -> list[Line]:
    return [check.model_dump(mode="json", by_alias=True, exclude_unset=True) for check in case.all_checks]


def verify_good(case: Case, runs: Sequence[Trace], settings: Settings) -> None:
    checks = checks_of(case)
    if failed := next(filter(None, (failure(checks, run, settings) for run in runs)), None):
        raise BadInput(f"These checks fail on a run that they are to keep: {failed.reason}")
    if not (
        caught := next(filter(None, (failure(checks, each, settings) for each in damaged(runs[0]))), None)
    ):
        raise BadInput(
            "These checks would also pass an agent that gives up. Add one on its calls or its answer."
        )
    click.echo(plain(f"It passes {count(len(runs), 'run')}, and fails a damaged one: {caught.reason}"))


def _choice(question: str, keys: Sequence[str]) -> str:
    return str(click.prompt(question, type=click.Choice(list(keys), False), show_choices=False))


def _laid_out(line: Line) -> str:
    """As JSON with one line for each check or fake."""

    def shown(value: object) -> str:
        if isinstance(value, list) and value:
            return (
                "[\n    " + ",\n    ".join(json.dumps(each, ensure_ascii=False) for each in value) + "\n  ]"
            )
        return json.dumps(value, ensure_ascii=False)

    return "{\n" + ",\n".join(f"  {shown(key)}: {shown(value)}" for key, value in line.items()) + "\n}"


def _read(text: str) -> Case:
    try:
        return Case.model_validate(json_document(text, "the draft"))
    except ValidationError as error:
        raise BadInput("\n".join(explain(error))) from None
