"""A fix is followed to wherever upstream keeps its code, and found out if it is undone there."""

import pytest

from fork.history.content.fix import is_note
from tests.history.story import BUGGY, GUARD, LIMIT, SOURCE, change, state

HEAD, TAIL = BUGGY.split("def write")
TAIL = "def write" + TAIL
OTHER = "".join(f"def helper_{n}(value):\n    return value + {n}\n\n\n" for n in range(20))
BUSY = {"server/busy.py": "busy = True\n"}

# Each gives the files that result from moving the text, and the file that then has all its code.
MOVES = {
    "renamed": lambda text: {SOURCE: None, "server/core.py": text},
    "folder renamed": lambda text: {SOURCE: None, "src/service/app.py": text},
    "renamed and grown": lambda text: {SOURCE: None, "server/core.py": OTHER + text},
    "another extension": lambda text: {SOURCE: None, "server/app.pyx": text + "cdef int n\n"},
    "a stub stays": lambda text: {SOURCE: "from server.core import *\n", "server/core.py": text},
    "into an old file": lambda text: {SOURCE: None, "server/util.py": OTHER + text},
    "out of a file that stays": lambda text: {SOURCE: "X = 1\n", "server/util.py": OTHER + text},
    "among many new files": lambda text: (
        {SOURCE: None}
        | {f"server/a{n}.py": f"A = {n}\n" for n in range(70)}
        | {"server/core.py": text + "X = 1\n"}
    ),
    "into a folder of examples": lambda text: {SOURCE: None, "examples/serve.py": text + "X = 1\n"},
}
FIXES = {
    "adds": GUARD,
    "replaces": LIMIT,
    "deletes": ("    reply.start(200)\n", ""),
}


@pytest.fixture
def repo(upstream):
    upstream.commit("Start", {SOURCE: BUGGY, "server/util.py": OTHER})
    return upstream


def home_of(files):
    return list(files)[-1]


@pytest.mark.parametrize("when", ["later", "in the move", "in a second step"])
@pytest.mark.parametrize("edit", FIXES)
@pytest.mark.parametrize("move", MOVES)
def test_a_silent_undo_of_code_that_moved(repo, move, edit, when):
    fix = change(repo, "Fix", FIXES[edit])
    fixed, undone = MOVES[move](BUGGY.replace(*FIXES[edit], 1)), MOVES[move](BUGGY)
    home = home_of(undone)
    if when == "in a second step":
        repo.commit("Copy", {home: fixed[home]})
    if when != "in the move":
        repo.commit("Reorganise", fixed)
        assert state(repo, fix) == ("ancestor", None)
        undone = {home: undone[home]}
    undo = repo.commit("Tidy", undone | BUSY)
    assert state(repo, fix) == ("reverted", undo)


@pytest.mark.parametrize("edit", FIXES)
def test_a_silent_undo_after_a_split_and_a_rename(repo, edit):
    fix = change(repo, "Fix", FIXES[edit])
    head, tail = (text.replace(*FIXES[edit], 1) for text in (HEAD, TAIL))
    repo.commit("Split", {SOURCE: None, "server/read.py": head, "server/write.py": tail})
    gone = {"server/read.py": None, "server/write.py": None}
    repo.commit("Rename", gone | {"io/read.py": head, "io/write.py": tail})
    assert state(repo, fix) == ("ancestor", None)
    undo = repo.commit("Tidy", {"io/read.py": HEAD, "io/write.py": TAIL} | BUSY)
    assert state(repo, fix) == ("reverted", undo)


@pytest.mark.parametrize("edit", FIXES)
@pytest.mark.parametrize("side", ["the fix", "the move"])
def test_a_silent_undo_where_a_merge_brought_the_fix_and_the_move_together(repo, edit, side):
    def fix_it():
        return change(repo, "Fix", FIXES[edit])

    def move_it():
        return repo.commit("Move", {SOURCE: None, "src/core.py": BUGGY})

    repo.git("checkout", "-q", "-b", "topic")
    first = fix_it() if side == "the fix" else move_it()
    repo.git("checkout", "-q", "main")
    second = move_it() if side == "the fix" else fix_it()
    fix = first if side == "the fix" else second
    repo.git("merge", "-q", "-m", "Merge", "topic")
    assert state(repo, fix) == ("ancestor", None)
    undo = repo.commit("Tidy", {"src/core.py": BUGGY} | BUSY)
    assert state(repo, fix) == ("reverted", undo)


def test_a_small_hunk_is_undone_in_a_rename_that_spares_the_rest(repo):
    fixed = BUGGY.replace(*LIMIT) + OTHER
    fix = repo.commit("Fix", {SOURCE: fixed})
    undo = repo.commit("Rename", {SOURCE: None, "server/core.py": BUGGY + OTHER})
    assert state(repo, fix)[1] == undo


def test_a_file_is_deleted_and_comes_back_unfixed_under_another_name(repo):
    fix = change(repo, "Fix", GUARD)
    repo.commit("Remove the server", {SOURCE: None})
    assert state(repo, fix) == ("ancestor", None)
    undo = repo.commit("A new server", {"next/serve.py": BUGGY})
    assert state(repo, fix) == ("reverted", undo)


def test_a_fix_is_reworded_then_moved_and_then_undone(repo):
    fix = change(repo, "Fix", LIMIT)
    change(repo, "Name the limit", ("limit = 4096", "limit = MOST"))
    moved = OTHER + (repo.path / SOURCE).read_text()
    repo.commit("Move", {SOURCE: "X = 1\n", "server/util.py": moved})
    assert state(repo, fix) == ("ancestor", None)
    undo = repo.commit("Tidy", {"server/util.py": OTHER + BUGGY})
    assert state(repo, fix) == ("reverted", undo)


@pytest.mark.parametrize("folder", ["news", "changes", "changelog", "authors", "release-notes"])
def test_code_in_a_folder_with_the_name_of_release_notes(upstream, folder):
    path = f"site/{folder}/views.py"
    upstream.commit("Start", {path: BUGGY})
    fix = change(upstream, "Fix", GUARD, path=path, files={"tests/test_views.py": "check()\n"})
    undo = upstream.commit("Tidy", {path: BUGGY})
    assert state(upstream, fix) == ("reverted", undo)


def test_what_counts_as_a_note():
    notes = ["CHANGES", "NEWS.rst", "CHANGES/123.bugfix", "news/12.feature.rst", "changelog/7"]
    notes += ["releasenotes/notes/crash-0123456789abcdef.yaml", "changelog.d/x.toml"]
    code = ["news/feed.go", "app/news/index.html", "changes/rules.yaml", "news/0001.sql"]
    assert [path for path in notes + code if is_note(path)] == notes
