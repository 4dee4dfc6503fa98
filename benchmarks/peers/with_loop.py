from agent import run
from workload import CASES, RUNS, passes

print("passed", sum(passes(run(case["input"]), case["expected"]) for case in CASES for _ in range(RUNS)))
