"""`gate promote`: a trace becomes a case, once a person has seen it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import click

from gate.agents.fakes import find_marks
from gate.checks.findings import Score
from gate.checks.kinds.tool_calls import ToolCalls
from gate.console import secrets
from gate.dataset.cases import Case
from gate.dataset.file import append_cases, existing_dataset
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.production import draft
from gate.production.agreement import shared_checks
from gate.production.confirm import checks_of, confirmed, failure, verify_good
from gate.production.draft import Line
from gate.production.scan import ScoredTrace, read_checks, scan
from gate.production.scrub import Scrubbing
from gate.production.triage import Flagged, Flagger, clustered
from gate.text import count, plain
from gate.trace.native import earlier_input
from gate.trace.traces import Trace

_TOOTHLESS = (
    "These checks do not fail on the trace, so they would not catch it again. "
    "Give one that does or, if the trace is a good one, add --good."
)
_UNEXPLAINED = "Say what should have happened, with --expect-call, --expect-text or --expect."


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
    good: bool
    scrubbing: Scrubbing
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
    checks, is_good = _checks(order, settings, seen, trace, problem)
    line, scrubbed, stand_ins = _drafted(order, settings, seen, trace, None if is_good else problem, checks)
    verify = partial(_verify, trace=scrubbed, is_good=is_good, settings=settings)
    if (case := confirmed(line, stand_ins, verify, order.yes)) is None:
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


def _checks(
    order: Promotion, settings: Settings, seen: ScoredTrace, trace: Trace, problem: Score | None
) -> tuple[list[Line], bool]:
    """The case's checks, and whether they keep what the trace did."""
    stated = read_checks(order.expect) + [{"scorer": "contains", "value": text} for text in order.expect_text]
    if order.expect_call:
        stated.insert(0, {"scorer": "tool_calls", "calls": [{"name": name} for name in order.expect_call]})
    liked = trace.feedback is not None and trace.feedback.good is True
    if not (order.good or (liked and not stated)):
        failed = checks_of(seen.case)
        guesses = [failed] * bool(failed) + draft.proposals(problem, trace, order.max_steps)
        candidates = [stated] if stated else guesses if problem else []
        if checks := next((checks for checks in candidates if failure(checks, trace, settings)), None):
            return checks, False
        if stated or problem:
            raise BadInput(_TOOTHLESS if stated else _UNEXPLAINED)
        click.echo("Nothing flags this trace, so the case keeps what it did.")
    if not (checks := [*stated, *shared_checks([trace])]):
        raise BadInput(_UNEXPLAINED)
    return checks, True


def _drafted(
    order: Promotion,
    settings: Settings,
    seen: ScoredTrace,
    trace: Trace,
    problem: Score | None,
    checks: list[Line],
) -> tuple[Line, Trace, dict[str, str]]:
    """The case, the trace as the case would have it, and what was replaced in both."""
    histories = (earlier_input(source, trace.id) for source in order.sources if trace.id and source.is_file())
    if history := next(filter(None, histories), None):
        trace = secrets().masked(trace.model_copy(update={"input": history}))
    line = {
        **draft.conversation(trace),
        "fakes": [] if settings.agent_url else draft.fakes([draft.recorded(trace)]),
        "checks": checks,
    }
    origin = {
        "source": ", ".join(source.name for source in order.sources[:3]),
        "cause": problem and secrets().mask(problem.root),
    }
    calls = [[call.args, call.result] for call in trace.tool_calls]
    # The answer is not copied, but a check or the reason for a failure may quote it.
    said = [trace.asked, line.get("input"), line.get("turns"), *calls, trace.answer, origin]
    scrubber = order.scrubbing.of([{"user_id": trace.user}, *said])
    line, trace, origin = scrubber.case(line), scrubber.trace(trace), scrubber.scrub(origin)
    stand_ins = scrubber.used_in(json.dumps([line, origin], ensure_ascii=False))
    origin |= {"trace": secrets().masked(seen.trace).digest, "date": datetime.now(UTC).date().isoformat()}
    fields = {key: value for key, value in line.items() if value != []}
    return {"id": order.id or draft.name(trace.asked), **fields, "origin": origin}, trace, stand_ins


def _verify(case: Case, trace: Trace, is_good: bool, settings: Settings) -> None:
    if is_good:
        verify_good(case, [trace], settings)
    elif failed := failure(checks_of(case), trace, settings):
        click.echo(plain(f"On the trace, it fails: {failed.reason}"))
    else:
        raise BadInput(_TOOTHLESS)
    faked = {fake.tool for fake in [*case.fakes, *settings.fakes]}
    wanted = {call.name for check in case.checks if isinstance(check, ToolCalls) for call in check.calls}
    if case.fakes and not settings.fakes_file and (missing := sorted(wanted - faked)):
        click.echo(
            plain(f"The trace has no result of {', '.join(missing)}. If your tools are faked, add a fake.")
        )
    if case.fakes and (settings.agent or settings.agent_cmd):
        marks = find_marks(Path.cwd(), settings.agent_cmd or "")
        known = marks.tools | marks.of_frameworks | {each.tool for each in settings.named_functions}
        if not marks.open_ended and (unmarked := sorted({fake.tool for fake in case.fakes} - known)):
            advice = (
                "with @fake or name it in tool_functions before you run this case, or take out its fakes."
            )
            click.echo(plain(f"Mark {', '.join(unmarked)} {advice}"))
