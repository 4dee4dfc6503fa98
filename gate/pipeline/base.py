"""Finds what a run is compared with, and the terms that it is held to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gate.errors import BadInput
from gate.github.event import Context
from gate.records.cases import Case, Dataset
from gate.records.checks import Check
from gate.records.results import Weakening
from gate.records.settings import Settings
from gate.replay.checkout import Checkout
from gate.store.config import CONFIG, parse_settings
from gate.store.dataset import check_selection, load_dataset, salvage_dataset
from gate.store.git import NoRevision, NoSuchRevision, Repository, Revision
from gate.store.labels import load_labels, salvage_labels
from gate.verdict.weakening import InForce, Terms, in_force, weakenings

# `gate check` needs neither, and runs before every commit.
if TYPE_CHECKING:
    from gate.pipeline.grading import Grader
    from gate.store.runs import StoredRun

OVERRIDE_LABEL = "gate-override"


@dataclass
class Footing:
    """Everything that is settled before the first trial."""

    head: Terms
    scratch: Path
    base: Terms | None = None
    revision: Revision | None = None
    allowed: bool = False
    weakenings: list[Weakening] = field(default_factory=list)
    # Why no base is run, though one was called for.
    trouble: str | None = None
    # The base is there and could not be read, so a weakened dataset would go unseen.
    blind: bool = False
    # The base's checks that name a file which this change edits.
    held: list[Check] = field(default_factory=list)

    @cached_property
    def checkout(self) -> Checkout:
        """The base's files, written out when first needed."""
        assert self.revision
        checkout = Checkout(self.revision.top, self.scratch.resolve() / "base" / self.revision.top.name)
        self.revision.check_out(checkout.base)
        checkout.borrow(Path.cwd())
        return checkout

    def root_of(self, check: Check) -> Path:
        """Until an edit to a check's files is merged, the base's copies decide."""
        return self.checkout.place(Path.cwd()) if check in self.held and not self.allowed else Path.cwd()

    def verified_grader(self, cases: Iterable[Case]) -> "Grader":
        """The head's own files are tried too, so that a change cannot merge broken ones."""
        from gate.pipeline.grading import Grader

        python = self.head.settings.python
        Grader(python=python).verify(self.head.dataset.cases().values())
        grader = Grader(self.root_of, python)
        if self.held:
            grader.verify(cases)
        return grader

    def in_force(self) -> InForce:
        return in_force(self.base, self.head, self.allowed, datetime.now(UTC).date())

    @property
    def broken(self) -> bool:
        return not self.allowed and any(weakening.breaks for weakening in self.weakenings)


def find_footing(
    settings: Settings,
    given: Mapping[str, Any],
    context: Context | None,
    scratch: Path,
    stored: "StoredRun | None",
) -> Footing:
    """`given` holds the flags and variables, which apply to the base's gate.toml as to the head's."""
    head = Terms(settings, load_dataset(settings.dataset), load_labels(settings.labels))
    check_selection(head.dataset.cases(), settings.case, settings.tag)
    # In a merge queue or on the default branch, the change has been reviewed and let through.
    reviewed = bool(context and (context.merged or OVERRIDE_LABEL in context.labels))
    footing = Footing(head, scratch, allowed=settings.allow_weakening or reviewed)
    try:
        revision, footing.trouble = _base_or_stand_in(settings, context, scratch)
        if revision:
            base = _terms(revision, settings, head.dataset, given)
            footing.held, edits = _held_files(base, revision)
            footing.base, footing.revision = base, revision
            footing.weakenings = [*weakenings(base, head), *edits]
    except NoRevision as error:
        footing.blind = not (footing.allowed or stored)
        footing.trouble = (
            f"The base could not be read, so the dataset was not checked against it: {error}. "
            "Mend that and run again, or give --allow-weakening to go without the check."
        )
    if stored and not footing.base:
        footing.base = Terms(settings, stored.dataset, head.labels)
        footing.weakenings = weakenings(footing.base, head)
    return footing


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
    judge = base.settings.judge_model and (
        base.settings.judge_model.partition("=")[2] or base.settings.judge_model
    )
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


def _terms(revision: Revision, head: Settings, cases: Dataset, given: Mapping[str, Any]) -> Terms:
    def text(path: Path) -> str | None:
        data = revision.read(path)
        return None if data is None else data.decode("utf-8-sig", errors="replace")

    config = text(CONFIG)
    try:
        settings = parse_settings(config or "", CONFIG.name, given)
        own = parse_settings(config or "", CONFIG.name, {})
    except BadInput:
        # This may be the change that repairs it.
        settings = own = head
    dataset = text(settings.dataset)
    # A flag that points the same gate at a new file must not shed the cases of the old one.
    if dataset is None and settings.name == own.name and (dataset := text(own.dataset)) is not None:
        settings = settings.model_copy(update={"dataset": own.dataset})
    if dataset is None:
        # The change adds the gate, so there are no earlier terms to hold it to.
        return Terms(head.model_copy(update={"model": settings.model} if config else {}), Dataset({}))
    return Terms(settings, salvage_dataset(dataset, cases), salvage_labels(text(settings.labels) or ""))
