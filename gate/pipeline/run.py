"""`gate run`: from the dataset to a published verdict."""

import asyncio
import os
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack, ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gate.errors import GateError, Outage
from gate.github.event import read_context
from gate.pipeline.catalog import Catalog
from gate.pipeline.console import Progress, say
from gate.pipeline.lanes import Job, Lanes
from gate.pipeline.publish import publish
from gate.records.cases import Case
from gate.records.results import RED, CaseResult, Cost, Example, Result
from gate.records.settings import Settings
from gate.records.text import call_text, count
from gate.records.trials import Trial
from gate.replay.agents import launch_for
from gate.serving.backend import Backend
from gate.serving.cache import ReplyCache
from gate.store import runs
from gate.store.config import home, load_settings
from gate.store.dataset import load_dataset, select
from gate.verdict.schedule import Request, Rule, Schedule


def run(given: Mapping[str, Any]) -> Result:
    started = time.monotonic()
    settings = load_settings(given)
    context = read_context(os.environ)
    runs.clear(settings.out)
    try:
        result = _gate(settings, started)
    except GateError as error:
        publish(Result(verdict="undecided", error=str(error), name=settings.name), settings.out, context)
        raise
    publish(result, settings.out, context)
    return result


def _gate(settings: Settings, started: float) -> Result:
    dataset = load_dataset(settings.dataset)
    cases = select(dataset.cases(), settings.case, settings.tag)
    launch_for(settings, Path.cwd())
    rules = {id: Rule(case.min_pass_rate or settings.min_pass_rate or 0.9) for id, case in cases.items()}
    schedule = Schedule(rules, settings.runs, settings.error_budget)
    examples: dict[str, Example] = {}
    cost = Cost().model_dump()
    error = None
    with ExitStack() as stack:
        catalog = Catalog(settings, stack)
        if settings.ollama_url:
            catalog.server()
        models = [catalog.ready(spec, Path.cwd()) for spec in settings.model]
        log = stack.enter_context(runs.TrialLog(settings.out))
        say(f"Replaying {count(len(cases), 'case')}, at least {count(settings.runs, 'time')} each.")
        progress = Progress()
        stack.callback(progress.close)

        def done(job: Job, trial: Trial | None) -> None:
            assert trial
            log.append(trial)
            schedule.record(Request(trial.case, trial.side, trial.trial), trial.outcome, trial.critical)
            progress.advance(trial.outcome == "fail")
            cost["trials"] += 1
            for call in trial.trace.model_calls:
                cost["cached_calls" if call.cached else "model_calls"] += 1
                cost["saved_seconds"] += call.seconds if call.cached else 0
            if (problem := trial.problem) and trial.case not in examples:
                path = [call_text(call.name, call.args) for call in trial.trace.tool_calls]
                examples[trial.case] = Example(
                    trial=trial.trial, category=problem.category or "", reason=problem.reason or "", path=path
                )

        try:
            asyncio.run(
                _replay(
                    settings, cases, schedule, catalog, models[0].name if models else None, progress, done
                )
            )
        except Outage as outage:
            error = str(outage)
    waivers = dataset.waivers(datetime.now(UTC).date())
    lines = dataset.lines()
    results = []
    for id in cases:
        passed, failed = schedule.counts(id)
        status = schedule.status(id)
        status = "waived" if id in waivers and status in RED else status
        results.append(
            CaseResult(
                id=id,
                status=status,
                passed=passed,
                trials=passed + failed,
                line=lines[id],
                example=examples.get(id),
            )
        )
    statuses = {case.status for case in results}
    return Result(
        verdict="regression" if statuses & set(RED) else "undecided" if "undecided" in statuses else "pass",
        cases=results,
        error=error,
        name=settings.name,
        models=catalog.used(),
        cost=Cost(**{**cost, "seconds": time.monotonic() - started}),
    )


async def _replay(
    settings: Settings,
    cases: dict[str, Case],
    schedule: Schedule,
    catalog: Catalog,
    model: str | None,
    progress: Progress,
    done: Any,
) -> None:
    cache = None if settings.no_cache else ReplyCache(settings.cache_dir or home() / "replies")
    async with AsyncExitStack() as stack:
        backend = Backend(catalog, cache, settings.jobs, settings.timeout)
        stack.push_async_callback(backend.close)
        lanes = Lanes("head", settings, Path.cwd(), backend, model)
        stack.push_async_callback(lanes.close)
        while requests := schedule.next():
            progress.expect(len(requests))
            await lanes.run([Job(cases[request.case], request.trial) for request in requests], done)
