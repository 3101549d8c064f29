"""Random trees and edits, with git as the judge."""

import re
import subprocess
import tempfile
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from fork.errors import BadInput
from fork.git.files import EXECUTABLE, REGULAR, SYMLINK, File
from fork.patching.apply.gnu_patch import lay_out, read_back
from fork.patching.apply.in_memory import Rejected, apply_patch, apply_series, updated
from fork.patching.apply.placement import Text
from fork.patching.apply.round_trip import round_trip
from fork.patching.parse.patch import reread
from fork.patching.rebase.series import PatchWithBase, rebase_series
from fork.patching.write import diff_trees
from tests.patching.trees import patch, patch_between

PATHS = st.sampled_from(["a", "b.py", "d/c", "d/e/f", "with space", "é", 'q"uote', "tab\there"])
ODD = [
    b"\n",
    b"}\n",
    b"dos\r\n",
    b"\x0c\n",
    b"a\rb\n",
    b"-- \n",
    b"++ x\n",
    b"@@ -1 +1 @@\n",
    b"\xff\n",
]
LINES = st.lists(st.sampled_from(ODD) | st.integers(0, 30).map(b"%d\n".__mod__), max_size=25)
MODES = st.sampled_from([REGULAR, REGULAR, EXECUTABLE])
TEXTS = st.builds(
    lambda lines, end, mode: File(b"".join(lines) + end, mode),
    LINES,
    st.sampled_from([b"", b"", b"end"]),
    MODES,
)
BINARIES = st.builds(
    lambda data: File(b"\0" + data + bytes(range(256)) * 2), st.binary(max_size=40)
)
LINKS = st.builds(File, st.sampled_from([b"a", b"../x/"]), st.just(SYMLINK))
FILES = st.one_of(TEXTS, TEXTS, TEXTS, BINARIES, LINKS)
TREES = st.dictionaries(PATHS, FILES, min_size=1, max_size=3)


@st.composite
def edited(draw, before):
    after = dict(before)
    for _ in range(draw(st.integers(1, 4))):
        path = draw(st.sampled_from(sorted(before)))
        kind = draw(st.sampled_from(["edit"] * 5 + ["write", "delete", "rename", "chmod"]))
        if kind == "write" or path not in after or after[path].mode == SYMLINK:
            after[draw(PATHS)] = draw(FILES)
        elif kind == "edit":
            lines = after[path].data.splitlines(keepends=True)
            at = draw(st.integers(0, len(lines)))
            lines[at : at + draw(st.integers(0, 3))] = draw(LINES)[:3]
            after[path] = after[path]._replace(data=b"".join(lines))
        elif kind == "chmod":
            after[path] = after[path]._replace(mode=draw(MODES))
        else:
            file = after.pop(path)
            after |= {draw(PATHS): file} if kind == "rename" else {}
    assume(after != before)
    return after


PAIRS = TREES.flatmap(lambda before: st.tuples(st.just(before), edited(before)))
FORKS = TREES.flatmap(lambda base: st.tuples(st.just(base), edited(base), edited(base)))


def git_apply(files, data):
    with tempfile.TemporaryDirectory() as folder:
        lay_out(Path(folder), files)
        subprocess.run(["git", "apply", "--whitespace=nowarn"], cwd=folder, input=data, check=True)
        return read_back(folder)


@given(PAIRS)
def test_apply_equals_git_and_revert_restores_bytes_and_modes(pair):
    before, after = pair
    change = patch_between(before, after)
    applied = apply_patch(change, before)
    assert updated(before, applied.changes) == git_apply(before, change.data) == after
    assert not applied.offsets
    assert updated(after, apply_patch(change, after, reverse=True).changes) == before


@given(PAIRS, st.integers(0, 3))
def test_strip_and_reverse_are_honoured(pair, strip):
    before, after = pair
    change = patch(diff_trees(after, before, strip=strip), strip=strip, reverse=True)
    assert apply_series([change], before) == after


@given(PAIRS)
def test_what_git_diffs_passes_the_round_trip(pair):
    problems = round_trip([patch_between(*pair)], pair[0])
    assert {problem.kind for problem in problems} <= {"not-portable"}


@given(FORKS)
def test_a_rebased_patch_applies_at_its_stated_lines_under_its_header(trees):
    base, patched, upstream = trees
    change = patch_between(base, patched)
    [outcome] = rebase_series([PatchWithBase(change, base)], upstream, carry=lambda *_: True)
    assert bool(outcome.conflicts) == bool(outcome.conflict_notes) == (outcome.how == "conflict")
    if outcome.how not in ("conflict", "empty"):
        refreshed = reread(change, outcome.data)
        assert refreshed.header == change.header
        assert not apply_patch(refreshed, upstream).offsets
    if outcome.how == "moved":
        assert re.sub(rb"(?m)^@@.*", b"", outcome.data) == re.sub(rb"(?m)^@@.*", b"", change.data)


@settings(max_examples=200)
@given(PAIRS, st.data())
def test_damaged_text_is_a_clear_error_or_a_patch(pair, data):
    text = diff_trees(*pair)
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 40))
    insertion = data.draw(st.sampled_from(ODD) | st.binary(max_size=3))
    try:
        change = patch(text[:start] + insertion + text[end:])
    except BadInput as error:
        assert error.file and error.line and error.hint
        return
    for reverse in (False, True):
        with suppress(Rejected):
            apply_patch(change, pair[reverse], reverse=reverse)


@given(TEXTS, st.integers(0, 25), st.integers(1, 9), st.integers(0, 25))
def test_searching_often_finds_what_searching_once_does(file, at, size, start):
    text = Text(file.data * 3)
    block = text.lines[at : at + size]
    starts = range(start, len(text.lines))
    found = [line for line in starts if block and text.lines[line : line + len(block)] == block]
    assert all(list(text.find(block, start)) == found for _ in range(100))


@given(st.text("ab\n", max_size=12).map(str.encode), st.lists(st.integers(0, 8)))
@example(b"aaaa\nb", [2])
def test_a_match_has_its_line_whichever_offsets_are_known(data, asked):
    text = Text(data)
    for line in asked:
        text.start_of(line)
    for line in reversed(text.lines):
        assert list(text.find([line])) == [at for at, x in enumerate(text.lines) if x == line]


@given(st.lists(st.sampled_from([b"\n", b"a", b"\r", b"x" * 300])), st.lists(st.integers(-1, 12)))
def test_line_offsets_agree_with_splitting(pieces, asked):
    text = Text(b"".join(pieces))
    starts = dict(enumerate(accumulate(map(len, text.lines), initial=0)))
    assert [text.start_of(line) for line in asked] == [starts.get(line) for line in asked]
