"""Where hunks go, and when they go nowhere."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fork.git.files import EXECUTABLE, SYMLINK, File
from fork.patching.apply.in_memory import Rejected, apply_patch, apply_series
from fork.patching.apply.placement import Text
from tests.patching.trees import patch, patch_between, tree


def hunk(line, body):
    """`body` is words, each a line; one that starts with neither - nor + is context."""
    rows = [word if word[0] in "-+" else f" {word}" for word in body.split()]
    old, new = (sum(row[0] != other for row in rows) for other in "+-")
    return f"@@ -{line},{old} +{line},{new} @@\n" + "".join(f"{row}\n" for row in rows)


def of_f(*hunks):
    return patch("--- a/f\n+++ b/f\n" + "".join(hunks))


@pytest.mark.parametrize(
    ("hunks", "before", "after", "offsets"),
    [
        ([hunk(4, "p -x +y q")], "p x q p x q", "p x q p y q", []),
        ([hunk(1, "p -x +y q")], "0 0 p x q", "0 0 p y q", [2]),
        ([hunk(1, "p -x +y q")], "p x q 0 0 p y q", "p y q 0 0 p y q", []),
        ([hunk(1, "p q -x")], "p q x", "p q", []),
        ([hunk(1, "p q -x")], "0 p q x", "0 p q", [1]),
        ([hunk(3, "q -y +Y r"), hunk(1, "p -x +X q")], "p x q y r", "p X q Y r", []),
        ([hunk(1, "+x")], "p q", "p x q", []),
    ],
)
def test_a_hunk_takes_its_stated_line_or_its_only_match(hunks, before, after, offsets):
    applied = apply_patch(of_f(*hunks), tree(f=before))
    assert applied.changes == tree(f=after)
    assert [offset.lines for offset in applied.offsets] == offsets


@pytest.mark.parametrize(
    ("hunks", "before", "cause"),
    [
        ([hunk(2, "p -x +y q")], "p x q p x q", "hunk 1 of f is ambiguous.*lines 1 and 4"),
        ([hunk(1, "p -x +y q")], "p x Q", "has no line 'q'"),
        ([hunk(1, "p -x +y q")], "pp x q", "has no line 'p'"),
        ([hunk(1, "p -x +y q")], "p y q p x q", "already applied"),
        ([hunk(1, "p q +x")], "p q x", "already applied"),
        ([hunk(1, "p q +x")], "0 p q x", "already applied"),
        ([hunk(1, "p -x +y q"), hunk(4, "r +z")], "p x q r z", "hunk 2 of f looks already"),
        ([hunk(1, "p -x +y q"), hunk(2, "x -q +Q")], "p x q", "hunk 2 of f overlaps"),
        ([hunk(1, "p -x +y q"), hunk(4, "+z")], "0 p x q r", "no context"),
    ],
)
def test_anything_else_is_rejected_with_its_cause(hunks, before, cause):
    with pytest.raises(Rejected, match=cause):
        apply_patch(of_f(*hunks), tree(f=before))


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (File(b"x\r\n"), "line endings"),
        (File(b" x\n"), "whitespace"),
        (File(b"x\n", SYMLINK), "symlink"),
        (None, "does not exist"),
    ],
)
def test_a_file_that_is_nearly_right(file, cause):
    with pytest.raises(Rejected, match=cause):
        apply_patch(of_f(hunk(1, "-x +y")), {"f": file} if file else {})


def test_losing_the_last_newline_cannot_join_two_lines():
    with pytest.raises(Rejected):
        apply_patch(of_f(hunk(1, "-x +y") + "\\ No newline at end of file\n"), tree(f="x z"))


def test_a_copy_is_of_the_file_before_the_patch_and_reverts():
    text = "diff --git a/f b/f\n--- a/f\n+++ b/f\n" + hunk(1, "-x +y")
    change = patch(text + "diff --git a/f b/g\ncopy from f\ncopy to g\n")
    assert apply_series([change], tree(f="x")) == tree(f="y", g="x")
    assert apply_patch(change, tree(f="y", g="x"), reverse=True).changes == tree(f="x") | {
        "g": None
    }
    with pytest.raises(Rejected, match="not a copy"):
        apply_patch(change, tree(f="y", g="mine"), reverse=True)


def test_a_binary_delta_needs_the_very_file():
    data = bytes(range(256)) * 20
    change = patch_between({"f": File(data)}, {"f": File(data + b"!", EXECUTABLE)})
    assert b"\ndelta " in change.data
    assert apply_series([change], {"f": File(data)}) == {"f": File(data + b"!", EXECUTABLE)}
    with pytest.raises(Rejected, match="not the binary file"):
        apply_patch(change, {"f": File(data[::-1])})


def test_nothing_is_created_under_a_link_that_an_earlier_patch_made():
    link = patch_between({}, {"d": File(b"..", SYMLINK)})
    with pytest.raises(Rejected, match="lies under d, which is a symlink"):
        apply_series([link, patch_between({}, tree(**{"d/f": "x"}))], {})


@given(st.text("ab\n", max_size=12).map(str.encode))
def test_lines_are_counted_alike_before_and_after_the_file_is_indexed(data):
    text, lines = Text(data), data.splitlines(keepends=True)
    for line in [b"a\n", b"ab\n", b"\n", b"a"] * 20:
        assert text.has_twice(line) == (lines.count(line) > 1)
