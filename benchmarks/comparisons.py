"""Simulated comparisons of models, through the gate's own rule: python -m benchmarks.comparisons"""

import random

import click
from tabulate import tabulate

from benchmarks.simulation import REFERENCE
from gate.verdict.comparison import Contest, Outcome

RUNS = 3


def compare(rates, rng):
    """`rates` are each model's, by case. No luck is shared, as between two real models."""
    trials = {name: {case: {} for case in own} for name, own in rates.items()}
    contest, wanted, done = Contest(trials, RUNS), {name: list(own) for name, own in trials.items()}, 0
    while wanted:
        for name, cases in wanted.items():
            for case in cases:
                trials[name][case] |= {
                    done + n + 1: Outcome(rng.random() < rates[name][case]) for n in range(RUNS)
                }
        wanted = contest.wanted(done := done + RUNS)
    return contest.comparison()


def scenarios():
    reference, halves = list(REFERENCE), [0.9, 0.5] * 10
    return {
        "equal, 50 cases": {"a": reference, "b": reference},
        "equal, 5 cases at 70%": {"a": [0.7] * 5, "b": [0.7] * 5},
        "equal, 20 cases at 50%": {"a": [0.5] * 20, "b": [0.5] * 20},
        "four equal, 20 cases at 80%": dict.fromkeys("abcd", [0.8] * 20),
        "equal on average, each better at half of 20 cases": {"a": halves, "b": halves[::-1]},
        "equal on average, one case lost and four a little better": {
            "a": [1, 0.7, 0.7, 0.7, 0.7],
            "b": [0, 0.95, 0.95, 0.95, 0.95],
        },
        "50 cases, rates times 0.9": {"a": reference, "b": [0.9 * rate for rate in reference]},
        "5 cases, 90% against 60%": {"a": [0.9] * 5, "b": [0.6] * 5},
    }


def measure(rates, times, seed=1):
    """How often a difference is claimed, and the mean number of trials."""
    rng = random.Random(seed)
    found = [
        compare({name: {str(at): rate for at, rate in enumerate(own)} for name, own in rates.items()}, rng)
        for _ in range(times)
    ]
    claimed = sum(any(each.better for each in one.differences) for one in found)
    return claimed / times, sum(model.trials for one in found for model in one.models) / times


@click.command()
@click.option("--times", default=1000, show_default=True)
def main(times):
    rows = [(name, *measure(rates, times)) for name, rates in scenarios().items()]
    shown = [(name, f"{claimed:.1%}", f"{trials:.0f}") for name, claimed, trials in rows]
    click.echo(tabulate(shown, ("Models", "A difference is claimed", "Mean trials"), "github"))


if __name__ == "__main__":
    main()
