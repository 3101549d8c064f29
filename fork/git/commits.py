"""Commits and the files that they change, read in bulk. Needs no blobs."""

import os
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import NamedTuple
from weakref import WeakKeyDictionary

from fork.git.files import TreeEntry
from fork.git.repository import Repository

_WORTH_TWO_PROCESSES = 2000  # commits; for fewer, a second git repeats more work than it saves
_MOST_EXPECTED = 1000  # commits; little is lost if nobody asks about them after all
_FORMAT = "--format=%H%x00%P%x00%ct%x00%at%x00%s%x00%b"


class Commit(NamedTuple):
    oid: str
    parents: list[str]
    time: int
    author_time: int
    subject: str
    body: str


class Change(NamedTuple):
    """One path before and after; None where it does not exist."""

    old: TreeEntry | None
    new: TreeEntry | None


CommitChanges = dict[str, Change]


class _AlreadyRead:
    """Several steps of one command ask about the same commits."""

    def __init__(self) -> None:
        self.commits: dict[str, Commit] = {}
        self.changes: dict[str, CommitChanges] = {}  # by commit and first parent
        self.reading_changes = Lock()


_by_repository: WeakKeyDictionary[Repository, _AlreadyRead] = WeakKeyDictionary()


def read_commits(repository: Repository, oids: Collection[str]) -> dict[str, Commit]:
    known = _already_read(repository).commits
    if all(oid in known for oid in oids):
        return {oid: known[oid] for oid in oids}
    commits = {commit.oid: commit for commit in _log(repository, oids, "--no-walk=unsorted")}
    known |= commits
    return commits


def read_history(
    repository: Repository, tips: Iterable[str], excluding: Iterable[str] = ()
) -> list[Commit]:
    """What `tips` reach and `excluding` do not, oldest first and parents before children."""
    revisions = [*dict.fromkeys(tips), *(f"^{oid}" for oid in excluding)]
    return _log(repository, revisions, "--date-order", "--reverse")


def read_changes(repository: Repository, commits: Iterable[Commit]) -> dict[str, CommitChanges]:
    """Each commit against its first parent. A rename shows as a deletion and an addition."""
    with _already_read(repository).reading_changes:
        return _changes_of(repository, [[commit.oid, *commit.parents] for commit in commits])


def expect_changes(repository: Repository, old: str, new: str) -> None:
    """For a thread: read what `read_changes` is likely to be asked about these two commits."""
    with _already_read(repository).reading_changes:
        options = "--parents", "--reverse", f"--max-count={_MOST_EXPECTED}"
        rows = repository.run("rev-list", *options, new, f"^{old}").decode().splitlines()
        _changes_of(repository, map(str.split, rows))


def _already_read(repository: Repository) -> _AlreadyRead:
    return _by_repository.setdefault(repository, _AlreadyRead())


def _changes_of(repository: Repository, rows: Iterable[list[str]]) -> dict[str, CommitChanges]:
    """Each row is a commit and its parents."""
    known = _already_read(repository).changes
    pairs = {row[0]: " ".join(row[:2]) + "\n" for row in rows}
    fresh = _diff_in_halves(repository, [pair for pair in pairs.values() if pair not in known])
    known |= {pairs[oid]: changes for oid, changes in fresh.items()}
    return {oid: known[pair] for oid, pair in pairs.items()}


def _diff_in_halves(repository: Repository, pairs: list[str]) -> dict[str, CommitChanges]:
    if len(pairs) < _WORTH_TWO_PROCESSES:
        return _diff(repository, pairs) if pairs else {}
    with ThreadPoolExecutor(1) as pool:
        older = pool.submit(_diff, repository, pairs[: len(pairs) // 2])
        newer = _diff(repository, pairs[len(pairs) // 2 :])
        return older.result() | newer


def _diff(repository: Repository, pairs: list[str]) -> dict[str, CommitChanges]:
    options = ("--stdin", "-r", "-z", "--root", "--always", "--no-renames")
    newest_first = "".join(reversed(pairs))  # a pack stores old trees as deltas of newer ones
    output = repository.run("diff-tree", *options, stdin=newest_first.encode())
    fields = iter(os.fsdecode(output).split("\0")[:-1])
    found: dict[str, CommitChanges] = {}
    changes: CommitChanges = {}
    for field in fields:
        if field[0] != ":":
            changes = found[field] = {}
            continue
        old_mode, new_mode, old, new, status = field[1:].split()
        changes[next(fields)] = Change(
            None if status == "A" else TreeEntry(int(old_mode, 8), old),
            None if status == "D" else TreeEntry(int(new_mode, 8), new),
        )
    return found


def common_ancestor(repository: Repository, oids: Collection[str]) -> str | None:
    found = repository.sandbox.run("merge-base", "--octopus", *oids, ok=(0, 1))
    return found.stdout.decode().strip() or None


def _log(repository: Repository, revisions: Iterable[str], *options: str) -> list[Commit]:
    stdin = "".join(f"{revision}\n" for revision in revisions).encode()
    output = repository.run("log", "-z", _FORMAT, *options, "--stdin", stdin=stdin)
    fields = iter(output.decode(errors="replace").split("\0")[:-1])
    return [
        Commit(oid, parents.split(), int(time or 0), int(authored or 0), subject, body)
        for oid, parents, time, authored, subject, body in zip(*[fields] * 6, strict=True)
    ]
