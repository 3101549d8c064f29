"""A fix, and which of its files and hunks count. Also the renames within a commit."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from posixpath import basename

from msgspec import Struct, field
from msgspec.structs import replace

from fork.git.commits import Change, Commit, CommitChanges
from fork.history.content.changes import Marker, TrackedChange, find_hunks, renaming_hunk
from fork.history.content.file_versions import Versions, code_lines
from fork.history.index.messages import CommitNames
from fork.history.model import Edit

# Backports adapt or leave out these, and releases sweep them away, without touching the fix.
_NOTES = re.compile(
    r"(?:^|/)(?:change(?:s|log)?(?:\.d)?|news(?:fragments|\.d)?|release-?notes|authors|thanks"
    r"|contributors|\.changeset)(?:/|$|\.(?:md|rst|txt)$)",
    re.IGNORECASE,
)
# A folder of that name may as well be part of the program, so the file must look like a note too:
# prose, no extension, or a fragment such as 123.bugfix or fix-crash-0a1b2c3d4e5f6a7b.yaml.
_NOTE_FILE = re.compile(
    r"[^.]*|\..*|.*\.(?:md|rst|txt|adoc)|\d+\.[a-z]{5,}(?:\.\d+)?|.*-[0-9a-f]{16}\.ya?ml"
    r"|.*\.(?:bug(?:fix)?|fix(?:ed)?|feature|doc|misc|removal|trivial|vendor|security)(?:\.\d+)?",
    re.IGNORECASE,
)
_NOTES_ONLY_FOLDER = re.compile(
    r"(?:^|/)(?:(?:changes|changelog|news)\.d|newsfragments|\.changeset)/|^changelog/.*\.ya?ml$",
    re.IGNORECASE,
)
_TESTS_AND_DOCS = re.compile(
    r"(?:^|/)(?:tests?|testing|testsuite|__tests__|docs?|documentation|examples?|benchmarks?"
    r"|\.github|\.buildkite)/|(?:^|/)test_[^/]*$|[._-](?:test|spec)\.\w+$|\.(?:md|rst|adoc)$",
    re.IGNORECASE,
)
_SAME_FILE = 0.5  # of its lines; git asks as much of a rename
_MOST_RENAME_CANDIDATES = 40  # each is a blob to read, and a sweeping commit adds hundreds

_HunkCache = dict[tuple[str, Change], list[TrackedChange]]


class Fix(Struct, eq=False, dict=True):
    """One upstream commit to look for, cut down to the part that the patch carries."""

    commit: Commit
    names: CommitNames
    changes: CommitChanges  # only the files that it is judged by
    versions: Versions
    carried: Mapping[str, Edit] | None = None
    later_changes: Sequence[CommitChanges] = ()  # of the commits that the same patch is mapped to
    # The commit's other files, if the question does not say what the patch carries.
    uncounted: CommitChanges = field(default_factory=dict)
    hunk_cache: _HunkCache = field(default_factory=dict)  # copies made by `replace` share it

    @cached_property
    def hunks(self) -> list[TrackedChange]:
        hunks = hunks_of(self.changes, self.versions, self.hunk_cache)
        if self.carried:
            hunks = _carried_part(hunks, self.carried)
        for later in self.later_changes:
            hunks = [kept for hunk in hunks if (kept := self._not_rewritten_by(later, hunk))]
        return hunks

    def _not_rewritten_by(self, later: CommitChanges, hunk: TrackedChange) -> TrackedChange | None:
        """The hunk without what a later commit of the patch rewrites, which is judged there."""
        if hunk.path not in later:
            return hunk
        before, after = (hunk.view_of(self.versions[entry]) for entry in later[hunk.path])
        new = [
            marker for marker in hunk.new if marker.shows_in(after) or not marker.shows_in(before)
        ]
        return replace(hunk, new=new) if new else None


def files_that_count(changes: CommitChanges, carried: Mapping[str, Edit] | None) -> CommitChanges:
    """The changes to judge a commit by: those to files that the patch has, in any folder."""
    carried = carried or {}
    elsewhere = {basename(path) for path in carried if path not in changes}
    paths = {path for path in changes if path in carried or basename(path) in elsewhere}
    if not paths or min(map(rank, paths)) > min(map(rank, carried)):
        paths = set(changes)  # the patch has the code under another name altogether
    return {path: changes[path] for path in paths_that_count(paths)}


def paths_that_count(paths: Collection[str]) -> list[str]:
    """The code, or failing that the tests and docs, or failing that the release notes."""
    best = min(map(rank, paths), default=0)
    return [path for path in sorted(paths) if rank(path) == best]


def hunks_of(
    changes: CommitChanges, versions: Versions, hunk_cache: _HunkCache | None = None
) -> list[TrackedChange]:
    """A commit's hunks, across its renames. Cosmetic ones count only if it has no others."""
    sources = renames(changes, versions)
    hunk_cache = {} if hunk_cache is None else hunk_cache
    hunks = []
    for path, (old, new) in changes.items():
        if path in sources.values():
            hunks.append(renaming_hunk(path, versions[old]))
        else:
            old = changes[sources[path]].old if path in sources else old
            if (key := (path, Change(old, new))) not in hunk_cache:
                hunk_cache[key] = find_hunks(path, versions[old], versions[new])
            hunks += hunk_cache[key]
    return [hunk for hunk in hunks if not hunk.is_cosmetic] or hunks


