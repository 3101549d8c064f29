import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fork.errors import BadInput
from fork.overlay.refs import parse_ref
from fork.overlay.series import Series, SeriesEntry
from fork.overlay.textfile import TextFile
from fork.overlay.upstream_map import UpstreamMap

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
