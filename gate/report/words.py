"""What every report shares: its sentences, and the order and grouping of its cases."""

from collections import Counter
from typing import get_args

from gate.checks.findings import Aspect
from gate.report import causes
from gate.text import count, money, number
from gate.verdict.results import (
    RED,
    Approval,
    CaseResult,
    Cost,
    Doubt,
    Example,
    Result,
    Shift,
    Status,
    Suite,
    Usage,
    Weakening,
)

ORDER: tuple[Status, ...] = get_args(Status)
GREEN: tuple[Status, ...] = ("fixed", "new", "passing")
DRIFT = "The fake tools differ from the MCP server's. Bring their definitions up to date:"
NO_CHANGE = "The model was sent the same on both sides, up to the point where the runs part."
MOVED = "These still pass, and do not run as they did on the base:"
DOUBTFUL = "These passed, but by the model's own odds they hang on a doubtful step:"
_OVERRIDE = "--allow-weakening (on a pull request, the gate-override label)"
_ALLOWED = "This change weakens the gate, and that was allowed:"
_BREAKS = f"The dataset may only grow. To make an exception, use {_OVERRIDE}."
_AMENDS = "These await approval. They count once merged, or with --accept-cases (or the gate-accept label):"
_LOOSENS = f"These weaken the gate, so they count only once merged, or with {_OVERRIDE}:"
_AWAITING = "awaiting approval"
_TOLERATED = {"known": "failing on the base too", "waived": "waived", "flaky": "flaky"}
_UNSEEN = (
    " If the agent did call a model, the gate could not trace or cache it: have its client read"
    " OLLAMA_HOST or OPENAI_BASE_URL, or for a service give --proxy-port."
)


def headline(result: Result) -> str:
    """Holds no text from the result."""
    verdict = {"pass": "Passed", "regression": "Failed", "undecided": "Undecided"}[result.verdict]
    if shard := result.shard:
        verdict += f" (shard {number(shard.index)} of {number(shard.of)})"
    if result.refused:
        return "Not run: there is a mistake in the settings or the input"
    if not result.cases:
        return f"{verdict}: {'the gate could not run' if result.error else 'no cases'}"
    counts = Counter("passing" if case.status in GREEN else status(case) for case in result.cases)
    worst, *others = (status for status in (*RED, _AWAITING, *ORDER[len(RED) :]) if counts[status])
    cases = count(len(result.cases), "case")
    if worst in _TOLERATED:
        parts, others = [f"no regression in {cases}"], [worst, *others]
    else:
        parts = [f"{counts[worst]:,} of {cases} {worst}"]
    parts += [f"{counts[each]:,} {_TOLERATED.get(each, each)}" for each in others if each != "passing"]
    reasons = {
        "the dataset was weakened; ": breaches(result),
        "the fake tools have drifted; ": result.drift,
        "the run did not finish; ": result.error and not counts["undecided"],
    }
    return f"{verdict}: {''.join(reason for reason, holds in reasons.items() if holds)}{', '.join(parts)}"


def breaches(result: Result) -> list[Weakening]:
    """The weakenings that turn the gate red."""
    return [weakening for weakening in result.weakenings if weakening.breaks and not result.weakening_allowed]


def worst_first(result: Result) -> list[CaseResult]:
    return sorted(result.cases, key=lambda case: ORDER.index(case.status))


def weakening_groups(weakenings: list[Weakening], approved: Approval) -> list[tuple[str, list[Weakening]]]:
    """Each heading, with what goes under it."""
    groups: dict[str, list[Weakening]] = {heading: [] for heading in (_ALLOWED, _BREAKS, _AMENDS, _LOOSENS)}
    for each in weakenings:
        allowed = approved == "all" or (approved and each.amends)
        groups[
            _ALLOWED if allowed else _BREAKS if each.breaks else _AMENDS if each.amends else _LOOSENS
        ].append(each)
    return [(heading, group) for heading, group in groups.items() if group]


def rate(passed: int, trials: int, interval: tuple[float, float] | None = None) -> str:
    if not trials:
        return "not run"
    spread = f" ({number(interval[0] * 100, '.0f')}-{number(interval[1], '.0%')})" if interval else ""
    return f"{number(passed)}/{number(trials)}{spread}"


def head_rate(case: CaseResult) -> str:
    return "not scored" if case.example and not case.trials else rate(case.passed, case.trials, case.interval)


def standing(case: CaseResult) -> str:
    said = {"regressed": "regressed", "known": "is a known failure", _AWAITING: "awaits approval"}
    return f"{case.id} {said.get(status(case), f'is {case.status}')}"


def status(case: CaseResult) -> str:
    return _AWAITING if case.awaits_approval else case.status


def rates(case: CaseResult) -> str:
    head = f"passed {rate(case.passed, case.trials)}" if case.trials else head_rate(case)
    return f"{head}, base {rate(case.base_passed, case.base_trials)}" if case.base_trials else head


def explanation(case: CaseResult) -> list[str]:
    """All that is known of a case, as lines of plain text."""
    lines = [f"{standing(case)}: {rates(case)}" + (f"; {case.why}" if case.why else "")]
    lines += causes.lines(case.search) if case.search else []
    lines += [f"Doubtful step: {doubt(case.doubt)}"] if case.doubt else []
    if (example := case.example) is None:
        return lines
    lines += [f"Trial {number(example.trial)}, {example.category}: {example.reason}", *paths(example)]
    for change in [] if case.culprits else example.changes or []:
        lines += [f"The model saw a change in {change.what}:", *(f"  {line}" for line in change.diff)]
    return list(filter(None, [*lines, no_change(case), example.replay and f"Replay it: {example.replay}"]))