def renames(changes: CommitChanges, versions: Versions) -> dict[str, str]:
    """A commit's renames, as the old path for each new one."""
    sources: dict[str, str] = {}
    for path, change in changes.items():
        if change.new is None and (new_path := renamed_to(path, changes, versions)):
            sources.setdefault(new_path, path)
    return sources


def rename_candidates(path: str, changes: CommitChanges) -> list[str]:
    """The added files that the deleted `path` may have become, going by names and ids alone."""
    added = {other: change.new for other, change in changes.items() if change.old is None}
    same = [other for other, entry in added.items() if entry == changes[path].old]
    same_name = [other for other in same or added if basename(other) == basename(path)]
    return (same_name or same or [other for other in added if is_same_kind(other, path)])[
        :_MOST_RENAME_CANDIDATES
    ]


def renamed_to(path: str, changes: CommitChanges, versions: Versions) -> str | None:
    """The file that a commit which deletes `path` renames it to, if any."""

    def similarity(new_path: str) -> float:
        if changes[new_path].new == changes[path].old:
            return 1
        was, now = (versions[e].code.distinct for e in (changes[path].old, changes[new_path].new))
        return (len(was & now) - 2) / max(1, len(was) - 2, len(now) - 2)  # less START and END

    best = max(rename_candidates(path, changes), key=similarity, default=None)
    return best if best and similarity(best) >= _SAME_FILE else None


def is_same_kind(path: str, other: str) -> bool:
    return kind_of(path) == kind_of(other)


@lru_cache(maxsize=4096)
def kind_of(path: str) -> tuple[str, int]:
    """A file's extension and rank. Code is taken to move only between files of one kind."""
    return basename(path).partition(".")[2].rpartition(".")[2], rank(path)


def blobs_of(changes: Iterable[Change]) -> set[str]:
    return {entry.oid for change in changes for entry in change if entry and entry.is_blob}


def is_note(path: str) -> bool:
    """Whether a file is a changelog, a fragment of one, or a list of authors."""
    if not _NOTES.search(path):
        return False
    return bool(_NOTE_FILE.fullmatch(basename(path)) or _NOTES_ONLY_FOLDER.search(path))


@lru_cache(maxsize=4096)
def rank(path: str) -> int:
    """0 for code, 1 for tests and docs, 2 for release notes."""
    return 2 if is_note(path) else 1 if _TESTS_AND_DOCS.search(path) else 0


def _carried_part(hunks: list[TrackedChange], carried: Mapping[str, Edit]) -> list[TrackedChange]:
    """The hunks, and their markers, that the patch has too. Where it has lines of its own in a file
    it was adapted, so all of that file's hunks count."""
    kept = []
    for path in dict.fromkeys(hunk.path for hunk in hunks):
        in_file = [hunk for hunk in hunks if hunk.path == path]
        edit = carried.get(path, Edit((), ()))
        added, removed = (set(code_lines(b"\n".join(lines))) for lines in edit)
        known = {line for hunk in in_file for line in hunk.added + hunk.removed}
        if not (added or removed) or not (added ^ removed) <= known:
            kept += in_file
            continue
        for hunk in in_file:
            if hunk.view != "code":
                lines = set(code_lines(b"\n".join(hunk.added)))
                kept += [hunk] if hunk.view == "metadata" or lines & added else []
            elif _among(hunk.new, added) or _among(hunk.old, removed):
                new, old = _among(hunk.new, added), _among(hunk.old, removed)
                kept.append(replace(hunk, new=new or hunk.new, old=old or hunk.old))
            elif set(hunk.added) & set(hunk.removed) & (added | removed):  # reordered
                kept.append(hunk)
    return kept or hunks


def _among(markers: list[Marker], lines: set[bytes]) -> list[Marker]:
    return [marker for marker in markers if marker.line in lines]
