from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given
from hypothesis import strategies as st

from gate.store.edits import Edits

texts = st.lists(st.sampled_from([b"a b", b"a c", b"d", b"", b"\xff", b"\0"]), max_size=6).map(b"\n".join)


def between(folder, old, new):
    for side, files in {"old": old, "new": new, "mix": {}}.items():
        (folder / side).mkdir()
        for name, data in files.items():
            if data is not None:
                (folder / side / name).write_bytes(data)
    return Edits(folder / "old", folder / "new", {*old, *new})


def without(edits, folder, name, undone):
    edits.write(name, folder / "mix", set(undone))
    return path.read_bytes() if (path := folder / "mix" / name).exists() else None


@given(st.none() | texts, st.none() | texts)
def test_all_edits_taken_back_is_the_old_file_and_none_is_the_new(old, new):
    with TemporaryDirectory() as name:
        edits = between(folder := Path(name), {"f": old}, {"f": new})
        assert bool(edits.by_file) == (old != new)
        for own in edits.by_file.values():
            assert [without(edits, folder, "f", undone) for undone in (own, [])] == [old, new]


def test_each_line_of_a_rewritten_block_is_taken_back_alone(tmp_path):
    old, new = b"Be kind to all.\r\nUse the tools.", b"A new rule.\nBe kind to most.\nUse the tools.\nLast."
    edits = between(tmp_path, {"f": old}, {"f": new})
    added, changed, last = edits.by_file["f"]
    assert (added.line, changed.line, last.line) == (1, 2, 4)
    mixed = without(edits, tmp_path, "f", [changed])
    assert mixed.splitlines() == [b"A new rule.", b"Be kind to all.", b"Use the tools.", b"Last."]


def test_a_moved_file_has_only_its_changed_lines_and_a_lock_file_is_one_edit(tmp_path):
    old = {"a.txt": b"1\n2\n3\n4\n", "uv.lock": b"x\nsame\ny\n", ".env": b"A=1"}
    edits = between(tmp_path, old, {"b.txt": b"1\n2\nthree\n4\n", "uv.lock": b"X\nsame\nY\n"})
    assert {name: [edit.line for edit in own] for name, own in edits.by_file.items()} == {
        "a.txt": [1],
        "b.txt": [3],
        "uv.lock": [1],
    }
    assert without(edits, tmp_path, "b.txt", edits.by_file["b.txt"]) == old["a.txt"]
