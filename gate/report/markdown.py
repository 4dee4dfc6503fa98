"""The pull request comment. Every string and number of the result is untrusted."""

from textwrap import wrap
from typing import get_args
from urllib.parse import quote

from gate.checks.findings import Aspect
from gate.report import causes, words
from gate.report.gfm import block, code, fit, folded, row, size
from gate.text import count, number, visible
from gate.verdict.results import RED, CaseResult, Cause, Change, Result

# GitHub takes 65,536 characters. The sections' own limits add up to less, and the table gets the rest.
MAX_BYTES = 60_000
_RED_BYTES = 24_000
_LIST_BYTES = 2_500
_OPEN_GROUPS = 3
_OPEN_ROWS = 10
_LONGEST_REPLAY = 600
_SEE_REPORT = "**Replay:** the command is in `report.html`."
_MARKS = {"regressed": "❌", "failing": "❌", "undecided": "⚠️", "known": "🟠", "waived": "⏸️", "flaky": "🟡"}


def markdown(result: Result, run_url: str | None = None) -> str:
    """`run_url` becomes a link, so it comes from the caller and not from the result."""
    mark = {"pass": "✅", "regression": "❌", "undecided": "⚠️"}[result.verdict]
    name = "" if result.name == "gate" else f" · {code(result.name, 64)}"
    cases = words.worst_first(result)
    top = [
        f"### {mark} {words.headline(result)}{name}",
        *_regressions([case for case in cases if case.status in RED]),
        *_warnings(result),
        *_unsettled("Undecided", [case for case in cases if case.status == "undecided"]),
        *_unsettled("Failing on the base too", [case for case in cases if case.status == "known"]),
        *_unsettled("Flaky", [case for case in cases if case.status == "flaky"]),
        *_doubtful(cases),
        *_moved(cases),
    ]
    end = _footer(result, run_url)
    room = MAX_BYTES - size("\n\n".join([*top, *end]))
    return "\n\n".join([*top, *_tables(cases, room), *end]) + "\n"


def _warnings(result: Result) -> list[str]:
    parts = []
    for heading, group in words.weakening_groups(result.weakenings, result.approved):
        parts.append(f"**{heading}**\n{_bullets([weakening.text for weakening in group])}")
    if result.drift:
        parts.append(f"**{words.DRIFT}**\n{_bullets(result.drift)}")
    if result.error:
        parts.append(_error(result.error))
    if result.notes:
        parts.append(f"**Notes**\n{_bullets(result.notes, 2 * _LIST_BYTES)}")
    return parts


def _error(error: str) -> str:
    """Both ends are kept, and wrapped: a message ends in what to do next, and a traceback in its cause."""
    text = error if len(error) <= 1_400 else f"{error[:700]}…\n…{error[-700:]}"
    lines = [part for line in text.splitlines() for part in wrap(line, 100, break_on_hyphens=False)]
    return block(lines if len(lines) <= 16 else [*lines[:7], "…", *lines[-7:]])


def _bullets(texts: list[str], room: int = _LIST_BYTES) -> str:
    return fit(texts, lambda text: f"- {code(text, 500)}", room, most=10)


def _regressions(cases: list[CaseResult]) -> list[str]:
    groups, room = causes.grouped(cases), _RED_BYTES
    shown: list[str] = []
    for text in map(_group, groups[:12]):
        if (room := room - size(text)) < 0:
            break
        shown.append(text)
    parts, more = shown[:_OPEN_GROUPS], shown[_OPEN_GROUPS:]
    if more:
        hidden = sum(map(len, groups[_OPEN_GROUPS : len(shown)]))
        parts.append(folded(f"{count(hidden, 'more case')}, of other kinds", "\n\n".join(more)))
    if left := sum(map(len, groups[len(shown) :])):
        parts.append(f"`report.html` explains {count(left, 'more red case')}.")
    return parts


def _group(cases: list[CaseResult]) -> str:
    first, *alike = cases
    company = f" (and {count(len(alike), 'case')} like it)" if alike else ""
    parts = [f"#### {_title(first)}{company}", *_causes(first), *_reason(first)]
    if not first.culprits and first.example and first.example.changes:
        parts.append(fit(first.example.changes, _change, 8_000, most=3, gap="\n\n"))
    parts += [*filter(None, [words.no_change(first)]), *_evidence(first)]
    if alike:
        how = "with the same cause" if all(case.culprits for case in cases) else "like it"
        others = fit(alike, _alike, 4_000, most=10, gap="\n\n")
        parts.append(folded(f"{count(len(alike), 'more case')} {how}", others))
    return "\n\n".join(parts)


def _causes(case: CaseResult) -> list[str]:
    if not (search := case.search):
        return []
    if not search.causes:
        return [block(causes.progress(search))]
    return [fit(search.causes, _cause, 8_000, most=4, gap="\n\n"), *[causes.TOGETHER] * search.together]


def _cause(cause: Cause) -> str:
    return f"**Cause:** {code(causes.place(cause), 200)}. {causes.evidence(cause)}\n{_diff(cause.diff)}"


