from dataclasses import dataclass

from agent import run
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator
from workload import CASES, RUNS, passes


@dataclass
class Passes(Evaluator):
    def evaluate(self, context):
        return passes(context.output, context.expected_output)


cases = [Case(name=case["id"], inputs=case["input"], expected_output=case["expected"]) for case in CASES]
report = Dataset(name="bench", cases=cases, evaluators=[Passes()]).evaluate_sync(run, repeat=RUNS)
report.print()
print("passed", sum(case.assertions["Passes"].value for case in report.cases))
