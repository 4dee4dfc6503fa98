"""Puts traces from any source through the scorers."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, aclosing, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gate.errors import BadInput
from gate.pipeline.backend import open_backend
from gate.pipeline.catalog import Catalog
from gate.pipeline.grading import Grader
from gate.pipeline.judging import judge_for
from gate.pipeline.marking import JUDGE_BATCH, open_marker
from gate.pipeline.traces import read_traces
from gate.records.cases import Case, Turn
from gate.records.parsing import explain, is_json_lines, json_document, read_records
from gate.records.settings import Settings
from gate.records.traces import Trace
from gate.records.trials import Request, Trial
from gate.store import runs
from gate.store.dataset import load_dataset
from gate.store.files import read_text
from gate.store.labels import load_labels

# The id of the checks that are given for every trace.
_ANY = "*"


@dataclass(frozen=True)
class Seen:
    """A trace, the checks that apply to it, and its scores. Where none apply, it has no scores."""

    case: Case
    trial: Trial

    @property
    def trace(self) -> Trace:
        return self.trial.trace

    @property
    def named(self) -> str | None:
        """The id of the dataset's case, where there is one."""
        return None if self.case.id == _ANY else self.case.id


def is_run(path: Path) -> bool:
    return (path / runs.RESULT).is_file()


def read_checks(given: Sequence[str]) -> list[dict[str, Any]]:
    """Each is a check as JSON, or a file of them: JSON Lines, or one array."""
    checks: list[dict[str, Any]] = []
    for text in given:
        name, text = (
            ("--check", text) if text.lstrip().startswith(("{", "[")) else (text, read_text(Path(text)))
        )
        whole = read_records(text, name, _valid) if is_json_lines(text) else json_document(text, name)
        listed = whole if isinstance(whole, list) else [whole]
        if not listed:
            raise BadInput(f"{name} holds no checks.")
        try:
            case_of(listed)
        except BadInput as error:
            raise BadInput("\n".join(f"{name}: {line}" for line in str(error).splitlines())) from None
        checks += listed
    return checks


def _valid(check: dict[str, Any]) -> dict[str, Any]:
    Turn.model_validate({"input": _ANY, "checks": [check]})
    return check


def case_of(checks: Sequence[dict[str, Any]]) -> Case:
    """Checks that apply to any trace."""
    if not checks:
        return Case.model_construct(id=_ANY, input="", checks=[])
    try:
        return Case.model_validate({"id": _ANY, "input": "", "checks": checks})
    except ValidationError as error:
        raise BadInput("\n".join(explain(error))) from None


class Expectations:
    """Finds the checks for a trace: those given for all, with those of the case that it names or repeats."""

    def __init__(self, settings: Settings, checks: Sequence[dict[str, Any]], from_dataset: bool) -> None:
        self.dataset = load_dataset(settings.dataset) if from_dataset else None
        self._general = case_of(checks)
        own = self.dataset.cases().values() if self.dataset else []
        self._by_id = {c.id: c.model_copy(update={"checks": [*c.checks, *self._general.checks]}) for c in own}
        self._by_input = {case.input: case for case in self._by_id.values() if isinstance(case.input, str)}
        self.cases = [self._general, *self._by_id.values()]

    def find(self, trace: Trace) -> Case:
        repeated = self._by_input.get(trace.input) if isinstance(trace.input, str) else None
        return self._by_id.get(trace.case or "") or repeated or self._general


def scan(
    sources: Sequence[Path], settings: Settings, expected: Expectations, visit: Callable[[Seen], None]
) -> None:
    """A stored run keeps its own scores."""
    for source in filter(is_run, sources):
        for seen in stored(source):
            visit(seen)
    if files := [source for source in sources if not is_run(source)]:
        mark(read_traces(files), settings, expected, visit)


def stored(folder: Path) -> Iterator[Seen]:
    with closing(runs.StoredRun(folder)) as run:
        cases = run.dataset.every_case()
        for _, trial in run.log:
            if trial.side == "head":
                trace = trial.trace.model_copy(
                    update={"id": f"{trial.case}/{trial.trial}", "case": trial.case}
                )
                yield Seen(cases[trial.case], trial.model_copy(update={"trace": trace}))


def mark(
    traces: Iterator[Trace],
    settings: Settings,
    expected: Expectations,
    visit: Callable[[Seen], None],
    labelled: bool = True,
) -> None:
    grader = Grader(python=settings.python)
    grader.verify(expected.cases)
    labels = load_labels(settings.labels) if labelled else []

    async def work() -> None:
        async with AsyncExitStack() as stack:
            backend = await stack.enter_async_context(open_backend(settings, catalog, []))
            await stack.enter_async_context(aclosing(grader))
            marker = open_marker(settings, grader, labels, expected.dataset, judge, backend)
            waiting: list[tuple[Request, Case, Trial]] = []

            async def judge_waiting() -> None:
                cases = {request: case for request, case, _ in waiting}
                async for request, trial in marker.judge(waiting):
                    assert trial
                    visit(Seen(cases[request], trial))
                waiting.clear()

            for number, trace in enumerate(traces, 1):
                case = expected.find(trace)
                trial, waits = await marker.first(request := Request(case.id, "head", number), case, trace)
                if waits:
                    waiting.append((request, case, trial))
                else:
                    visit(Seen(case, trial))
                if len(waiting) >= JUDGE_BATCH:
                    await judge_waiting()
                # Nothing above has to wait, so this is where Ctrl-C gets its turn.
                if number % 200 == 0:
                    await asyncio.sleep(0)
            await judge_waiting()

    with ExitStack() as stack:
        catalog = Catalog(settings.ollama_url, stack)
        judge = judge_for(expected.cases, settings, catalog)
        asyncio.run(work())
