import codecs
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fork.errors import BadInput
from fork.overlay.series import Series, SeriesEntry
from fork.overlay.textfile import TextFile
from fork.overlay.upstream_map import UpstreamMap, parse_ref

STYLES = [
    lambda text: text.encode(),
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: codecs.BOM_UTF8 + text.encode(),
    lambda text: text.rstrip().encode(),
]


@pytest.mark.parametrize("save", STYLES)
def test_series_edits_keep_the_style(save):
    series = Series(save("a#1.patch\t-p0 -R # why\n\n# about b\nb\n#retiring:\tc -p 2\n"))
    assert [entry[:4] for entry in series.entries.values()] == [
        ("a#1.patch", 0, True, False),
        ("b", 1, False, False),
        ("c", 2, False, True),
    ]
    series.set_retiring("a#1.patch", True)
    series.set_retiring("c", False)
    series.insert(SeriesEntry("new", 0), before="b")
    series.insert(SeriesEntry("last"))
    edited = "# retiring: a#1.patch\t-p0 -R # why\n\nnew -p0\n# about b\nb\nc -p 2\nlast\n"
    assert series.render() == save(edited)


@pytest.mark.parametrize("save", STYLES)
def test_map_edits_keep_the_style(save):
    mapping = UpstreamMap(save("a\tABCDEF0 PR:7 # how\nb\tnone watch=pr:8\na\t1234567\n"))
    assert [ref.value for ref in mapping.refs("a")] == ["abcdef0", "7", "1234567"]
    mapping.set("a", [parse_ref("pr:9")])
    mapping.remove(["b"])
    mapping.set("c", [parse_ref("none")], "two\nlines")
    assert mapping.render() == save("a\tpr:9 # how\nc\tnone  # two lines\n")


@pytest.mark.parametrize(
    ("reader", "line", "said"),
    [
        (Series, "a", "already listed on line 1"),
        (Series, "my fix.patch", "is not an option"),
        (Series, "../up.patch", "cannot be a patch's name"),
        (Series, "<<<<<<< HEAD", "merge conflict"),
        (Series, "b\0", "NUL"),
        (Series, "caf\udce9.patch", "not plain UTF-8"),
        (UpstreamMap, "b", "has no REF"),
        (UpstreamMap, "b abc12", "names no upstream change"),
        (UpstreamMap, "b none abcdef0", "`none` stands beside"),
    ],
)
def test_a_bad_line_is_named(reader, line, said):
    first = "a" if reader is Series else "a none"
    with pytest.raises(BadInput, match=f":2: .*{said}"):
        reader(f"{first}\n{line}\n".encode(errors="surrogateescape"))


@pytest.mark.parametrize(
    ("word", "kind", "value"),
    [
        ("https://github.com/a/b/pull/12/files#diff-1", "pull", "12"),
        ("https://github.com/a/b/pull/12/commits/ABCDEF0", "commit", "abcdef0"),
        ("https://github.com/a/b/commit/abcdef0.patch", "commit", "abcdef0"),
        ("https://gitlab.com/a/sub/b/-/merge_requests/12", "pull", "12"),
        ("https://gitlab.com/a/b/-/merge_requests/12/diffs?commit_id=abcdef0", "commit", "abcdef0"),
        ("https://git.example.com/b.git/commit/src?h=1234567&id=abcdef0", "commit", "abcdef0"),
        ("https://git.example.com/?p=b.git;a=commitdiff;h=abcdef0;hp=1234567", "commit", "abcdef0"),
        ("https://b.example.com/b/+/abcdef0%5E%21/#F0", "commit", "abcdef0"),
        ("https://git.kernel.org/stable/c/abcdef0", "commit", "abcdef0"),
        ("https://git.kernel.org/linus/abcdef0", "commit", "abcdef0"),
        ("https://sourceforge.net/p/b/code/ci/abcdef0/", "commit", "abcdef0"),
        ("https://codeberg.org/a/b/pulls/12/files", "pull", "12"),
        ("https://bitbucket.org/a/b/pull-requests/12/diff", "pull", "12"),
        ("1234567", "commit", "1234567"),
    ],
)
def test_ref_spellings(word, kind, value):
    assert parse_ref(word)[:2] == (kind, value)


@given(
    st.binary().filter(
        lambda data: b"\0" not in data and data[:2] not in (b"\xff\xfe", b"\xfe\xff")
    )
)
def test_an_unedited_file_keeps_every_byte(data):
    assert TextFile(data, "f").render() == data


def test_damaged_utf_16_is_refused():
    with pytest.raises(BadInput, match="is not text"):
        Series(codecs.BOM_UTF16_BE + b"\x00a\xac")


COMMENTED = [
    "# Our patches\n\n# why a\n{a}  # OPS-1\n# why b\n# and more\n{b}\t# OPS-2\n{c}\n",
    "# Our patches\n{a}\n# why b\n{b}\n# why c\n{c}\n",
    "{a}\n# why b\n{b}\n\n# Backports\n\n{c}\n\n# the end\n",
    "# a: why a\n{a}\n# old.patch\n{b}\n# why c\n{c}\n",
    "# One patch a line, in apply order.\n# why a\n{a}\n{b}\n{c}\n",
]


def owners(text):
    """Each `why X` comment, and the patch that it stands over."""
    return re.findall(r"why (\w)\n(?:#.*\n)*(\w)", text.decode())


@pytest.mark.parametrize("save", STYLES)
@pytest.mark.parametrize("layout", COMMENTED)
@pytest.mark.parametrize("name", "abc")
def test_a_patch_that_leaves_and_comes_back_restores_every_byte(layout, name, save):
    data = save(layout.format(a="a", b="b", c="c"))
    series = Series(data)
    said = series.comments(name)
    series.remove([name])
    assert f"why {name}".encode() not in series.render()
    series = Series(series.render())
    series.insert(SeriesEntry(name), before=said.next, said=said)
    assert series.render() == data

    data = save(layout.format(a="a none", b="b none", c="c none"))
    mapping = UpstreamMap(data)
    said = mapping.comments(name)
    mapping.remove([name])
    mapping.put_back(name, [parse_ref("none")], said)
    assert mapping.render() == data


@given(st.sampled_from(COMMENTED), st.lists(st.permutations("abc"), min_size=1, max_size=3))
def test_comments_follow_their_patches_through_any_reordering(layout, orders):
    data = layout.format(a="a", b="b", c="c").encode()
    series = Series(data)
    for order in orders:
        series.reorder(order)
    assert list(series.entries) == orders[-1]
    assert sorted(owners(series.render())) == owners(data)
    assert sorted(series.render().split()) == sorted(data.split())


def test_a_new_patch_does_not_take_the_last_comment_for_its_own():
    series = Series(b"a\n# ask Ops before adding more\n")
    series.insert(SeriesEntry("b"))
    series.remove(["b"])
    assert b"ask Ops" in series.render()


def test_mapping_a_patch_anew_keeps_the_comments_of_all_its_lines():
    mapping = UpstreamMap(b"b none\na pr:1 # first\n# also\na pr:2 # second\n")
    mapping.set("a", [parse_ref("pr:3")])
    assert mapping.render() == b"b none\n# also\n# second\na pr:3 # first\n"
