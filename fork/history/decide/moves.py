"""Finds the file that the code round a hunk moved to.

This is for when the hunk's own lines cannot be followed: the move undid them, or the hunk only
deleted lines.
"""

from collections.abc import Iterator
from posixpath import basename, splitext
from typing import NamedTuple

from fork.git.commits import Commit
from fork.history.content.changes import TrackedChange
from fork.history.content.file_versions import Version
from fork.history.content.fix import is_note, is_same_kind
from fork.history.index.commits import CommitIndex

# A move in two steps, a copy and a deletion, is made in commits that lie close together.
_NEARBY_COMMITS = 50
_MOST_NEARBY_FILES = 200  # each is a blob to read, so a sweeping commit is cut short


class Destination(NamedTuple):
    commit: Commit  # from this one on, the code is in `path` and not in its old file
    path: str
    version: Version


def find_destination(
    index: CommitIndex,
    hunk: TrackedChange,
    leaving: Commit,
    left: Version,
    *,
    since: str,
    tip: str,
) -> Destination | None:
    """The file that gained the hunk's context after `since`; of several, the one most fixed.

    `leaving` is the commit that took the context out of the hunk's file, and `left` is that file
    afterwards.
    """

    def best(places: Iterator[tuple[Commit, str]]) -> Destination | None:
        found = (Destination(at, path, index.version(at.oid, path)) for at, path in places)
        new = [
            destination
            for destination in found
            if hunk.has_context_in(destination.version)
            and not hunk.has_context_in(index.version(since, destination.path))
        ]
        return max(new, key=lambda destination: hunk.read(destination.version).new, default=None)

    is_deleted = left.entry is None
    destination = best(
        (leaving, path)
        for path, change in index.changes[leaving.oid].items()
        if change.new and _could_move_to(hunk.path, path, is_renamed=is_deleted and not change.old)
    )
    if destination or any(line in left.code for line in hunk.context):
        return destination
    return best(_nearby(index, hunk.path, leaving, since, tip))


def _could_move_to(path: str, other: str, *, is_renamed: bool) -> bool:
    """Whether code from `path` could have moved to `other`, going by their names."""
    if other == path or is_note(other):
        return False
    (stem, extension), (other_stem, other_extension) = (
        splitext(basename(each)) for each in (path, other)
    )
    is_alike = stem == other_stem or extension == other_extension
    return is_same_kind(path, other) or (is_renamed and is_alike)


def _nearby(
    index: CommitIndex, path: str, leaving: Commit, since: str, tip: str
) -> Iterator[tuple[Commit, str]]:
    """Files that were changed shortly before `leaving`, or added shortly after it."""
    graph = index.graph
    here = graph.position[leaving.oid]
    commits = sorted(graph.between(since, tip), key=lambda c: abs(graph.position[c.oid] - here))
    found: dict[str, Commit] = {}
    for commit in commits[:_NEARBY_COMMITS]:
        is_later = graph.contains(commit.oid, leaving.oid)
        for other, change in index.changes.get(commit.oid, {}).items():
            is_new = change.old is None
            if (
                change.new
                and (is_new or not is_later)
                and _could_move_to(path, other, is_renamed=is_new)
            ):
                found.setdefault(other, commit if is_later else leaving)
    likeliest = sorted(found, key=lambda other: basename(other) != basename(path))
    return ((found[other], other) for other in likeliest[:_MOST_NEARBY_FILES])