def doubt(found: Doubt) -> str:
    before = "" if found.base_chance is None else f"{number(found.base_chance, '.0%')} → "
    return f"{found.step} {before}{number(found.chance, '.0%')}, else {found.rival}"


def doubtful(cases: list[CaseResult]) -> list[tuple[str, str]]:
    """Each case that never failed and has a doubt, with that doubt. The least sure come first."""
    found = [(case.id, case.doubt) for case in cases if case.doubt and case.status in GREEN]
    return [(id, doubt(each)) for id, each in sorted(found, key=lambda pair: pair[1].chance)]


def failures(case: CaseResult) -> str:
    return ", ".join(
        f"{aspect} {number(case.failures[aspect])}" for aspect in get_args(Aspect) if aspect in case.failures
    )


def paths(example: Example) -> list[str]:
    """The tool calls of a failing run beside those of a passing one, if they differ."""
    if example.passing_path is None or example.passing_path == example.path:
        return []
    runs = {"Failing": example.path, "Passing": example.passing_path}
    return [f"{name} run: {' > '.join(calls) or 'no tool call'}" for name, calls in runs.items()]


def no_change(case: CaseResult) -> str | None:
    return NO_CHANGE if case.example and case.example.changes == [] and not case.culprits else None


def moved(cases: list[CaseResult]) -> list[tuple[str, str]]:
    """Each passing case that clearly runs otherwise than on the base, with how."""
    sides = ((case, case.base_usage, case.usage) for case in cases if case.moved and case.status in GREEN)
    return [(case.id, _moves(case, base, head)) for case, base, head in sides if base and head]


def _moves(case: CaseResult, base: Usage, head: Usage) -> str:
    said = {
        "path": "tool calls {} → {}".format(*(" > ".join(each.path or ["none"]) for each in (base, head))),
        "tokens": f"tokens {number(base.tokens or 0, ',.0f')} → {number(head.tokens or 0, ',.0f')}",
        "dollars": f"cost {money(base.dollars or 0)} → {money(head.dollars or 0)}",
    }
    return "; ".join(said[what] for what in case.moved)


def figures(result: Result) -> list[str]:
    if (suite := result.suite) is None:
        return []
    sentences = [_reliability(suite)] if suite.pass_hat_k else []
    shifts = [
        _shift("pass rate", suite.pass_rate, ".0%"),
        _shift("tokens", suite.tokens, ",.0f"),
        _costs(suite.dollars),
        _shift("steps", suite.steps, ".1f"),
        _shift("seconds", suite.seconds, ".1f"),
    ]
    if any(shifts):
        source = (
            f"on {count(suite.pairs, 'pair')} of runs" if suite.pairs else "by an earlier run of the base"
        )
        sentences.append(f"Base → head, {source}: {', '.join(filter(None, shifts))}.")
    if suite.blind_above is not None:
        in_calls = max(suite.blind_above_in_calls or 0, suite.blind_above)
        sentences.append(
            "This run would probably have missed one case that fell from 100% "
            f"but stayed above {number(suite.blind_above, '.0%')}"
            + f", or above {number(in_calls, '.0%')} if it chose the wrong tool"
            * (in_calls > suite.blind_above)
            + "."
        )
    return sentences


def _reliability(suite: Suite) -> str:
    hats = [number(hat, ".0%") for hat in suite.pass_hat_k]
    first = "run" if suite.runs == 1 else count(suite.runs, "run")
    every_time = f"{hats[-1]} of cases passed every time"
    if len(hats) != suite.runs:
        every_time = f"a case passed {len(hats)} in a row {hats[-1]} of the time"
    return (
        f"In the first {first} of each case, {hats[0]} of runs passed"
        + f", and {every_time}" * (len(hats) > 1)
        + "."
    )


def cost(result: Result) -> str:
    spent = result.cost
    saved = f", saving {duration(spent.saved_seconds)}" if spent.saved_seconds >= 1 else ""
    answered = any(
        case.passed or (case.example and case.example.category != "crash") for case in result.cases
    )
    unseen = _UNSEEN if answered and spent.trials and not (spent.model_calls or spent.cached_calls) else ""
    searched = ""
    if search := result.search_cost:
        calls = count(search.model_calls, "model call")
        searched = f" The search for the cause took {duration(search.seconds)} more, and {calls}."
    return (
        f"{count(spent.trials, 'trial')} in {duration(spent.seconds)}. "
        f"{count(spent.model_calls, 'model call')}, "
        f"and {number(spent.cached_calls)} answered by the cache{saved}.{paid(spent)}{unseen}{searched}"
    )


def paid(spent: Cost) -> str:
    unpriced = f"{count(spent.unpriced_calls, 'call')} with no known price"
    if not spent.dollars:
        return f" The agent made {unpriced}." if spent.unpriced_calls else ""
    more = f", plus {unpriced}" if spent.unpriced_calls else ""
    return f" The agent's calls cost {money(spent.dollars)}{more}."


def _costs(shift: Shift | None) -> str | None:
    return f"cost {money(shift.base)} → {money(shift.head)}" if shift and (shift.base or shift.head) else None


def duration(seconds: float) -> str:
    if 60 <= seconds < 1e9:
        return "{:,} min {} s".format(*divmod(round(seconds), 60))
    return f"{number(seconds, '.1f')} s"


def _shift(name: str, shift: Shift | None, style: str) -> str | None:
    return f"{name} {number(shift.base, style)} → {number(shift.head, style)}" if shift else None
