import json
import random
from collections import defaultdict
from itertools import product
from math import comb, exp, inf
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.simulation import REFERENCE, simulate
from gate.verdict.decide import decide
from gate.verdict.evidence import ONE_CASE, WHOLE_SUITE, below_floor, worse_than_base
from gate.verdict.ledger import Ledger, Rule
from gate.verdict.rates import interval, pass_hat
from gate.verdict.schedule import Schedule
from gate.verdict.sensitivity import blind_above
from gate.verdict.trials import Request

TAU = Path(__file__).parents[3] / "shared/data/tau-bench-airline/gpt-4o-airline.json"


def mean_ratio(evidence, trials, p):
    return sum(
        comb(trials, k) * p**k * (1 - p) ** (trials - k) * exp(evidence(k, trials - k))
        for k in range(trials + 1)
    )


@given(st.integers(0, 40), st.floats(0.05, 0.99), st.floats(0, 1))
def test_evidence_against_a_floor_that_holds_does_not_grow(trials, floor, above):
    rate = floor + (1 - floor) * above
    assert mean_ratio(lambda passed, failed: below_floor(passed, failed, floor), trials, rate) <= 1 + 1e-9


@given(st.integers(0, 40), st.floats(0, 0.5), st.sampled_from([ONE_CASE, WHOLE_SUITE]))
def test_evidence_against_a_head_that_is_no_worse_does_not_grow(pairs, loses, alternatives):
    assert mean_ratio(lambda lost, won: worse_than_base(lost, won, alternatives), pairs, loses) <= 1 + 1e-9


ODDS = st.sampled_from([None, 0.3, 0.8, 1])


@given(st.lists(st.tuples(st.integers(0, 3), ODDS, ODDS), min_size=1, max_size=30), st.booleans())
def test_the_lowest_bars_that_cases_ever_have_spend_no_more_than_the_error_budget(cases, has_base):
    ledger, lowest = Ledger({str(case): Rule() for case in range(len(cases))}, 3, 0.01, has_base), {}
    for side in ("head", "base")[: 1 + has_base]:
        for case, (failed, head_odds, base_odds) in enumerate(cases):
            for trial in range(3):
                outcome = "fail" if trial < failed and side == "head" else "pass"
                odds = head_odds if side == "head" else base_odds
                ledger.record(Request(str(case), side, trial + 1), outcome, odds=odds)
            ledger.update()
            for each in ledger.rules.keys() - ledger.unscreened.keys():
                for test, bar in enumerate(ledger.bars(each)[2:4]):
                    lowest[each, test] = min(lowest.get((each, test), inf), inf if bar is None else bar)
    assert sum(exp(-bar) for bar in [*lowest.values(), *[ledger.suite_bar] * has_base]) <= 0.01 + 1e-12


def red_share(base, head, times=200, **options):
    rng = random.Random(1)
    runs = [simulate(base, head, rng, **options) for _ in range(times)]
    assert not any(run.undecided for run in runs)
    return sum(run.red for run in runs) / times


def test_cases_that_sit_exactly_on_their_floors_are_seldom_red():
    assert red_share([0.5] * 4, [0.5] * 4, 300) <= 0.01
    assert red_share(None, [0.9] * 4, 300) <= 0.01


@pytest.mark.parametrize("options", [{}, {"warm": False}, {"hurry": True}, {"shared_luck": 0.7}], ids=str)
def test_real_falls_are_red(options):
    assert red_share(REFERENCE, [0.05, *REFERENCE[1:]], 30, **options) == 1
    assert red_share(REFERENCE, [rate * 0.85 for rate in REFERENCE], 30, **options) >= 0.9


@settings(max_examples=150)
@given(st.randoms(use_true_random=True), st.booleans(), st.booleans(), st.integers(1, 4))
def test_any_run_ends_asks_nothing_twice_and_is_not_green_with_an_unscored_trial(rng, has_base, hurry, runs):
    rules = {
        str(n): Rule(new=rng.random() < 0.2, waived=rng.random() < 0.2) for n in range(rng.randint(1, 6))
    }
    rates = defaultdict(lambda: rng.choice([0, 0.3, 0.6, 0.9, 1, 1]))
    ledger = Ledger(rules, runs, 0.01, has_base)
    schedule, asked, unscored = Schedule(ledger, hurry), [], False
    while requests := schedule.next():
        asked += requests
        assert len(asked) == len(set(asked)) < 3000
        for request in requests:
            outcome = "pass" if rng.random() < rates[request[:2]] else "fail"
            if rng.random() < 0.02:
                outcome = "unscored" if request.side == "head" or rng.random() < 0.5 else None
            unscored |= outcome == "unscored" and not request.if_free
            ledger.record(request, outcome)
    statuses = {decision.status for decision in decide(ledger).values()}
    assert ledger.red() == bool(statuses & {"regressed", "failing"})
    assert ledger.red() or unscored == ("undecided" in statuses)
    assert ledger.red() or unscored or all(table.length >= runs for table in ledger.tables.values())


def test_the_stated_blind_spot_is_where_half_of_falls_are_caught():
    ledger = Ledger({"0": Rule()}, 3, 0.01, True)
    for trial in (1, 2, 3):
        ledger.record(Request("0", "head", trial), "pass")
    ledger.update()
    edge = blind_above(ledger)
    assert red_share([1], [edge - 0.05], 400) > 0.5 > red_share([1], [edge + 0.05], 400)


def test_the_blind_spot_is_smaller_only_where_every_case_has_odds():
    def edge(*odds):
        ledger = Ledger({str(case): Rule() for case in range(len(odds))}, 3, 0.01, True)
        for case, trial in product(range(len(odds)), (1, 2, 3)):
            ledger.record(Request(str(case), "head", trial), "pass", odds=odds[case])
        ledger.update()
        return blind_above(ledger, in_call=True)

    assert (edge(None), edge(1, None)) == (None, None)
    above, below = (red_share([1], [edge(1) + by], 300, falls_in="calls") for by in (0.05, -0.05))
    assert below > 0.5 > above


def test_odds_find_a_mild_fall_in_a_call():
    assert red_share([0.99], [0.75], falls_in="calls") > 0.8 > 0.4 > red_share([0.99], [0.75])


def test_odds_that_cry_wolf_are_no_evidence(monkeypatch):
    monkeypatch.setattr("benchmarks.simulation.told_odds", lambda *_: {"base": [1] * 5, "head": [0.2] * 5})
    assert red_share([0.7] * 5, [0.7] * 5, 300, falls_in="calls") <= 0.01


def test_intervals_match_published_values():
    assert [interval(0, 3), interval(3, 3), interval(81, 263)] == [(0, 0.562), (0.438, 1), (0.255, 0.366)]


@pytest.mark.skipif(not TAU.exists(), reason="needs the tau-bench runs")
def test_pass_hat_k_matches_tau_bench():
    rewards = defaultdict(list)
    for run in json.loads(TAU.read_text()):
        rewards[run["task_id"]].append(run["reward"])
    counts = [(int(sum(each)), len(each)) for each in rewards.values()]
    assert [round(pass_hat(counts, k), 3) for k in (1, 2, 3, 4)] == [0.420, 0.273, 0.220, 0.200]
