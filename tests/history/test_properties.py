from functools import partial

from hypothesis import given, settings
from hypothesis import strategies as st

from fork.git.commits import Commit
from fork.git.files import REGULAR, TreeEntry
from fork.history.content.changes import find_hunks
from fork.history.content.file_versions import Version, code_lines, differences
from fork.history.index.graph import Graph

# Few distinct lines, so that repeats and moves are the rule.
LINES = [b"a()\n", b"  a()\n", b"b = 1\n", b"}\n", b"\n", b"# note\n", b"c()\r\n", b"\x0c\n", b"d"]
texts = st.lists(st.sampled_from(LINES), max_size=14).map(b"".join)


@settings(max_examples=400)
@given(texts, texts)
def test_the_differences_turn_one_text_into_the_other(old, new):
    rebuilt = old
    for before, after in reversed(list(differences(old, new))):
        rebuilt = rebuilt[: before.start] + new[after.start : after.end] + rebuilt[before.end :]
    assert rebuilt == new


@given(texts, st.sampled_from([b"", b"e()\n" * 3000]))
def test_each_line_is_code_or_not_whatever_paragraph_it_is_in(text, long_paragraph):
    lines = (text + long_paragraph).split(b"\n")
    assert code_lines(text + long_paragraph) == [x for line in lines for x in code_lines(line)]


@settings(max_examples=400)
@given(texts, texts)
def test_every_change_has_hunks_that_tell_its_two_sides_apart(old, new):
    before, after = (
        Version(TreeEntry(REGULAR, text.hex() or "0"), partial(bytes, text)) for text in (old, new)
    )
    hunks = find_hunks("file", before, after)
    assert bool(hunks) == (old != new)
    for hunk in hunks:
        assert (hunk.read(before), hunk.read(after)) == ((0, 1), (1, 0))


@given(st.lists(st.lists(st.integers(0, 30), max_size=3), min_size=1, max_size=20))
def test_the_graph_agrees_with_walking_the_parents(choices):
    commits, ancestors = [], {}
    for index, picked in enumerate(choices):
        parents = list(dict.fromkeys(str(choice % index) for choice in picked if index))
        commits.append(Commit(str(index), parents, 0, 0, "", ""))
        ancestors[str(index)] = {str(index)}.union(*(ancestors[parent] for parent in parents))
    graph = Graph(commits)
    for tip, expected in ancestors.items():
        assert {oid for oid in ancestors if graph.contains(tip, oid)} == expected
        assert all(list(graph.route(oid, tip))[-1][0] == oid for oid in expected)
