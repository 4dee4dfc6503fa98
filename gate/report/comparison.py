"""A comparison of models, in sentences and tables: for a terminal, and as Markdown."""

from collections.abc import Callable

from tabulate import tabulate

from gate.report import words
from gate.report.gfm import code, fit, row
from gate.text import clip, count, money, plain
from gate.verdict.comparison import Comparison, Contender, Difference

# Makes a name safe where it is shown.
Quote = Callable[[str], str]
_MOST_CASES = 20
_SEPARATING = "The cases that separate them:"


def headline(found: Comparison, quote: Quote = str) -> str:
    for model in found.models:
        own = [each for each in found.differences if model.name in (each.first, each.second)]
        if all(each.better == model.name for each in own):
            return f"{quote(model.name)} passes more often"
    if any(each.better for each in found.differences):
        return "The models differ, and none is clearly the best"
    return "No difference in pass rate was shown"


def difference(found: Difference, quote: Quote = str) -> str:
    low, high, points = (round(100 * each) for each in (*found.interval, found.difference))
    return (
        f"{quote(found.second)} against {quote(found.first)}: {points:+} points ({low:+} to {high:+}), "
        f"which {'is more than' if found.better else 'may be'} noise. "
        f"Of the trials that only one of them passed, it won {found.won:,} and lost {found.lost:,}."
    )


def figures(model: Contender) -> dict[str, str]:
    """By their titles. Each is for one trial."""
    low, high = model.interval
    seconds = {"median time": model.median_seconds, "95th percentile": model.p95_seconds}
    return {
        "pass rate (95% interval)": f"{model.pass_rate:.0%} ({100 * low:.0f}-{high:.0%})",
        "tokens": "unknown" if model.tokens is None else f"{model.tokens:,.0f}",
        "cost": "unknown" if model.dollars is None else money(model.dollars) if model.dollars else "none",
        **{title: "unknown" if value is None else words.duration(value) for title, value in seconds.items()},
    }


def spent(found: Comparison) -> str:
    cost = found.cost
    return (
        "Tokens, cost and time are for one trial. "
        f"{count(cost.trials, 'trial')} in {words.duration(cost.seconds)}, "
        f"with {count(cost.model_calls, 'model call')}.{words.paid(cost)}"
    )


def _models(found: Comparison, quote: Quote) -> list[list[str]]:
    return [
        ["model", *figures(found.models[0])],
        *([quote(each.name), *figures(each).values()] for each in found.models),
    ]


def _cases(found: Comparison, quote: Quote) -> list[list[str]]:
    rows = [
        [quote(case.id), *(words.rate(*each) for each in case.counts)]
        for case in found.cases
        if case.separates
    ]
    return [["case", *(quote(model.name) for model in found.models)], *rows] if rows else []


def terminal(found: Comparison) -> str:
    def quote(name: str) -> str:
        return plain(clip(name, 80))

    blocks = [
        tabulate(_models(found, quote), "firstrow", disable_numparse=True),
        "\n".join(difference(each, quote) for each in found.differences),
    ]
    if cases := _cases(found, quote):
        more = len(cases) - 1 - _MOST_CASES
        table = tabulate(cases[: _MOST_CASES + 1], "firstrow", disable_numparse=True)
        blocks.append(f"{_SEPARATING}\n{table}" + f"\n… and {more:,} more, in report.html." * (more > 0))
    return "\n\n".join([*blocks, *map(plain, found.notes), spent(found), f"{headline(found, quote)}."])


def markdown(found: Comparison) -> str:
    def table(rows: list[list[str]]) -> str:
        return f"{row(rows[0])}\n{row(['---'] * len(rows[0]))}\n{fit(rows[1:], row, 25_000, _MOST_CASES)}"

    blocks = [f"### {headline(found, code)}", table(_models(found, code))]
    blocks.append("\n".join(f"- {difference(each, code)}" for each in found.differences))
    if cases := _cases(found, code):
        blocks += [f"**{_SEPARATING}**", table(cases)]
    return (
        "\n\n".join([*blocks, *(code(note, 500) for note in found.notes), f"<sub>{spent(found)}</sub>"])
        + "\n"
    )
