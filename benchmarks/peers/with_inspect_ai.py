import anyio
from agent import run
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer
from inspect_ai.solver import solver
from workload import CASES, RUNS, passes


@solver
def agent():
    async def solve(state, generate):
        answer = await anyio.to_thread.run_sync(run, state.input_text)
        state.output = ModelOutput.from_content("agent", answer)
        return state

    return solve


@scorer(metrics=[accuracy()])
def checks():
    async def score(state, target):
        return Score(value=CORRECT if passes(state.output.completion, target.text) else INCORRECT)

    return score


samples = [Sample(id=case["id"], input=case["input"], target=case["expected"]) for case in CASES]
[log] = eval(Task(dataset=samples, solver=agent(), scorer=checks(), epochs=RUNS), model=None, display="none")
print("passed", round(log.results.scores[0].metrics["accuracy"].value * len(CASES) * RUNS))
