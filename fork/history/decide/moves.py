"""Finds where the code round a hunk went, when it has left its file.

The hunk's own lines cannot show the way if they were undone on it, or if it only deleted some.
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
_MOST_NEARBY_FILES = 200


class NewPlace(NamedTuple):
    commit: Commit  # from which on the code is there and not in its old file
    path: str
    version: Version


def find_home(
    survey: CommitIndex,
    hunk: TrackedChange,
    leaving: Commit,
    left: Version,
    *,
    since: str,
    tip: str,
) -> NewPlace | None:
    """The file that has come by the hunk's place since `since`; of several, the most fixed.

    `leaving` took the place out of the hunk's file, and `left` is what remains of that.
    """

    def best(places: Iterator[tuple[Commit, str]]) -> NewPlace | None:
        homes = (NewPlace(at, path, survey.version(at.oid, path)) for at, path in places)
        new = [
            home
            for home in homes
            if hunk.has_place_in(home.version)
            and not hunk.has_place_in(survey.version(since, home.path))
        ]
        return max(new, key=lambda home: hunk.read(home.version).new, default=None)

    is_deleted = left.entry is None
    home = best(
        (leaving, path)
        for path, change in survey.changes[leaving.oid].items()
        if change.new and _may_take(hunk.path, path, is_renamed=is_deleted and not change.old)
    )
    if home or any(line in left.code for line in hunk.context):
        return home
    return best(_nearby(survey, hunk.path, leaving, since, tip))


def _may_take(path: str, other: str, *, is_renamed: bool) -> bool:
    if other == path or is_note(other):
        return False
    (stem, extension), (other_stem, other_extension) = (
        splitext(basename(each)) for each in (path, other)
    )
    is_alike = stem == other_stem or extension == other_extension
    return is_same_kind(path, other) or (is_renamed and is_alike)


def _nearby(
    survey: CommitIndex, path: str, leaving: Commit, since: str, tip: str
) -> Iterator[tuple[Commit, str]]:
    """Files that were changed shortly before `leaving`, or added shortly after it."""
    graph = survey.graph
    here = graph.position[leaving.oid]
    commits = sorted(graph.between(since, tip), key=lambda c: abs(graph.position[c.oid] - here))
    found: dict[str, Commit] = {}
    for commit in commits[:_NEARBY_COMMITS]:
        is_later = graph.contains(commit.oid, leaving.oid)
        for other, change in survey.changes.get(commit.oid, {}).items():
            is_new = change.old is None
            if (
                change.new
                and (is_new or not is_later)
                and _may_take(path, other, is_renamed=is_new)
            ):
                found.setdefault(other, commit if is_later else leaving)
    likeliest = sorted(found, key=lambda other: basename(other) != basename(path))
    return ((found[other], other) for other in likeliest[:_MOST_NEARBY_FILES])
