"""The report for a terminal or a job log."""

from collections import Counter

import click
from tabulate import tabulate

from gate.report import causes, words
from gate.text import as_text, call_text, clip, count, plain
from gate.trace.traces import ToolCall, Trace
from gate.verdict.results import RED, Approval, CaseResult, Result, Weakening
from gate.verdict.trials import Trial

_COLOURS = {
    "regressed": "red",
    "failing": "red",
    "undecided": "yellow",
    "known": "yellow",
    "waived": "yellow",
    "flaky": "yellow",
}
_WEAKENED = "Failed: the dataset was weakened."
_MOST_ROWS = 30
_MOST_EXPLAINED = 8
_MOST_ALIKE = 5


def terminal(result: Result) -> str:
    cases = words.worst_first(result)
    blocks = [_table(cases[:_MOST_ROWS])]
    if rest := Counter(case.status for case in cases[_MOST_ROWS:]):
        blocks[-1] += f"\n… and {', '.join(f'{n:,} {status}' for status, n in rest.items())}: see report.html"
    groups = causes.grouped([case for case in cases if case.status in RED])
    groups += causes.grouped([case for case in cases if case.status not in RED and case.example])
    blocks += [plain(_explained(group)) for group in groups[:_MOST_EXPLAINED]]
    if unexplained := sum(map(len, groups[_MOST_EXPLAINED:])):
        blocks.append(f"report.html explains {count(unexplained, 'more case')}.")
    for heading, found in ((words.DOUBTFUL, words.doubtful(cases)), (words.MOVED, words.moved(cases))):
        if lines := [f"{clip(id, 80)}: {news}" for id, news in found[:_MOST_EXPLAINED]]:
            blocks.append(plain("\n  ".join([heading, *lines, *["…"] * (len(found) > len(lines))])))
    blocks += _weakenings(result.weakenings, result.approved)
    blocks += [drifted(result.drift)] if result.drift else []
    blocks += [plain(note) for note in result.notes]
    colour = {"pass": "green", "regression": "red", "undecided": "yellow"}[result.verdict]
    verdict = click.style(words.headline(result), fg=colour, bold=True)
    return "\n\n".join([*blocks, "\n".join([*words.figures(result), words.cost(result)]), verdict])


def checked(cases: int, base: str | None, weakenings: list[Weakening], approved: Approval) -> str:
    grown = not any(weakening.breaks for weakening in weakenings)
    kept = f" Every record of {base[:12]} is still there." if base and grown else ""
    end = f"The dataset is valid: {count(cases, 'case')}.{kept}"
    return "\n\n".join([*_weakenings(weakenings, approved), end if grown or approved == "all" else _WEAKENED])


def drifted(drift: list[str]) -> str:
    return plain("\n  - ".join([words.DRIFT, *drift]))


def timeline(trace: Trace) -> list[str]:
    """A trace's steps, for a person to read."""
    earlier = [line for at in range(len(trace.turns) - 1) for line in timeline(_whole_turn(trace, at))]
    trace = trace.turn(len(trace.turns) - 1) if trace.turns else trace
    lines = [f"input   {as_text(trace.input)}"]
    for step in trace.steps:
        if isinstance(step, ToolCall):
            result = "(not seen)" if step.result is None else clip(step.result, 500)
            lines.append(f"tool    {call_text(step.name, step.args)} -> {result}")
        else:
            took = None if step.seconds is None else words.duration(step.seconds)
            facts = (step.model, took, "cached" * step.cached, step.error)
            lines.append(f"model   {', '.join(filter(None, facts))}")
    lines.append(f"error   {trace.error.message}" if trace.error else f"answer  {trace.answer}")
    return [*earlier, *(plain(line.replace("\n", "\n        ")) for line in lines)]


def _whole_turn(trace: Trace, at: int) -> Trace:
    """The run's error belongs to its last turn."""
    return trace.turn(at).model_copy(update={"error": None})


def one_trial(trial: Trial) -> str:
    scores = [
        f"{score.outcome:7} {score.scorer}: {score.reason or ''}".rstrip(": ") for score in trial.scores
    ]
    log = [f"The agent printed:\n{trial.trace.log.rstrip()}"] if trial.trace.log else []
    return "\n\n".join(["\n".join(timeline(trial.trace)), *map(plain, [*log, "\n".join(scores)])])


def _weakenings(weakenings: list[Weakening], approved: Approval) -> list[str]:
    return [
        plain("\n  - ".join([heading, *(clip(weakening.text, 300) for weakening in group)]))
        for heading, group in words.weakening_groups(weakenings, approved)
    ]


def _table(cases: list[CaseResult]) -> str:
    columns = {
        "case": [plain(clip(case.id, 80)) for case in cases],
        "status": [click.style(words.status(case), fg=_COLOURS.get(case.status, "green")) for case in cases],
        "passed (95% interval)": [words.head_rate(case) for case in cases],
    }
    if any(case.base_trials for case in cases):
        columns["base"] = [
            words.rate(case.base_passed, case.base_trials, case.base_interval)
            + ", earlier run" * case.base_is_recorded
            for case in cases
        ]
    if any(case.failures for case in cases):
        columns["failed on"] = [words.failures(case) for case in cases]
    return tabulate(columns, "keys", disable_numparse=True)


def _explained(group: list[CaseResult]) -> str:
    first, *alike = group
    lines = words.explanation(first)
    if alike:
        lines.append(f"{count(len(alike), 'more case')} like it:")
        lines += [
            f"  {clip(case.id, 80)}: {clip(case.example.reason if case.example else case.why or '')}"
            for case in alike[:_MOST_ALIKE]
        ]
        lines += ["  …"] * (len(alike) > _MOST_ALIKE)
    return "\n  ".join(lines)
