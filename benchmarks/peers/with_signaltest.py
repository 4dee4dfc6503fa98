import os
from functools import partial

from agent import run
from signaltest import Case, ExactMatch, format_report, run_suite
from workload import CASES, RUNS, passes

outcomes = []


def trial(case):
    outcomes.append(passes(run(case["input"]), case["expected"]))
    return outcomes[-1]


cases = [Case(case["id"], run=partial(trial, case), expected=True, metric=ExactMatch()) for case in CASES]
print(format_report(run_suite(cases, os.environ.get("BASELINE", "baseline.json"), n=RUNS)))
print("passed", sum(outcomes))
