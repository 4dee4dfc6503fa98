"""How often the verdict is right, and what it costs: python -m benchmarks.verdict"""

import csv
import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean

import click
from tabulate import tabulate

from benchmarks.simulation import REFERENCE, simulate

# Each gives the base's and the head's rates. The first case is the one that falls.
CHANGES = {
    "unchanged": lambda rates: (rates, rates),
    "one case 99% -> 5%": lambda rates: ([0.99, *rates[1:]], [0.05, *rates[1:]]),
    "one case 99% -> 50%": lambda rates: ([0.99, *rates[1:]], [0.5, *rates[1:]]),
    "all rates x 0.85": lambda rates: (rates, [rate * 0.85 for rate in rates]),
    "one case 99% -> 75%": lambda rates: ([0.99, *rates[1:]], [0.75, *rates[1:]]),
    "one case 85% -> 40%": lambda rates: ([0.85, *rates[1:]], [0.4, *rates[1:]]),
    "one case 20% on both sides": lambda rates: ([0.2, *rates[1:]], [0.2, *rates[1:]]),
}
FIRST_TWO = list(CHANGES)[:2]


def holmes_rates(results: Path) -> list[float]:
    """The rates of every (model, case) that passed more than half of five or more trials."""
    with results.open(encoding="utf-8") as file:
        counts = [(int(row["passes"] or 0), int(row["trials"] or 0)) for row in csv.DictReader(file)]
    # Five passes of five do not mean that a case never fails.
    return [min(passed / trials, 0.99) for passed, trials in counts if trials >= 5 and 2 * passed > trials]


def cell(pull_requests: int, spec: tuple) -> list:
    suite, rates, size, change, options = spec
    rng = random.Random(f"{suite} {change}")
    runs = []
    for _ in range(pull_requests):
        drawn = rng.choices(rates, k=size) if size else rates
        runs.append(simulate(*CHANGES[change](drawn), rng, **options))
    red, undecided, fresh = (
        fmean(getattr(run, key) for run in runs) for key in ("red", "undecided", "fresh_runs")
    )
    return [suite, change, f"{red:.2%}", f"{undecided:.2%}", f"{fresh:,.0f}"]


@click.command()
@click.option("--pull-requests", default=2000, show_default=True, help="For each row.")
@click.option("--holmes", type=click.Path(exists=True, path_type=Path), help="HolmesGPT's results.csv.")
@click.option("--only", default="", help="Only suites whose name contains this.")
@click.option("--processes", type=int)
def main(pull_requests, holmes, only, processes):
    specs = [("reference", REFERENCE, None, change, {}) for change in CHANGES]
    specs += [
        ("reference, cold base", REFERENCE, None, change, {"warm": False}) for change in list(CHANGES)[:4]
    ]
    specs += [("reference, odds", REFERENCE, None, change, {"falls_in": "calls"}) for change in CHANGES]
    specs += [
        ("reference, odds, the fall in wording", REFERENCE, None, change, {"falls_in": "wording"})
        for change in ("one case 99% -> 50%", "one case 99% -> 75%")
    ]
    specs += [
        ("reference, odds, cold base", REFERENCE, None, change, {"falls_in": "calls", "warm": False})
        for change in ("unchanged", "one case 99% -> 75%")
    ]
    suites = [
        ("reference", REFERENCE, None),
        ("5 cases", REFERENCE, 5),
        ("1,000 cases", REFERENCE * 20, None),
    ]
    if holmes:
        suites.append(("HolmesGPT, 50 cases", holmes_rates(holmes), 50))
    for name, rates, size in suites:
        if name != "reference":
            specs += [(name, rates, size, change, {}) for change in FIRST_TWO]
        specs += [(f"{name}, shared luck", rates, size, change, {"shared_luck": 0.7}) for change in FIRST_TWO]
    with ProcessPoolExecutor(processes) as pool:
        rows = list(pool.map(partial(cell, pull_requests), [spec for spec in specs if only in spec[0]]))
    headers = ("Suite", "Pull request", "Red", "Undecided", "Mean fresh runs")
    click.echo(tabulate(rows, headers, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
