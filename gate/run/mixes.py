"""A scratch checkout of the head, in which any of its edits can be taken back."""

import os
from pathlib import Path

from gate.agents.fakes import find_marks
from gate.agents.manifests import meaning
from gate.dataset.config import CONFIG, MAX_CONFIG, parse_settings, with_files
from gate.dataset.settings import Settings
from gate.dataset.tools import Fake
from gate.run.plan import Plan
from gate.run.sides import Mix
from gate.store.checkout import Checkout
from gate.store.edits import Edits, own_files
from gate.store.files import read_text
from gate.verdict.culprits import Undone

_NO_CODE = (".toml", ".json", ".jsonl", ".md", ".txt")


class Mixes:
    def __init__(self, plan: Plan, deadline: float) -> None:
        assert plan.revision and plan.base
        self._plan, self._deadline, top, settings = plan, deadline, plan.revision.top, plan.head.settings
        # The cases are the same in every mix, and the gate's own files are no edits.
        ours = (settings.dataset, settings.labels, settings.out, settings.baseline, settings.cache_dir)
        left_out = tuple(f"{os.path.relpath(path.resolve(), top)}/" for path in ours if path)
        names = {*own_files(top), *(file.as_posix() for file in plan.revision.files())}
        self._edits = Edits(plan.checkout.base, top, (n for n in names if not f"{n}/".startswith(left_out)))
        self.edits: Undone = frozenset(edit for edits in self._edits.by_file.values() for edit in edits)
        self._fakes = [*with_files(settings).fakes, *with_files(plan.base.settings, plan.checkout).fakes]
        self._checkouts = 0
        self._checkout: Checkout | None = None
        self._undone = self.edits

    def write(self, undone: Undone) -> Mix:
        """The last mix must no longer be running."""
        plan = self._plan
        if self._checkout is None:
            self._checkouts += 1
            self._checkout, self._undone = plan.check_out(f"mix-{self._checkouts}"), self.edits
        checkout, changed = self._checkout, {edit.file for edit in undone ^ self._undone}
        # If this fails part of the way, the next mix starts from a new checkout.
        self._checkout = None
        for name in sorted(changed):
            self._edits.write(name, checkout.base, undone)
        manifests = [path for path in plan.manifests if _meaning(path) != _meaning(checkout.place(path))]
        # Installing packages changes a checkout.
        self._checkout, self._undone = None if manifests else checkout, undone
        config = checkout.place(Path.cwd()) / CONFIG
        text = read_text(config, MAX_CONFIG) if config.exists() else ""
        settings = with_files(parse_settings(text, CONFIG.name, plan.settings.flags), checkout)
        settings = settings.model_copy(
            update={"fakes": [*settings.fakes, *self._lost_fakes(settings, checkout)]}
        )
        # They were read from this folder as it was.
        find_marks.cache_clear()
        return Mix(settings, checkout, manifests, self._deadline)

    def _lost_fakes(self, settings: Settings, checkout: Checkout) -> list[Fake]:
        """A mix may have a tool from one side and the settings of the other. It must not run for real."""
        lost = [fake for fake in self._fakes if all(own.tool != fake.tool for own in settings.fakes)]
        files = (checkout.base / name for name in self._edits.by_file if lost and not name.endswith(_NO_CODE))
        texts = [file.read_bytes() for file in files if file.is_file()]
        return [fake for fake in lost if any(fake.tool.encode() in text for text in texts)]


def _meaning(path: Path) -> str:
    return meaning(path.name, path.read_bytes() if path.is_file() else b"")
