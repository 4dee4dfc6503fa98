import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.agents.drift import drift
from gate.dataset.tools import ToolSpec


def compare(fake, real):
    return drift([ToolSpec(name="t", **fake)], {"t": ToolSpec(name="t", **real)})


def test_what_generators_add_or_reorder_is_not_drift():
    fake = {"properties": {"a": {"enum": [1, 2]}}, "required": ["a", "b"]}
    real = {"title": "Args", "required": ["b", "a"], "properties": {"a": {"title": "A", "enum": [2, 1]}}}
    real["properties"]["a"] |= {"$comment": "generated", "x-mcp-header": "A"}
    assert (
        compare({"parameters": fake, "description": "a b"}, {"parameters": real, "description": "a\n b\n"})
        == []
    )


@pytest.mark.parametrize(
    "real",
    [
        {"properties": {"title": {}}},
        {"required": ["a"]},
        {"default": {"title": "x"}},
        {"additionalProperties": False},
    ],
)
def test_anything_else_is(real):
    assert len(compare({"parameters": {}}, {"parameters": real})) == 1


def test_a_renamed_tool_is_drift_and_a_local_one_is_not():
    fakes = [ToolSpec(name="get_order"), ToolSpec(name="clock", mcp=False)]
    assert drift(fakes, {"get_orders": ToolSpec(name="get_orders")}) == [
        "get_order: the server has no tool of this name (it has get_orders)"
    ]


def test_a_property_called_title_is_no_keyword():
    fake, real = ({"parameters": {"dependentRequired": {"title": [name]}}} for name in "ab")
    assert len(compare(fake, real)) == 1


@given(st.integers(0, 500))
def test_the_changed_word_of_a_long_description_is_shown(length):
    [line] = compare({"description": "x" * length + "old"}, {"description": "x" * length + "new"})
    assert "old" in line and "new" in line
