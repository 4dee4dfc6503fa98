"""What a run found. This is result.json, and every report is made from it."""

from typing import Literal

from gate.checks.findings import Aspect
from gate.store.records import Many, Record

Status = Literal["regressed", "failing", "undecided", "known", "waived", "flaky", "fixed", "new", "passing"]
Verdict = Literal["pass", "regression", "undecided"]
Standing = Literal["trusted", "not yet calibrated", "untrusted"]
# Which of a change's weakenings count at once: none, its amendments of cases, or all.
Approval = Literal["cases", "all"] | None
Move = Literal["path", "tokens", "dollars"]
RED: tuple[Status, ...] = ("regressed", "failing")


class Agreement(Record):
    """A judge's verdicts against people's. The intervals are 95%."""

    both_pass: int = 0
    both_fail: int = 0
    # The judge passed what a person failed, and the reverse.
    too_lenient: int = 0
    too_strict: int = 0
    agreement: float | None = None
    agreement_interval: tuple[float, float] = (0, 1)
    kappa: float | None = None
    kappa_interval: tuple[float, float] = (-1, 1)

    @property
    def count(self) -> int:
        return self.both_pass + self.both_fail + self.too_lenient + self.too_strict


class Calibration(Record):
    judge: str
    digest: str | None = None
    rubric: str
    standing: Standing
    why: str
    # On labels that tuned nothing.
    held_out: Agreement = Agreement()
    threshold: float | None = None
    tuned_on: int = 0
    # Labels for which the judge gave no usable verdict.
    unreadable: int = 0


class Model(Record):
    name: str
    digest: str | None = None
    # None when the server does not say.
    capabilities: list[str] | None = None


class Weakening(Record):
    text: str
    case: str | None = None
    line: int | None = None
    # It breaks the append-only rule, and so turns the gate red. The others only wait until merged.
    breaks: bool = False
    # It supersedes, retires or waives a case, which --accept-cases approves.
    amends: bool = False


class Change(Record):
    """Something that the model saw change between the base and the head."""

    what: str
    diff: Many[str]


class Example(Record):
    """One trial that did not pass."""

    trial: int
    category: str
    reason: str
    # Equal for failures that probably have one cause.
    root: str | None = None
    path: Many[str] = []
    passing_path: Many[str] | None = None
    # None where the base has no such trial to compare with.
    changes: Many[Change] | None = None
    replay: str | None = None


class Doubt(Record):
    """A step of a passing run that the model, by its own odds, might well not have taken."""

    step: str
    chance: float
    # None where the base did not take that step, or its odds are not known.
    base_chance: float | None = None
    rival: str


class Place(Record):
    # From the top of the repository.
    file: str
    line: int


class Cause(Place):
    """Adjacent lines that were shown to break a case."""

    last_line: int
    diff: Many[str]
    # How many trials passed, of how many.
    without: tuple[int, int]
    with_it: tuple[int, int]


class Search(Record):
    """What came of taking parts of the change back."""

    causes: Many[Cause] = []
    # The causes harm only together, so taking one back is enough.
    together: bool = False
    # Where no cause was shown: why, and how far it came, as FILE:LINES.
    stopped: str | None = None
    ruled_out: Many[str] = []
    suspects: Many[str] = []


class Usage(Record):
    """What one of a case's first `runs` trials takes, on average."""

    tokens: float | None = None
    dollars: float | None = None
    seconds: float | None = None
    # The tools that most of them called, in order.
    path: Many[str] | None = None


class CaseResult(Record):
    id: str
    status: Status
    passed: int
    trials: int
    interval: tuple[float, float] = (0, 1)
    base_passed: int = 0
    base_trials: int = 0
    base_interval: tuple[float, float] = (0, 1)
    # How many trials failed a check on the outcome, on the path and on the cost.
    failures: dict[Aspect, int] = {}
    # The rule that gave the status, where the counts alone do not show it.
    why: str | None = None
    doubt: Doubt | None = None
    line: int | None = None
    # It is red only until this change's supersession, retirement or waiver of it is approved.
    awaits_approval: bool = False
    example: Example | None = None
    # The edits that were shown to cause its fall. `search` has the evidence.
    culprits: Many[Place] = []
    search: Search | None = None
    usage: Usage | None = None
    base_usage: Usage | None = None
    # What is clearly not as on the base, in trials that passed.
    moved: Many[Move] = []
    # The base did not run this case, so its figures are from an earlier run of its commit.
    base_is_recorded: bool = False
    # Its pass rates in the latest runs, oldest first and with this one.
    trend: Many[float] = []


class Shift(Record):
    """A mean over the trials that both sides ran."""

    base: float
    head: float


class Suite(Record):
    """Figures over each case's first `runs` trials."""

    runs: int
    # For k = 1, 2, ...
    pass_hat_k: Many[float]
    pairs: int = 0
    pass_rate: Shift | None = None
    tokens: Shift | None = None
    dollars: Shift | None = None
    steps: Shift | None = None
    seconds: Shift | None = None
    # A reliable case that fell to a rate above this would probably have gone unnoticed.
    blind_above: float | None = None
    # The same for a fall in the choice of a tool, where the model's odds show those for every case.
    blind_above_in_calls: float | None = None


class Cost(Record):
    seconds: float = 0
    trials: int = 0
    model_calls: int = 0
    cached_calls: int = 0
    # The recorded time of the calls that the cache answered.
    saved_seconds: float = 0
    # Of the agent's calls that the cache did not answer, and how many of those have no known price.
    dollars: float = 0
    unpriced_calls: int = 0


class Shard(Record):
    """What `gate merge` needs from one part of a run."""

    index: int
    of: int
    # Equal for shards of the same run.
    plan: str
    # Of all the shards.
    cases: Many[str]
    error_budget: float
    # The pairs that the head lost and won, summed up to each trial number. None if no case was compared.
    pairs: Many[tuple[int, int]] | None = None


class Result(Record):
    format: Literal[1] = 1
    verdict: Verdict
    cases: Many[CaseResult] = []
    # Why the gate could not finish.
    error: str | None = None
    # The error is in the settings or the input, which is exit code 2.
    refused: bool = False
    notes: Many[str] = []
    weakenings: Many[Weakening] = []
    weakening_allowed: bool = False
    cases_accepted: bool = False
    # How the fake tools differ from the real MCP servers'. Any of it turns the gate red.
    drift: Many[str] = []
    suite: Suite | None = None
    name: str = "gate"
    dataset: str | None = None
    commit: str | None = None
    run_url: str | None = None
    shard: Shard | None = None
    # A commit, or a stored run.
    base: str | None = None
    ollama: str | None = None
    models: Many[Model] = []
    judges: Many[Calibration] = []
    cost: Cost = Cost()
    # Of the search for culprits, which comes after the verdict.
    search_cost: Cost | None = None
    # With --case and --trial, this command runs any trial again.
    replay: str | None = None

    @property
    def approved(self) -> Approval:
        return "all" if self.weakening_allowed else "cases" if self.cases_accepted else None

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "regression": 1, "undecided": 3}[self.verdict]


def verdict_of(cases: list[CaseResult], weakened: bool, error: str | None) -> Verdict:
    """A red that is already shown stands, whatever else could not be finished."""
    statuses = {case.status for case in cases}
    if weakened or not statuses.isdisjoint(RED):
        return "regression"
    return "undecided" if error or "undecided" in statuses else "pass"
