"""Puts traces from any source through the scorers."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gate.dataset.cases import Case, Turn
from gate.dataset.file import existing_dataset, load_dataset
from gate.dataset.labels import load_labels
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.proxy.backend import Backend
from gate.scoring.code import CodeChecks
from gate.scoring.scorer import Scored, open_scorer
from gate.scoring.stored import StoredRun
from gate.store import runs
from gate.store.files import read_text
from gate.store.parsing import explain, is_json_lines, json_document, read_records
from gate.trace.files import read_traces
from gate.trace.traces import Trace
from gate.verdict.trials import Request, Trial

# The id of the checks that are given for every trace.
_ANY = "*"
# Going in and out of the event loop costs more than scoring a trace.
_BATCH = 50


@dataclass(frozen=True)
class ScoredTrace:
    """A trace, the checks that apply to it, and its scores. Where none apply, it has no scores."""

    case: Case
    trial: Trial
    # It is from a run of the gate, and not from production.
    is_replayed: bool = False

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
        # A dataset with no case yet is where the first one is promoted to.
        read = existing_dataset if settings.dataset.exists() else load_dataset
        self.dataset = read(settings.dataset) if from_dataset else None
        self._general = case_of(checks)
        own = self.dataset.cases().values() if self.dataset else []
        self._by_id = {c.id: c.model_copy(update={"checks": [*c.checks, *self._general.checks]}) for c in own}
        self._by_input = {case.input: case for case in self._by_id.values() if isinstance(case.input, str)}
        self.cases = [self._general, *self._by_id.values()]

    def find(self, trace: Trace) -> Case:
        repeated = self._by_input.get(trace.input) if isinstance(trace.input, str) else None
        return self._by_id.get(trace.case or "") or repeated or self._general


def scan(
    sources: Sequence[Path], checks: Sequence[str], settings: Settings, by_dataset: bool = False
) -> Iterator[ScoredTrace]:
    """A stored run keeps its own scores. The dataset is used `by_dataset`, or where a flag names it."""
    expected = Expectations(settings, read_checks(checks), by_dataset or "dataset" in settings.flags)
    for source in filter(is_run, sources):
        yield from stored(source)
    if files := [source for source in sources if not is_run(source)]:
        yield from score_traces(read_traces(files), settings, expected)


def stored(folder: Path) -> Iterator[ScoredTrace]:
    with closing(StoredRun(folder)) as run:
        cases = run.dataset.every_case()
        for _, trial in run.log:
            if trial.side == "head":
                trace = trial.trace.model_copy(
                    update={"id": f"{trial.case}/{trial.trial}", "case": trial.case}
                )
                yield ScoredTrace(cases[trial.case], trial.model_copy(update={"trace": trace}), True)


def score_traces(
    traces: Iterable[Trace], settings: Settings, expected: Expectations, labelled: bool = True
) -> Iterator[ScoredTrace]:
    """One at a time, so that a log of any length takes no memory."""
    labels = load_labels(settings.labels) if labelled else []

    async def batches() -> AsyncGenerator[list[Scored], None]:
        code = CodeChecks(settings.python)
        async with (
            aclosing(Backend(settings)) as backend,
            open_scorer(settings, code, expected.cases, labels, expected.dataset, backend) as scorer,
        ):
            done: list[Scored] = []
            for number, trace in enumerate(traces, 1):
                case = expected.find(trace)
                done += await scorer.score(Request(case.id, "head", number), case, trace)
                if len(done) >= _BATCH:
                    yield done
                    done = []
            yield [*done, *[scored async for scored in scorer.flush()]]

    with asyncio.Runner() as loop:
        source = batches()
        # Not `loop.run`, whose signal handler prints its task, and so the whole batch, each time.
        while (batch := loop.get_loop().run_until_complete(anext(source, None))) is not None:
            yield from (ScoredTrace(case, trial) for _, case, trial in batch)
