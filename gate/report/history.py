"""`gate history`, as a page for the terminal."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from tabulate import tabulate

from gate.text import clip, count, money, plain
from gate.verdict.history import History, RunRecord

_BARS = "▁▂▃▄▅▆▇█"
_TREND_RUNS, _MOST_FLAKY = 20, 5
_FIGURES = ("status", "passed", "tokens", "cost")


def overview(history: History, cases: Sequence[str], last: int) -> str:
    """Failing cases come first, and then the flakiest."""
    recent = history.runs[-last:]
    flaky = Counter(chain.from_iterable(run.flaky for run in recent))
    ran = Counter(chain.from_iterable(run.cases for run in recent))
    shares = {case: flaky[case] / max(1, ran[case]) for case in cases}
    rows = []
    for case in cases:
        if runs := history.of_case(case, _TREND_RUNS):
            trend = "".join(_BARS[int(run.rate(case) * (len(_BARS) - 1))] for run in runs)
            since, was_flaky = _since(history, case), f"{flaky[case]} of {ran[case]}" if flaky[case] else ""
            row = [plain(clip(case, 60)), *_figures(runs[-1], case), trend, was_flaky, since]
            row[1] += " + edits" * runs[-1].edited
            rows.append((not (since or case in runs[-1].failing), -shares[case], row))
    titles = ("case", *_FIGURES, "pass rate, oldest first", "flaky runs", "failing since")
    blocks = [_table([row for *_, row in sorted(rows)], titles)]
    if flakiest := sorted((case for case in cases if flaky[case]), key=lambda case: -shares[case])[
        :_MOST_FLAKY
    ]:
        listed = ", ".join(f"{clip(case, 60)} ({shares[case]:.0%} of runs)" for case in flakiest)
        blocks.append(plain(f"Flakiest in the last {count(len(recent), 'run')}: {listed}."))
    return "\n\n".join(blocks)


def one_case(history: History, case: str, last: int) -> str:
    runs = history.of_case(case, last)
    rows = [
        [
            (run.commit or "none")[:7] + " + edits" * run.edited,
            f"{run.at.astimezone():%Y-%m-%d %H:%M}",
            *_figures(run, case),
        ]
        for run in runs
    ]
    sentences = [f"It was flaky in {sum(case in run.flaky for run in runs)} of {count(len(runs), 'run')}."]
    if since := _since(history, case):
        sentences.insert(0, f"{plain(case)} has been failing since {since}.")
    return f"{_table(rows, ('commit', 'run at', *_FIGURES))}\n\n{' '.join(sentences)}"


def _figures(run: RunRecord, case: str) -> list[str]:
    at = run.places[case]
    tokens, dollars = run.tokens[at], run.dollars[at]
    cost = "unknown" if dollars is None and tokens else money(dollars) if dollars else ""
    return [
        run.statuses[at],
        f"{run.passed[at]}/{run.trials[at]}",
        "" if tokens is None else f"{tokens:,.0f}",
        cost,
    ]


def _since(history: History, case: str) -> str:
    if (onset := history.onset(case)) is None:
        return ""
    if onset.untried is None:
        return f"{onset.commit[:7]}, its first run"
    if not history.has_every_commit:
        return f"{onset.commit[:7]}, or any commit since the run before it"
    return onset.commit[:7] + f", or up to {count(onset.untried, 'commit')} earlier" * bool(onset.untried)


def _table(rows: list[list[str]], titles: Sequence[str]) -> str:
    """Without the columns that are empty."""
    columns = {
        title: cells for title, cells in zip(titles, zip(*rows, strict=True), strict=False) if any(cells)
    }
    return tabulate(columns, "keys", disable_numparse=True)
