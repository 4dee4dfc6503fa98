"""Finds the edits that broke a case, by taking parts of the change back. docs/culprits.md has the method."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from enum import Enum
from itertools import count, groupby
from math import log
from typing import NamedTuple

from gate.store.edits import Edit
from gate.verdict.changes import diff
from gate.verdict.evidence import rates_differ
from gate.verdict.rates import observed
from gate.verdict.results import Cause, Search

# The edits that are taken back. With none it is the head, and with all it is the base.
Undone = frozenset[Edit]
# How sure a step of the search has to be, as log odds. It begins again, surer, if its proof fails.
_CAUTION = (2.0, 4.0, 7.0, 12.0)
_MOST_LOOKS = 24
# A cause is named once the trials with it and without it are 100 times likelier if their rates differ.
_PROOF, _PROOF_TRIALS = log(100), (6, 12, 24, 48)
# Edits that only run together are a cause if they lie in this few places.
_MOST_PLACES = 3
_MOST_PARTNERS, _MOST_TRIED_ALONE = 3, 24


class Look(NamedTuple):
    """One trial of the case, with some edits taken back."""

    passed: bool
    # It went wrong in a way that the head never did, as code does that lacks a part of itself.
    is_strange: bool = False
    # Equal for trials that could not have differed.
    same_as: str | None = None


class State(Enum):
    MENDED, STILL_FAILS, DOES_NOT_RUN = range(3)


class Fall(NamedTuple):
    """What the run found: how many trials passed of how many, and those that only the head failed."""

    base: tuple[int, int]
    head: tuple[int, int]
    lost: Sequence[int]


class CulpritSearch:
    def __init__(
        self, edits: Undone, fall: Fall, replay: Callable[[Undone, list[int]], Awaitable[dict[int, Look]]]
    ) -> None:
        self._edits, self._fall, self._replay = edits, fall, replay
        self._good, self._bad = ((passed + 0.5) / (trials + 1) for passed, trials in (fall.base, fall.head))
        self._looks: dict[Undone, dict[int, Look]] = defaultdict(dict)
        self._states: dict[Undone, State] = {}
        self._caution = _CAUTION[0]
        self._causes: list[Cause] = []
        self._unproven: set[Undone] = set()
        # Each of these mends the case when it is taken back.
        self.fixes: list[Undone] = []

    async def run(self, hints: Sequence[Undone] = ()) -> None:
        """`hints` mended other cases. It may be cancelled at any point, and `report` still holds."""
        for self._caution in _CAUTION:
            known = await self._first_to_mend(hint for hint in hints if hint not in self._unproven)
            fix = await self._pruned(known) if known else await self._smallest_fix(self._edits)
            if fix and await self._prove(fix):
                return await self._find_partners()
            self._unproven.update(filter(None, [known, fix]))
        return None

    def report(self, stopped: str | None = None) -> Search:
        if self._causes:
            return Search(causes=self._causes, together=len(self.fixes) > 1)
        mended = (undone for undone, state in self._states.items() if state is State.MENDED and undone)
        suspects = min(
            (undone for undone in mended if undone not in self._unproven), key=len, default=self._edits
        )
        in_vain = (undone for undone, state in self._states.items() if state is State.STILL_FAILS)
        ruled_out = max(in_vain, key=len, default=frozenset()) if suspects == self._edits else None
        ruled_out = self._edits - suspects if ruled_out is None else ruled_out
        if ruled_out == self._edits:
            return Search(stopped="the case failed even with every edit taken back")
        return Search(
            ruled_out=_places(ruled_out),
            suspects=_places(suspects - ruled_out),
            stopped=stopped or "no small part of the change made a clear difference",
        )

    async def _run(self, undone: Undone, trials: Iterable[int]) -> list[Look]:
        looks, trials = self._looks[undone], list(trials)
        if missing := [trial for trial in trials if trial not in looks]:
            looks |= await self._replay(undone, missing)
        return [looks[trial] for trial in trials]

    async def _state(self, undone: Undone) -> State:
        """A sequential test between the base's rate and the head's. Trials that the head lost tell most."""
        looks = self._looks[undone]
        order = (trial for source in (self._fall.lost, count(1)) for trial in source if trial not in looks)
        while True:
            plain = [look.passed for look in looks.values() if not look.is_strange]
            odds = sum(plain) * log(self._good / self._bad)
            odds += plain.count(False) * log((1 - self._good) / (1 - self._bad))
            if len(looks) - len(plain) > max(1, len(plain)):
                self._states[undone] = State.DOES_NOT_RUN
            elif abs(odds) >= self._caution or len(looks) >= _MOST_LOOKS:
                self._states[undone] = State.MENDED if odds > 0 else State.STILL_FAILS
            else:
                await self._run(undone, [next(order)])
                continue
            return self._states[undone]

    async def _mends(self, undone: Undone) -> bool:
        return await self._state(undone) is State.MENDED

    async def _first_to_mend(self, choices: Iterable[Undone]) -> Undone | None:
        for undone in choices:
            if undone and await self._mends(undone):
                return undone
        return None

    async def _smallest_fix(self, among: Undone) -> Undone | None:
        # Most changes have one culprit, so a half that does not hold it says enough about the other.
        left = among
        while len(left) > 1:
            first, second = _halves(left)
            if (state := await self._state(first)) is State.DOES_NOT_RUN:
                break
            left = first if state is State.MENDED else second
        start = await self._first_to_mend([left, among])
        return start and await self._pruned(await self._needed(start, frozenset()))

    async def _needed(self, among: Undone, besides: Undone) -> Undone:
        """Those that have to be taken back besides the others, given that all of them together will do."""
        if len(among) == 1:
            return among
        first, second = _halves(among)
        for half in (first, second):
            if await self._mends(half | besides):
                return await self._needed(half, besides)
        first = await self._needed(first, besides | second)
        return first | await self._needed(second, besides | first)

    async def _pruned(self, fix: Undone) -> Undone:
        """Harmless edits that need each other, as a renaming's do, can only leave a fix together."""
        if len(fix) == 1:
            return fix
        parts = [*_singles(fix), *_blocks(fix)]
        smaller = await self._first_to_mend(fix - part for part in parts)
        if not smaller and (alone := await self._harmful_alone(fix)) != fix:
            smaller = await self._first_to_mend(part for part in (alone, *parts) if part != fix)
        return await self._pruned(smaller) if smaller else fix

    async def _harmful_alone(self, fix: Undone) -> Undone:
        """The edits of a fix that break the case even when its others are taken back."""
        return frozenset(
            [edit for edit in sorted(fix) if await self._state(fix - {edit}) is State.STILL_FAILS]
        )

    async def _prove(self, fix: Undone) -> bool:
        alone = fix if len(fix) == 1 else await self._harmful_alone(fix)
        units = list(_singles(alone))
        if (tangled := fix - alone) and len(_blocks(tangled)) <= _MOST_PLACES:
            units.append(tangled)
        before = len(self._causes)
        for unit in units:
            self._causes += await self._evidence(fix, unit)
            if len(self._causes) > before and fix not in self.fixes:
                self.fixes.append(fix)
        return fix in self.fixes

    async def _evidence(self, fix: Undone, unit: Undone) -> list[Cause]:
        """On trials in their own order, and not on those that were picked because the head lost them."""
        for size in _PROOF_TRIALS:
            without = await self._run(fix, range(1, size + 1))
            if not await self._mends(fix):
                break
            with_it = await self._run(fix - unit, range(1, size + 1))
            if await self._state(fix - unit) is not State.STILL_FAILS:
                break
            better, worse = (sum(look.passed for look in looks) for looks in (without, with_it))
            if better > worse and rates_differ(better, worse, size) >= _PROOF:
                return [_cause(block, without, with_it) for block in _blocks(unit)]
        return []

    async def _find_partners(self) -> None:
        """Edits may harm only together. Taking back any one of those mends the case."""
        while len(self.fixes) < _MOST_PARTNERS and (rest := self._edits.difference(*self.fixes)):
            if (state := await self._state(rest)) is State.MENDED:
                fix = await self._smallest_fix(rest)
            elif state is State.DOES_NOT_RUN:
                # The culprit uses something new, and the harm may be in there. Lines that only moved go last.
                moved = {_words(edit.texts[0]) for edit in self._edits}
                near = sorted(rest, key=lambda edit: (_words(edit.texts[1]) in moved, edit))
                fix = await self._first_to_mend(frozenset([edit]) for edit in near[:_MOST_TRIED_ALONE])
            else:
                return
            if not (fix and await self._prove(fix)):
                return


