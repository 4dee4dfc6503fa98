import pytest

from benchmarks.comparisons import measure, scenarios
from gate.verdict.comparison import Contest, Outcome


@pytest.mark.parametrize("name", [name for name in scenarios() if "equal" in name and "50 cases" not in name])
def test_equal_models_are_seldom_called_different(name):
    assert measure(scenarios()[name], 100)[0] <= 0.05


def test_extra_trials_settle_what_three_cannot():
    claimed, trials = measure(scenarios()["5 cases, 90% against 60%"], 100)
    assert claimed > 0.8 and 30 < trials < 150


def test_trials_that_cannot_differ_count_once_and_are_not_repeated():
    def same(passed):
        return {"a": {n: Outcome(passed, "the same", 10, None, n) for n in range(1, 21)}}

    contest = Contest({"good": same(True), "bad": same(False)}, 20)
    found = contest.comparison()
    assert contest.wanted(20) == {}
    assert (found.differences[0].lost, found.differences[0].better) == (1, None)
    good = found.models[0]
    assert (good.tokens, good.dollars, good.median_seconds, good.p95_seconds) == (10, None, 10.5, 19)
