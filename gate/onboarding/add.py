"""`gate add`: runs inputs a few times each, and drafts cases from what the runs share."""

import asyncio
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

import click

from gate.agents.dialogue import RealCall
from gate.console import say, secrets
from gate.dataset.cases import MAX_ITEMS, Case
from gate.dataset.file import append_cases, existing_dataset
from gate.dataset.settings import Settings
from gate.errors import BadInput, Outage
from gate.production import draft
from gate.production.agreement import damaged, passes, shared_checks
from gate.production.confirm import confirmed, verify_good
from gate.production.draft import MOMENT, Line, Recorded
from gate.production.scrub import Scrubbing
from gate.proxy.backend import Backend
from gate.run.fairness import FairTrials
from gate.run.lanes import Lane, Lanes, Replayed, Terms
from gate.run.progress import Progress
from gate.run.sides import set_up_head
from gate.store.decoding import parsed
from gate.text import as_text, call_text, clip, count, plain
from gate.trace.prompts import whole_prompts
from gate.trace.traces import Trace
from gate.verdict.trials import Request

# With fewer, too much that is luck looks shared.
DEFAULT_RUNS = 5


@dataclass
class _Draft:
    id: str
    input: Any
    replays: list[Replayed] = field(default_factory=list)
    line: Line = field(default_factory=dict)
    # The runs as the case would have them, and what was replaced in both.
    runs: list[Trace] = field(default_factory=list)
    stand_ins: dict[str, str] = field(default_factory=dict)
    note: str | None = None

    @cached_property
    def traces(self) -> list[Trace]:
        """Once it has been replayed."""
        return [secrets().masked(replayed.trace) for replayed in self.replays if replayed.trace]


def add(lines: Sequence[str], settings: Settings, scrubbing: Scrubbing, real_tools: bool, yes: bool) -> bool:
    """Whether a case could be drafted for every new input."""
    drafts = _new(lines, settings, scrubbing)
    if drafts:
        asyncio.run(_draft_all(drafts, settings, scrubbing, real_tools))
    added = 0
    for each in drafts:
        click.echo(plain("\n".join(["", *_what_happened(each), *filter(None, [each.note])])))
        verify = partial(verify_good, runs=each.runs, settings=settings)
        if each.line and (case := confirmed(each.line, each.stand_ins, verify, yes)):
            added += len(append_cases(settings.dataset, [case]))
    click.echo(
        plain(f"\nAdded {count(added, 'case')} to {settings.dataset}." + " Now: gate run" * bool(added))
    )
    return all(each.line for each in drafts)


def _new(lines: Sequence[str], settings: Settings, scrubbing: Scrubbing) -> list[_Draft]:
    texts = list(dict.fromkeys(filter(None, map(str.strip, lines))))
    if not 0 < len(texts) <= MAX_ITEMS:
        raise BadInput(f"Give 1 to {MAX_ITEMS:,} inputs, as arguments or one a line in --from FILE.")
    dataset = existing_dataset(settings.dataset)
    ids, known = set(dataset.every_case()), {as_text(case.input): id for id, case in dataset.cases().items()}
    drafts = []
    for text in texts:
        input = parsed(text) if text.startswith(("{", "[")) else text
        public = scrubbing.of([input]).scrub(input)
        if twin := known.get(as_text(input)) or known.get(as_text(public)):
            click.echo(plain(f"Skipped: the case {twin} has this input already."))
            continue
        # Seeds follow from the id, so the case has to keep the one that it is tried under.
        name = draft.name(secrets().mask(as_text(public)))
        ids.add(
            id := next(each for n in range(len(ids) + 1) if (each := name + f"-{n + 1}" * (n > 0)) not in ids)
        )
        drafts.append(_Draft(id, input))
    return drafts


async def _draft_all(
    drafts: list[_Draft], settings: Settings, scrubbing: Scrubbing, real_tools: bool
) -> None:
    runs = settings.runs if "runs" in settings.flags else max(settings.runs, DEFAULT_RUNS)
    async with aclosing(Backend(settings)) as backend:
        head = set_up_head(settings, backend.catalog)
        say(
            f"Running {count(len(drafts), 'input')}, {count(runs, 'time')} each. "
            "Tools with no fake run for real."
        )
        async with aclosing(Lanes(head, backend, settings.jobs)) as lanes:
            cases = [Case.model_construct(id=each.id, input=each.input) for each in drafts]
            for each, replays in zip(drafts, await _replay(lanes, cases, runs, real_tools), strict=True):
                each.replays = replays
                _draft(each, head.settings, scrubbing)
            await _try_out([each for each in drafts if each.line.get("fakes") or each.stand_ins], lanes)


