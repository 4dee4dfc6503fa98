"""One judge at work: its cache of verdicts, its calibration, and the scores that follow."""

import asyncio
import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress

from pydantic import ValidationError

from gate.checks.findings import Finding, Score, no_answer
from gate.checks.kinds.judge import Judge
from gate.console import say
from gate.dataset.cases import Case, Dataset
from gate.dataset.labels import Exhibit, Label, RubricLabel
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.proxy.backend import Backend, NotCached
from gate.proxy.cache import Answer
from gate.proxy.hosted import hosted_server
from gate.proxy.providers import is_snapshot
from gate.scoring.code import Task, tasks_for
from gate.scoring.judge.chat import JudgeChat
from gate.scoring.judge.examples import probes
from gate.scoring.judge.exhibit import NEEDS_CALLS, exhibit
from gate.scoring.judge.prompt import Ruling, messages
from gate.scoring.judge.trust import Point, calibrate
from gate.text import clip, count
from gate.trace.gaps import missed_calls
from gate.trace.traces import Trace
from gate.verdict.results import Calibration, Model

Evidence = Mapping[str, list[tuple[RubricLabel, bool]]]


def evidence(labels: Iterable[Label], dataset: Dataset | None) -> Evidence:
    """Labels by rubric, each with whether it was sampled at random. A reworded rubric inherits its labels."""
    cases = dataset.every_case() if dataset else {}
    heirs = {}
    for case in cases.values():
        old, new = (each.judged if each else [] for each in (cases.get(case.supersedes or ""), case))
        if len(old) == len(new) == 1:
            heirs[case.supersedes, old[0].key] = case.id, new[0].key
    found: dict[str, list[tuple[RubricLabel, bool]]] = {}
    for label in labels:
        for each in label.rubrics:
            at = (label.case, each.rubric)
            keys = {each.rubric}
            while at in heirs:
                at = heirs[at]
                keys.add(at[1])
            for key in keys:
                found.setdefault(key, []).append((each, label.sampled == "random"))
    return found


class ModelJudge:
    def __init__(self, settings: Settings, backend: Backend, labelled: Evidence) -> None:
        if not (name := settings.judge_model):
            raise BadInput("The dataset has judge checks. Name their model, as in --judge-model qwen3:4b.")
        self._model = Model(name=name) if settings.judge_url else backend.catalog.ready(name)
        self._settings, self._backend, self._labelled = settings, backend, labelled
        self._chat: JudgeChat | None = None
        self._identity: object = None
        self._rulings: dict[str, asyncio.Future[Ruling]] = {}
        self._calibrations: dict[tuple[str, str], Calibration] = {}
        self.cached_calls = 0

    @property
    def calls(self) -> int:
        return self._chat.calls if self._chat else 0

    @property
    def calibrations(self) -> list[Calibration]:
        return list(self._calibrations.values())

    async def prepare(self, checks: Iterable[Judge]) -> None:
        """Calibrates each rubric anew. The cache makes that free until the model or the wording changes."""
        await self._connect()
        for check in checks:
            if (check.key, check.text) not in self._calibrations:
                self._calibrations[check.key, check.text] = (await self.calibrate(check.key, check.text))[0]

    async def calibrate(self, key: str, rubric: str) -> tuple[Calibration, list[Point]]:
        await self._connect()
        labelled = self._labelled.get(key, [])
        if labelled:
            say(f"Checking {self._model.name} against {count(len(labelled), 'label')} for: {clip(key, 60)}")
        asked = [*probes(rubric), *((rubric, label.exhibit) for label, _ in labelled)]
        rulings = await asyncio.gather(*(self._ruling(*question) for question in asked))
        probed = len(asked) - len(labelled)
        points = [Point(*pair, ruling) for pair, ruling in zip(labelled, rulings[probed:], strict=True)]
        return calibrate(self._model.name, self._model.digest, key, points, rulings[:probed]), points

    async def score(self, case: Case, trace: Trace, cached_only: bool = False) -> list[Score] | None:
        """The case's judge checks, after `prepare`. None if only the cache may answer, and it cannot."""
        tasks = [task for task in tasks_for(case, trace) if isinstance(task.check, Judge)]
        try:
            return [await self._score(task, case, trace, cached_only) for task in tasks]
        except NotCached:
            return None

    async def _score(self, task: Task, case: Case, trace: Trace, cached_only: bool) -> Score:
        check, seen = task.check, task.scope.trace
        assert isinstance(check, Judge)
        calibration = self._calibrations[check.key, check.text]
        empty, gap = no_answer(seen), missed_calls(seen, None) if check.rubric in NEEDS_CALLS else None
        if empty and empty.outcome == "fail" and check.concerns == "outcome":
            return task.score(empty)
        if seen.answer is None or gap:
            ruling = Ruling(verdict=None, reasoning=gap or "the trace does not record the answer")
        else:
            ruling = await self._ruling(check.text, exhibit(check, case, trace, task.turn), cached_only)
        mark, name = ruling.mark(calibration.threshold), clip(check.key, 80)
        # The model argues for what it wrote, which a tuned threshold can overturn.
        why = ruling.reasoning if mark == ruling.verdict else "the judge was not sure enough of a pass"
        findings = {
            "fail": Finding(
                "judged_wrong", f"fails “{name}”: {clip(why, 500)}", f"fails the rubric “{name}”"
            ),
            None: Finding("not_judged", f"the judge gave no verdict: {why}", "no verdict", "unscored"),
        }
        advice, said = calibration.standing == "untrusted", ruling.model_dump(exclude={"verdict"})
        return task.score(findings.get(mark), advice=advice, rubric=check.key, **said)

    async def _connect(self) -> None:
        if self._chat:
            return
        settings = self._settings
        if settings.judge_url:
            server = hosted_server(settings.judge_url)
            own = (
                os.environ.get("OPENAI_API_KEY") if server.url.startswith("https://api.openai.com/") else None
            )
            key = os.environ.get("GATE_JUDGE_KEY") or own
            headers = {
                "Content-Type": "application/json",
                **({"Authorization": f"Bearer {key.strip()}"} if key else {}),
            }
            self._chat = JudgeChat(self._backend.connect(server), self._model, headers)
            lasting = settings.cache_hosted or is_snapshot(self._model.name)
            self._identity = [server.url, self._model.name] if lasting else None
        else:
            pool = await self._backend.upstream()
            self._chat = JudgeChat(pool, self._model, {})
            server = pool.server
            self._identity = self._model.digest and [self._model.digest, server.version, server.settings]

    async def _ruling(self, rubric: str, shown: Exhibit, cached_only: bool = False) -> Ruling:
        """By content: equal runs get equal verdicts, whichever side, case or trial they come from."""
        assert self._chat
        if trouble := self._chat.cannot_show(shown.media):
            return Ruling(verdict=None, reasoning=trouble)
        asked = ["judge", self._identity, messages(rubric, shown), *shown.media]
        key = hashlib.sha256(json.dumps(asked).encode()).hexdigest()
        cache = self._backend.cache if self._identity else None
        if key in self._rulings:
            self.cached_calls += 1
            return await self._rulings[key]
        if cache and (stored := cache.get(key)):
            with suppress(ValidationError):
                ruling = Ruling.model_validate_json(stored.body)
                self.cached_calls += 1
                return ruling
        if cached_only:
            raise NotCached
        self._rulings[key] = asyncio.ensure_future(self._chat.rule(rubric, shown))
        ruling = await self._rulings[key]
        if cache and ruling.verdict:
            cache.put(key, Answer(200, "application/json", ruling.model_dump_json().encode(), 0))
        return ruling