def _alike(case: CaseResult) -> str:
    return "\n\n".join([_title(case), *_reason(case), *_evidence(case)])


def _title(case: CaseResult) -> str:
    said = (
        "awaits approval" if case.awaits_approval else "regressed" if case.status == "regressed" else "fails"
    )
    return f"{code(case.id, 100)} {said}: {words.rates(case)}"


def _reason(case: CaseResult) -> list[str]:
    reason = [f"**Reason:** {code(case.example.reason)}"] if case.example else []
    return reason + ([f"**Doubtful step:** {code(words.doubt(case.doubt), 200)}"] if case.doubt else [])


def _change(change: Change) -> str:
    return f"**The model saw a change in** {code(change.what, 120)}\n{_diff(change.diff)}"


def _diff(lines: list[str]) -> str:
    diff = block(lines[:13], "diff", 250)
    # Only wide scripts get here, and fewer lines are better than none.
    return diff if size(diff) < 6_000 else block([*lines[:4], "…"], "diff", 250)


def _evidence(case: CaseResult) -> list[str]:
    lines = words.paths(case.example) if case.example else []
    lines += [f"Red because: {case.why}"] if case.why else []
    parts = [block(lines)] if lines else []
    if replay := case.example and case.example.replay:
        # A command that is cut short would do something else.
        whole = len(visible(replay)) <= _LONGEST_REPLAY
        parts.append(f"**Replay:**\n{block([replay], 'sh', _LONGEST_REPLAY)}" if whole else _SEE_REPORT)
    return parts


def _unsettled(heading: str, cases: list[CaseResult]) -> list[str]:
    def line(case: CaseResult) -> str:
        reason = case.example.reason if case.example else case.why
        said = f"- {code(case.id, 100)} {words.rates(case)}" + (f": {code(reason, 200)}" if reason else "")
        return said + (f" (doubtful step: {code(words.doubt(case.doubt), 200)})" if case.doubt else "")

    return [f"**{heading}**\n{fit(cases, line, _LIST_BYTES, most=5)}"] if cases else []


def _doubtful(cases: list[CaseResult]) -> list[str]:
    found = words.doubtful(cases)
    lines = fit(found, lambda each: f"- {code(each[0], 100)}: {code(each[1], 200)}", _LIST_BYTES, most=5)
    return [f"**{words.DOUBTFUL}**\n{lines}"] if found else []


def _moved(cases: list[CaseResult]) -> list[str]:
    found = words.moved(cases)
    lines = fit(found, lambda each: f"- {code(each[0], 100)}: {code(each[1], 250)}", _LIST_BYTES, most=10)
    title = f"{count(len(found), 'passing case')} with other tool calls or costs than on the base"
    return [folded(title, lines)] if found else []


def _tables(cases: list[CaseResult], room: int) -> list[str]:
    split = min(_OPEN_ROWS, sum(case.status not in words.GREEN for case in cases))
    based = any(case.base_trials for case in cases)
    parts = [_table(cases[:split], based, room // 2)] if split else []
    if rest := cases[split:]:
        kind = "passing " if rest[0].status in words.GREEN else "more "
        room -= sum(map(size, parts)) + 200
        parts.append(folded(f"Pass rates of {count(len(rest), kind + 'case')}", _table(rest, based, room)))
    return parts


def _table(cases: list[CaseResult], based: bool, room: int) -> str:
    aspects = get_args(Aspect) if any(case.failures for case in cases) else ()

    def line(case: CaseResult) -> str:
        base = words.rate(case.base_passed, case.base_trials, case.base_interval)
        base += ", earlier run" * case.base_is_recorded
        failed = (case.failures.get(aspect) for aspect in aspects)
        return row(
            [
                code(case.id, 100),
                f"{_MARKS.get(case.status, '✅')} {words.status(case)}",
                *[base] * based,
                words.head_rate(case),
                *(f"{number(trials)} failed" if trials else "-" for trials in failed),
            ]
        )

    sides = ["Base", "Head"] if based else ["Passed"]
    titles = ["Case", "Status", *(f"{side} (95% CI)" for side in sides), *map(str.title, aspects)]
    header = f"{row(titles)}\n{row(['---'] * len(titles))}\n"
    return header + fit(cases, line, room - size(header), most=len(cases))


def _footer(result: Result, run_url: str | None) -> list[str]:
    facts = [f"Commit {code(result.commit[:7])}"] if result.commit else []
    if base := result.base:
        facts.append(f"base {code(base[:7] if base.isalnum() else base, 60)}")
    facts += [
        code(f"{model.name[:60]} {(model.digest or '').removeprefix('sha256:')[:12]}", 80)
        for model in result.models[:3]
    ]
    facts += [f"Ollama {code(result.ollama, 20)}"] if result.ollama else []
    facts += [f"[the run and its reports]({quote(run_url, safe=':/')})"] if run_url else []
    lines = [*words.figures(result), words.cost(result) if result.cases else "", " · ".join(facts)]
    return [f"<sub>{'<br>'.join(filter(None, lines))}</sub>"] if any(lines) else []
