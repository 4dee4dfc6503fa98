"""The search alone, on agents that are only a rule about which edits they have."""

import asyncio
import random
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from gate.store.edits import Edit
from gate.verdict.culprits import CulpritSearch, Fall, Look

EDITS = [Edit(f"file{n // 6}", n // 2, n, n + 1, b"old", b"new") for n in range(20)]
numbers = st.lists(st.integers(0, 19), min_size=5, max_size=5, unique=True)


def search(rate, seed=0, most_trials=10_000):
    """`rate` takes the numbers of the edits that are kept, and gives None if that does not run."""
    trials = []

    async def replay(undone, wanted):
        trials.extend(wanted)
        if len(trials) > most_trials:
            raise TimeoutError
        kept = {edit.row for edit in EDITS if edit not in undone}
        chance = rate(kept)
        luck = {n: random.Random(repr([seed, sorted(kept), n])).random() for n in wanted}
        return {n: Look(luck[n] < (chance or 0), chance is None) for n in wanted}

    searching = CulpritSearch(frozenset(EDITS), Fall((8, 8), (0, 8), range(1, 9)), replay)
    with suppress(TimeoutError):
        asyncio.run(searching.run())
    report = searching.report()
    return {line - 1 for cause in report.causes for line in range(cause.line, cause.last_line + 1)}, report


@given(numbers)
def test_one_culprit_is_found_among_pairs_of_edits_that_only_run_together(picked):
    culprit, a, b, c, d = picked

    def rate(kept):
        return (
            None if (a in kept) != (b in kept) or (c in kept) != (d in kept) else float(culprit not in kept)
        )

    assert search(rate)[0] == {culprit}


@given(numbers, st.sampled_from([any, all]))
def test_two_culprits_are_both_named_with_how_they_harm(picked, needed):
    found, report = search(lambda kept: float(not needed(n in kept for n in picked[:2])))
    assert (found, report.together) == (set(picked[:2]), needed is all)


@given(numbers)
def test_harm_inside_something_new_is_found_with_the_line_that_uses_it(picked):
    harm, definition, use, *_ = picked

    def rate(kept):
        return None if use in kept and definition not in kept else float(not {harm, use} <= kept)

    assert search(rate)[0] == {harm, use}


def test_luck_seldom_makes_a_harmless_edit_a_cause():
    found = [search(lambda kept: 0.3 if 7 in kept else 0.9, seed)[0] for seed in range(200)]
    assert sum(each == {7} for each in found) >= 180
    assert sum(bool(each - {7}) for each in found) <= 2
    assert sum(bool(search(lambda _: 0.5, seed)[0]) for seed in range(200)) <= 4


def test_a_search_that_is_cut_short_names_no_cause_and_says_how_far_it_came():
    found, report = search(lambda kept: float(1 not in kept), most_trials=1)
    assert not found
    assert "file0:1-2" in report.suspects and "file3:19-20" in report.ruled_out


def test_nothing_is_ruled_out_if_the_base_itself_fails_now():
    _, report = search(lambda _: 0)
    assert (report.causes, report.ruled_out) == ([], [])
    assert "every edit taken back" in report.stopped