async def _replay(
    lanes: Lanes, cases: list[Case], runs: int, real_tools: bool = False
) -> list[list[Replayed]]:
    done: dict[tuple[str, int], Replayed] = {}
    fair = FairTrials()

    async def run(lane: Lane, job: tuple[Case, int]) -> None:
        case, trial = job
        lane.agent.may_run_marked_tools = real_tools
        done[case.id, trial] = replayed = await fair.replay(
            lane, case, Request(case.id, "head", trial), Terms()
        )
        if replayed.trace and replayed.trace.error and replayed.trace.error.blameless:
            raise Outage(f"Nothing was added, because {replayed.trace.error.message}.")
        progress.advance(False)

    with closing(Progress()) as progress:
        progress.expect(len(cases) * runs)
        await lanes.each([(case, trial + 1) for case in cases for trial in range(runs)], run)
    return [[done[case.id, trial + 1] for trial in range(runs)] for case in cases]


def _draft(each: _Draft, settings: Settings, scrubbing: Scrubbing) -> None:
    runs = each.traces
    if error := next((run.error for run in runs if run.error), None):
        advice = " To let a marked tool run, add --real-tools." * (error.category == "no_fixture")
        each.note = f"No case was drafted, because a run failed.{advice}"
        return
    checks = shared_checks(runs)
    if not checks or all(passes(checks, worse) for worse in damaged(runs[0])):
        each.note = "No case was drafted: these runs share nothing that a check could hold on to."
        return
    frozen = {fake.tool for fake in settings.fakes}
    fakes = draft.fakes(_recorded(each, settings))
    own = [fake for fake in fakes if fake["tool"] not in frozen]
    line = {"input": runs[0].input, "checks": checks, **({"fakes": own} if own else {})}
    # A fake may hold more than the model was shown.
    seen = [[call.args, call.result] for run in runs for call in run.tool_calls]
    scrubber = scrubbing.of(
        [each.input, *seen, *([fake.get(key) for key in fake if key != "tool"] for fake in own)]
    )
    if failed := sorted({call.name for call in runs[0].tool_calls if call.error}):
        each.note = f"{', '.join(failed)} failed. Accept this only if that is the case that you want to keep."
    origin = {"source": "gate add", "date": datetime.now(UTC).date().isoformat()}
    each.line = {"id": each.id, **scrubber.case(line), "origin": origin}
    each.runs, each.stand_ins = list(map(scrubber.trace, runs)), scrubber.used_in(json.dumps(each.line))
    each.line["checks"] = [c for c in each.line["checks"] if all(passes([c], run) for run in each.runs)]


def _recorded(each: _Draft, settings: Settings) -> list[list[Recorded]]:
    """The calls that a fake can answer."""
    if settings.builtin:
        return list(map(draft.recorded, each.traces))
    steps = [call for run in each.traces for call in run.tool_calls]
    real = {call.tool for replayed in each.replays for call in replayed.real_calls if call.must_run}
    real |= {call.name for call in steps if call.is_answer}
    # The agent's code may add others, such as a connection or a password.
    asked = {(call.name, key) for call in steps for key in draft.matchable(call.args)}

    def recorded(call: RealCall) -> Recorded:
        args = {key: value for key, value in draft.matchable(call.args).items() if (call.tool, key) in asked}
        return Recorded(call.tool, secrets().masked_value(args), secrets().masked(call.response))

    return [[recorded(call) for call in run.real_calls if call.tool not in real] for run in each.replays]


async def _try_out(drafts: list[_Draft], lanes: Lanes) -> None:
    """A fake skips what its tool would have changed, and a stand-in is not the real value."""
    cases = [Case.model_validate(each.line) for each in drafts]
    for each, [replayed] in zip(drafts, await _replay(lanes, cases, 1), strict=True):
        trace = replayed.trace
        assert trace
        works = not trace.error and passes(each.line["checks"], trace)
        # With the first run's luck, a call that the cache lacks is one that the fakes changed.
        parts = {call.cached for call in trace.model_calls} == {True, False}
        if works and not (parts and not each.stand_ins and _way(trace) != _way(each.traces[0])):
            continue
        if each.stand_ins:
            each.line = {}
            each.note = (
                "No case was drafted: it fails once personal data is replaced. "
                "If that data is made up, add --no-scrub."
            )
        else:
            del each.line["fakes"]
            each.note = "The agent goes another way with its tools faked, so this case leaves them real."


def _way(run: Trace) -> tuple[set[str], list[str]]:
    messages = (message for prompt in whole_prompts(run.model_calls) for message in prompt.messages)
    instructions = {MOMENT.sub("", each.content) for each in messages if each.role == "system"}
    return instructions, sorted(call.name for call in run.tool_calls)


def _what_happened(each: _Draft) -> list[str]:
    runs = each.traces
    ways = [
        " > ".join(call_text(call.name, call.args) for call in run.tool_calls) or "no tool" for run in runs
    ]
    lines = [clip(as_text(runs[0].input), 300)]
    for way, times in Counter(ways).most_common():
        lines.append(f"  {times} of {len(runs)}: {clip(way, 300)}")
        ends = (
            run.error.message if run.error else run.answer
            for run, w in zip(runs, ways, strict=True)
            if w == way
        )
        lines += [f"      {clip(end or '')}" for end in dict.fromkeys(ends)]
    return lines
