"""`gate promote`: a trace becomes a case, once a person has seen it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import click
from pydantic import ValidationError

from gate.agents.fakes import find_marks
from gate.checks.findings import Score
from gate.checks.kinds.tool_calls import ToolCalls
from gate.console import secrets
from gate.dataset.cases import Case
from gate.dataset.file import append_cases, existing_dataset
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.production import draft
from gate.production.draft import Line
from gate.production.scan import Expectations, ScoredTrace, read_checks, scan, score_traces
from gate.production.scrub import Scrubber
from gate.production.triage import Flagged, Flagger, clustered
from gate.store.parsing import explain, json_document
from gate.text import clip, count, plain
from gate.trace.native import earlier_input
from gate.trace.traces import Trace

_TOOTHLESS = "These checks do not fail on the trace, so they would not catch it again. Give one that does."


@dataclass(frozen=True)
class Promotion:
    sources: Sequence[Path]
    trace: str | None
    cluster: int | None
    # As given to `gate triage`, so that clusters have the same numbers.
    check: Sequence[str]
    max_steps: int
    expect: Sequence[str]
    expect_call: Sequence[str]
    expect_text: Sequence[str]
    id: str | None
    scrub: bool
    redact: Sequence[str]
    keep: Sequence[str]
    yes: bool


def promote(order: Promotion, settings: Settings) -> None:
    seen, problem = _chosen(order, settings)
    trace = secrets().masked(seen.trace)
    if trace.input is None and not trace.turns:
        raise BadInput(
            "This trace does not record its input, so it cannot be replayed. Choose another, or let the "
            "instrumentation capture message content."
        )
    dataset = existing_dataset(settings.dataset)
    if twin := next(
        (c.id for c in dataset.cases().values() if c.origin and c.origin.trace == trace.digest), None
    ):
        click.echo(plain(f"Skipped: this trace is already the case {twin}."))
        return
    line, scrubbed, stand_ins = _drafted(order, settings, seen, trace, problem)
    if (case := _confirmed(line, scrubbed, stand_ins, settings, order.yes)) is None:
        click.echo("Nothing was added.")
    elif added := append_cases(settings.dataset, [case]):
        click.echo(plain(f"Added {added[0].id} to {settings.dataset}. Now: gate run"))
    else:
        click.echo("Skipped: the dataset already has a case with this input and these checks.")


def _chosen(order: Promotion, settings: Settings) -> Flagged:
    if order.trace and order.cluster:
        raise BadInput("Give --trace or --cluster, not both.")
    if order.trace:
        wanted = order.trace
        found = [
            seen
            for seen in scan(order.sources, order.check, settings)
            if wanted in (seen.trace.id, seen.trace.digest)
        ]
        if not found:
            raise BadInput(f"No trace has the id {wanted!r}. `gate triage` shows ids.")
        if len(digests := sorted({seen.trace.digest for seen in found})) > 1:
            raise BadInput(
                f"{len(digests):,} different traces have the id {wanted!r}. "
                f"Give --trace the digest of one: {', '.join(digests[:10])}."
            )
        return Flagged(found[0], Flagger(order.max_steps).problem(found[0]))
    _, clusters = clustered(order.sources, order.check, order.max_steps, settings)
    number = order.cluster or (1 if len(clusters) == 1 else 0)
    if not 1 <= number <= len(clusters):
        raise BadInput(
            f"Triage finds {count(len(clusters), 'cluster')} here. Choose with --cluster N or --trace ID."
        )
    return clusters[number - 1][0]


def _drafted(
    order: Promotion, settings: Settings, seen: ScoredTrace, trace: Trace, problem: Score | None
) -> tuple[Line, Trace, dict[str, str]]:
    """The case, the trace as the case would have it, and what was replaced in both."""
    stated = read_checks(order.expect) + [{"scorer": "contains", "value": text} for text in order.expect_text]
    if order.expect_call:
        stated.insert(0, {"scorer": "tool_calls", "calls": [{"name": name} for name in order.expect_call]})
    failed = [check.model_dump(mode="json", by_alias=True, exclude_unset=True) for check in seen.case.checks]
    candidates = (
        [stated] if stated else [failed] * bool(failed) + draft.proposals(problem, trace, order.max_steps)
    )
    checks = next((checks for checks in candidates if _failure(checks, trace, settings)), None)
    if checks is None:
        raise BadInput(
            _TOOTHLESS
            if stated
            else "Say what should have happened, with --expect-call, --expect-text or --expect."
        )
    histories = (earlier_input(source, trace.id) for source in order.sources if trace.id and source.is_file())
    if history := next(filter(None, histories), None):
        trace = secrets().masked(trace.model_copy(update={"input": history}))
    line = {
        **draft.conversation(trace),
        "fakes": [] if settings.agent_url else draft.fakes(trace),
        "checks": checks,
    }
    origin = {
        "source": ", ".join(source.name for source in order.sources[:3]),
        "cause": problem and secrets().mask(problem.root),
    }
    stand_ins: dict[str, str] = {}
    if order.scrub:
        calls = [[call.args, call.result] for call in trace.tool_calls]
        # The answer is not copied, but the reason for a failure may quote it.
        said = [trace.asked, line.get("input"), line.get("turns"), *calls, trace.answer, origin]
        scrubber = Scrubber([{"user_id": trace.user}, *said], order.redact, order.keep)
        line, trace, origin = scrubber.case(line), scrubber.trace(trace), scrubber.scrub(origin)
        text = json.dumps([line, origin], ensure_ascii=False)
        stand_ins = {old: new for old, new in scrubber.stand_ins.items() if new in text}
    origin |= {"trace": secrets().masked(seen.trace).digest, "date": datetime.now(UTC).date().isoformat()}
    fields = {key: value for key, value in line.items() if value != []}
    return {"id": order.id or draft.name(trace.asked), **fields, "origin": origin}, trace, stand_ins


def _failure(checks: list[Line], trace: Trace, settings: Settings) -> Score | None:
    """How the checks themselves fail on the trace, whatever a label says of it."""
    [seen] = score_traces([trace], settings, Expectations(settings, checks, False), labelled=False)
    return seen.trial.problem if seen.trial.outcome == "fail" else None


def _confirmed(
    line: Line, trace: Trace, stand_ins: dict[str, str], settings: Settings, yes: bool
) -> Case | None:
    text = json.dumps(line, indent=2, ensure_ascii=False)
    # With nobody there to check them, the real values would only end up in a job's log.
    if yes and stand_ins:
        click.echo(f"Replaced {count(len(stand_ins), 'personal or secret value')}.")
    for old, new in () if yes else stand_ins.items():
        click.echo(plain(f"Replaced {clip(old, 4 if new.startswith('secret') else 60)} with {new}"))
    while True:
        click.echo(plain(text))
        try:
            case = _checked(text, trace, settings)
        except BadInput as error:
            if yes:
                raise
            case = None
            click.echo(plain(str(error)))
        keys = "aeq" if case else "eq"
        question = "[a]ppend, " * bool(case) + "[e]dit or [q]uit?"
        key = "a" if yes else click.prompt(question, type=click.Choice(keys, False), show_choices=False)
        if key != "e":
            return case if key == "a" else None
        text = click.edit(text, extension=".json") or text


def _checked(text: str, trace: Trace, settings: Settings) -> Case:
    try:
        case = Case.model_validate(json_document(text, "the draft"))
    except ValidationError as error:
        raise BadInput("\n".join(explain(error))) from None
    checks = [check.model_dump(mode="json", by_alias=True, exclude_unset=True) for check in case.all_checks]
    if (failure := _failure(checks, trace, settings)) is None:
        raise BadInput(_TOOTHLESS)
    click.echo(plain(f"On the trace, it fails: {failure.reason}"))
    faked = {fake.tool for fake in [*case.fakes, *settings.fakes]}
    wanted = {call.name for check in case.checks if isinstance(check, ToolCalls) for call in check.calls}
    if case.fakes and not settings.fakes_file and (missing := sorted(wanted - faked)):
        click.echo(
            plain(f"The trace has no result of {', '.join(missing)}. If your tools are faked, add a fake.")
        )
    if case.fakes and (settings.agent or settings.agent_cmd):
        marks = find_marks(Path.cwd(), settings.agent_cmd or "")
        if not marks.open_ended and (unmarked := sorted({fake.tool for fake in case.fakes} - marks.tools)):
            advice = f"Mark {', '.join(unmarked)} with @fake before you run this case, or take out its fakes."
            click.echo(plain(advice))
    return case
