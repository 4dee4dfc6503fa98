"""The plan of a run: its settings, its dataset, its base and its policy, each read once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from gate.checks.base import Check
from gate.dataset.cases import Dataset
from gate.dataset.config import CONFIG, parse_settings
from gate.dataset.file import check_selection, load_dataset, salvage_dataset
from gate.dataset.labels import load_labels, salvage_labels
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.github.event import Context
from gate.store.checkout import Checkout
from gate.store.git import NoRevision, NoSuchRevision, Repository, Revision
from gate.verdict import shards
from gate.verdict.results import Weakening
from gate.verdict.weakening import Policy, Terms, policy_in_force, weakenings

OVERRIDE_LABEL = "gate-override"


@dataclass(frozen=True)
class Plan:
    """Everything that is settled before the first trial."""

    head: Terms
    context: Context | None
    scratch: Path
    # Whether a weakening counts at once.
    allowed: bool
    base: Terms | None = None
    revision: Revision | None = None
    weakenings: Sequence[Weakening] = ()
    # Why no base is run, though one was called for.
    trouble: str | None = None
    # The base is there and could not be read, so a weakened dataset would go unseen.
    unchecked: bool = False
    # The base's checks that name a file which this change edits. Until it is merged, their copies decide.
    held: Sequence[Check] = ()

    @cached_property
    def whole(self) -> Policy:
        """For all the shards together."""
        return policy_in_force(self.base, self.head, self.allowed, datetime.now(UTC).date())

    @cached_property
    def policy(self) -> Policy:
        shard = self.head.settings.shard
        return shards.part(self.whole, *shard) if shard else self.whole

    @property
    def settings(self) -> Settings:
        return self.policy.settings

    @cached_property
    def checkout(self) -> Checkout:
        """The base's files, written out when first needed."""
        assert self.revision
        checkout = Checkout(self.revision.top, self.scratch.resolve() / "base" / self.revision.top.name)
        self.revision.check_out(checkout.base)
        checkout.borrow(Path.cwd())
        return checkout

    @property
    def broken(self) -> bool:
        return not self.allowed and any(weakening.breaks for weakening in self.weakenings)


def make_plan(
    settings: Settings, context: Context | None, scratch: Path, baseline: Dataset | None = None
) -> Plan:
    """`baseline` is the dataset of a stored run that stands for the base."""
    head = Terms(settings, load_dataset(settings.dataset), load_labels(settings.labels))
    check_selection(head.dataset.cases(), settings.case, settings.tag)
    # In a merge queue or on the default branch, the change has been reviewed and let through.
    reviewed = bool(context and (context.merged or OVERRIDE_LABEL in context.labels))
    plan = Plan(head, context, scratch, allowed=settings.allow_weakening or reviewed)
    try:
        revision, trouble = _base_or_stand_in(settings, context, scratch)
        plan = replace(plan, trouble=trouble)
        if revision:
            base = _terms(revision, head)
            held, edits = _held_files(base, revision)
            found = [*weakenings(base, head), *edits]
            return replace(
                plan, base=base, revision=revision, weakenings=found, held=() if plan.allowed else held
            )
    except NoRevision as error:
        trouble = (
            f"The base could not be read, so the dataset was not checked against it: {error}. "
            "Mend that and run again, or give --allow-weakening to go without the check."
        )
        plan = replace(plan, trouble=trouble, unchecked=not (plan.allowed or baseline))
    base_run = baseline and Terms(settings, baseline, head.labels)
    return replace(plan, base=base_run, weakenings=weakenings(base_run, head)) if base_run else plan


def _held_files(base: Terms, revision: Revision) -> tuple[list[Check], list[Weakening]]:
    """The base's checks whose files this change edits, and those edits."""
    checks = [check for case in base.dataset.cases().values() for check in case.all_checks if check.files()]
    edited = set()
    for names in {tuple(check.files()) for check in checks}:
        edited |= {name for name in names if revision.differs(Path(name))}
        # A new package takes the place of a module of the same name.
        added = {name for name in names if Path(name).is_file() and revision.read(Path(name)) is None}
        if any(revision.read(Path(name)) is not None for name in names):
            edited |= {name for name in added if name.endswith(".py")}
    edits = [Weakening(text=f"{name}, which a check uses, is edited") for name in sorted(edited)]
    judge = (spec := base.settings.judge_model or "").partition("=")[2] or spec
    if judge and Path(judge).exists() and revision.differs(Path(judge)):
        edits.append(Weakening(text=f"the judge's files, {judge}, are edited", breaks=True))
    return [check for check in checks if not edited.isdisjoint(check.files())], edits


def _base_or_stand_in(
    settings: Settings, context: Context | None, scratch: Path
) -> tuple[Revision | None, str | None]:
    """A mistyped base must not switch the append-only rule off, so the default branch stands in for it."""
    if not (settings.base or (context and context.has_base)):
        return None, None
    token = (context.server_url, context.token) if context and context.token else None
    repository = None
    try:
        repository = Repository(Path.cwd(), scratch / "git", token)
        return _base(repository, settings, context), None
    except NoSuchRevision as error:
        ref, revision = (repository and repository.main_line()) or (None, None)
        checked = f"was checked against {ref} instead" if ref else "has no history here to be checked against"
        return revision, f"The base could not be had: {error}. The dataset {checked}."


def _base(repository: Repository, settings: Settings, context: Context | None) -> Revision:
    if settings.base or not (context and context.base_sha):
        return repository.branch_point(str(settings.base))
    if context.merged:
        return repository.exactly(context.base_sha)
    # GitHub checks out a test merge. Its first parent is the base that was merged, which the event can lag.
    parents = repository.parents()
    if parents[1:] == [context.head_sha]:
        return repository.exactly(parents[0])
    return repository.branch_point(context.base_sha)


def _terms(revision: Revision, head: Terms) -> Terms:
    def text(path: Path) -> str | None:
        data = revision.read(path)
        return None if data is None else data.decode("utf-8-sig", errors="replace")

    config = text(CONFIG)
    try:
        settings = parse_settings(config or "", CONFIG.name, head.settings.flags)
        own = parse_settings(config or "", CONFIG.name, {})
    except BadInput:
        # This may be the change that repairs it.
        settings = own = head.settings
    dataset = text(settings.dataset)
    # A flag that points the same gate at a new file must not shed the cases of the old one.
    if dataset is None and settings.name == own.name and (dataset := text(own.dataset)) is not None:
        settings = settings.model_copy(update={"dataset": own.dataset})
    if dataset is None:
        # The change adds the gate, so there are no earlier terms to hold it to.
        return Terms(
            head.settings.model_copy(update={"model": settings.model} if config else {}), Dataset({})
        )
    return Terms(
        settings, salvage_dataset(dataset, head.dataset), salvage_labels(text(settings.labels) or "")
    )