def _halves(edits: Undone) -> tuple[Undone, Undone]:
    """Split between files where it can be, else between blocks, and as evenly as that allows."""
    listed = sorted(edits)
    cuts = range(1, len(listed))
    between_blocks = [at for at in cuts if listed[at - 1][:2] != listed[at][:2]] or cuts
    between_files = [at for at in cuts if listed[at - 1].file != listed[at].file]
    middle = between_blocks[len(between_blocks) // 2]
    at = min(between_files, key=lambda at: abs(at - middle), default=middle)
    return frozenset(listed[:at]), frozenset(listed[at:])


def _words(line: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", line))


def _singles(edits: Undone) -> Iterator[Undone]:
    return (frozenset([edit]) for edit in sorted(edits))


def _blocks(edits: Undone) -> list[Undone]:
    return [frozenset(block) for _, block in groupby(sorted(edits), key=lambda edit: edit[:2])]


def _places(edits: Undone) -> list[str]:
    spans = ((min(block), max(block)) for block in _blocks(edits))
    return [f"{a.file}:{a.line}" + f"-{b.line}" * (b.line > a.line) for a, b in spans]


def _cause(block: Undone, without: list[Look], with_it: list[Look]) -> Cause:
    # A line that was removed has only the number of the next one.
    first, last = min(block), max((edit for edit in block if edit.new is not None), default=min(block))
    old, new = zip(*(edit.texts for edit in sorted(block)), strict=True)
    return Cause(
        file=first.file,
        line=first.line,
        last_line=last.line,
        diff=diff("".join(old), "".join(new))
        if any((*old, *new))
        else ["(the change to this file as a whole)"],
        without=observed([(look.passed, look.same_as) for look in without]),
        with_it=observed([(look.passed, look.same_as) for look in with_it]),
    )
