from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.checks.matching import mismatch, validate_pattern
from gate.checks.pairing import best_pairing

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("pattern", "accepted", "refused"),
    [
        (2, [2, 2.0, "2", "2.0"], [3, "02", "two", None, [2], float("nan")]),
        (1, [1], [True]),
        (True, [True], [1, "true"]),
        ("2", ["2"], [2]),
        (2**53 + 1, [str(2**53 + 1)], [float(2**53)]),
        ({"a": None}, [{"a": None}], [{}, {"a": None, "b": 1}]),
        ([1, 2], [[1, "2"]], [[2, 1], [1], [1, 2, 3]]),
        ({"a": {"$optional": 1}}, [{}, {"a": 1}], [{"a": 2}, {"a": None}]),
        ({"a": {"$absent": True}}, [{}], [{"a": None}]),
        ({"a": {"$present": True}}, [{"a": None}], [{}]),
        ({"$any_of": ["x", {"$min": 5}]}, ["x", 5], ["y", 4]),
        ({"$regex": "^10"}, ["1043", 1043], ["x10", None, ["10"]]),
        ({"$contains": "shelley"}, ["Mary Shelley", ["shelley"]], ["Mary", 3]),
        ({"$loose": "The Hobbit"}, ["hobbit", " the  HOBBIT."], ["Hobbits"]),
        ({"$near": 0.3, "$tolerance": 0.1}, [0.4, "0.2"], [0.41, True]),
        ({"$min": 1, "$max": 5}, [1, 5], [0, 5.1, "x"]),
        ({"$subset": {"a": {"$subset": {"b": 1}}}}, [{"a": {"b": 1, "c": 2}, "d": 3}], [{"a": {}}, []]),
        ({"$any_order": [{"$any_of": [1, 2]}, 1]}, [[1, 2], [2, 1]], [[2, 2], [1, 2, 1]]),
        ({"$equals": {"$ref": 1}}, [{"$ref": 1}], [{"$ref": True}]),
    ],
)
def test_what_a_pattern_accepts(pattern, accepted, refused):
    validate_pattern(pattern)
    assert [value for value in accepted if mismatch(pattern, value)] == []
    assert [value for value in refused if not mismatch(pattern, value)] == []


def test_a_mismatch_names_its_place():
    assert (
        mismatch({"legs": [{"to": "SEA"}]}, {"legs": [{"to": "LAX"}]})
        == 'legs[0].to is "LAX"; expected "SEA"'
    )


@given(VALUES, VALUES)
def test_a_plain_value_matches_itself_and_agrees_with_equals(one, other):
    assert mismatch(one, one) is None
    assert (mismatch(one, other) is None) == (mismatch({"$equals": one}, other) is None)


@given(st.lists(st.lists(st.integers(0, 4), unique=True), max_size=5))
def test_no_pairing_is_larger_than_the_best(options):
    paired = best_pairing(options)
    assert len(set(paired.values())) == len(paired)
    assert all(found in options[wanted] for wanted, found in paired.items())
    orders = permutations(range(5), len(options))
    assert len(paired) == max(sum(map(list.__contains__, options, order)) for order in orders)
