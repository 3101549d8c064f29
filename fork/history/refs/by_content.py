"""Finds the upstream commits that made a patch's change, for a patch that names none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from posixpath import basename
from typing import NamedTuple

from msgspec import Struct

from fork.git.commits import Change, Commit, CommitChanges, read_commits, read_history
from fork.git.objects import ObjectReader
from fork.git.repository import Repository
from fork.history.content.file_versions import (
    SignedLines,
    Versions,
    code_lines,
    exact_lines,
    signed,
    telling,
)
from fork.history.content.fix import paths_that_count
from fork.history.index.commits import CommitIndex
from fork.history.index.graph import Graph
from fork.history.index.messages import plain_title, title_of
from fork.history.model import Edit, short

# The share of a patch's lines that its origin must change. With the same title, or named in the
# patch's header, a commit needs less: the patch may have been adapted.
_ENOUGH_IF_NAMED = 0.75
_ENOUGH_UNNAMED = 0.9
_SQUASHED_SHARE = 0.75  # of a commit's own lines: a squashed patch holds nearly all of each commit
_FEW_LINES = 3  # so few may be part of any large commit by chance
# By change, and whether they were read exactly. Many patches ask about the same commits.
_LinesByChange = dict[tuple[Change, bool], SignedLines]


class FileChange(NamedTuple):
    """A change that has no lines: a rename, a new mode, binary contents, or an empty file."""

    old_path: str | None
    new_path: str | None
    mode: int | None = None  # if it changes
    blob: str = ""  # the start of the id of new binary contents

    def is_made_by(self, changes: CommitChanges) -> bool:
        source, target = (changes.get(path or "") for path in (self.old_path, self.new_path))
        is_moved = self.old_path != self.new_path
        if is_moved and self.old_path and not (source and source.new is None):
            return False
        if self.new_path is None:
            return True
        if not (target and target.new) or (is_moved and target.old):
            return False
        old_mode = target.old and target.old.mode
        has_mode = self.mode is None or old_mode != target.new.mode == self.mode
        return has_mode and target.new.oid.startswith(self.blob)


class Clues(Struct, frozen=True):
    """What a patch offers for finding its origin: its changed lines, title and header."""

    carried: Mapping[str, Edit]
    title: str | None = None
    hints: Sequence[str] = ()  # commit ids from the patch's header, whole or abbreviated
    files: Sequence[FileChange] = ()  # all there is to go by if no line changes
    hunks: Sequence[tuple[str, bytes, bytes]] = ()  # each one's file, and its text before and after


class Origin(NamedTuple):
    """The upstream commits that a patch was taken from."""

    commits: tuple[str, ...]  # full ids, oldest first
    how: str  # "same title; it makes 100% of the patch's change"


BY_CONTENT = "found by content"  # how a `how` starts where the patch does not name the commit


def find_origins(
    repository: Repository, patches: Sequence[Clues], pin: str, *, until: str | None = None
) -> list[Origin | None]:
    """For each patch its origin, or None where content confirms no commit.

    The search covers what came after the commit `pin`: on any branch or tag, or only up to the
    commit `until`. Without `until`, a hinted commit counts wherever it is.
    """
    tips = [until] if until else [*repository.branches.values(), *repository.tags.values()]
    hinted = repository.find_commits(hint for clues in patches for hint in clues.hints)
    graph = Graph(read_history(repository, tips or [pin], [pin]))
    outside = {} if until else read_commits(repository, set(hinted.values()) - graph.commits.keys())
    if outside:
        graph = Graph([*outside.values(), *graph.commits.values()])
    with ObjectReader(repository) as objects:
        index = CommitIndex(repository, graph, Versions(objects))
        index.load(graph.commits.values())
        main = until or repository.default_branch or pin
        changed: _LinesByChange = {}
        searches = [_Search(index, clues, hinted, main, changed) for clues in patches]
        origins = [search.origin() for search in searches]
        if objects.missed and objects.fetch():
            origins = [search.origin() for search in searches]
    return origins


class _Search:
    """The search for one patch's origin. `main` is the tip whose commits are preferred."""

    def __init__(
        self,
        index: CommitIndex,
        clues: Clues,
        hinted: dict[str, str],
        main: str,
        changed: _LinesByChange,
    ) -> None:
        self._changed = changed
        self._index = index
        self._main = main
        self._hints = {hinted[hint] for hint in clues.hints if hint in hinted}
        self._title = plain_title(clues.title or "")
        edits = {path: clues.carried[path] for path in paths_that_count(clues.carried)}
        self._is_exact = not any(map(_code_of, edits.values()))
        read = _text_of if self._is_exact else _code_of
        self._wanted = {path: lines for path, edit in edits.items() if (lines := read(edit))}
        self._total = _size(self._wanted)
        self._hunks = clues.hunks
        self._files = () if self._wanted else clues.files
        moved = {path for file in self._files for path in file[:2] if isinstance(path, str)}
        self._paths = moved.union(self._wanted)

    def origin(self) -> Origin | None:
        if self._files:
            return self._origin_of_files()
        made = {commit.oid: self._made_by(commit) for commit in self._candidates()}
        commits = self._index.graph.commits
        for oid, lines in made.items():
            share, naming = _size(lines) / self._total, self._naming(commits[oid])
            enough = _ENOUGH_IF_NAMED if naming else _ENOUGH_UNNAMED
            if share >= enough and (naming or self._is_no_chance(oid)):
                lead = naming or BY_CONTENT
                return Origin((oid,), f"{lead}; it makes {share:.0%} of the patch's change")
        return self._squashed(made)

    def _origin_of_files(self) -> Origin | None:
        for commit in self._candidates():
            if all(file.is_made_by(self._index.changes[commit.oid]) for file in self._files):
                lead = self._naming(commit) or BY_CONTENT
                return Origin((commit.oid,), f"{lead}; it makes 100% of the patch's change")
        return None

    def _squashed(self, made: dict[str, dict[str, SignedLines]]) -> Origin | None:
        """The commits that a patch squashes, if together they make its change."""
        left, parts = dict(self._wanted), []
        for oid, lines in sorted(made.items(), key=lambda pair: -_size(pair[1])):
            fresh = _size({path: left[path] & lines[path] for path in lines})
            if not fresh or fresh < _size(lines) / 2:  # it is a copy of another
                continue
            if oid in self._hints or _size(lines) >= _SQUASHED_SHARE * self._whole_size(oid):
                left |= {path: left[path] - lines[path] for path in lines}
                parts.append(oid)
        share = 1 - _size(left) / max(1, self._total)
        if len(parts) < 2 or share < _ENOUGH_UNNAMED:
            return None
        ordered = tuple(commit.oid for commit in self._index.graph.in_order(parts))
        listed = ", ".join(map(short, ordered))
        return Origin(ordered, f"{BY_CONTENT}: {listed} make {share:.0%} of the patch's change")

    def _candidates(self) -> list[Commit]:
        """Hinted first, then those with its title; the main line's before their picks."""
        index = self._index
        paths = {other for path in self._paths for other in index.same_basename(path)}
        named = [commit for commit in index.touching(paths) if self._naming(commit)]
        others = index.touching(p for p in paths if any(_is_same_file(p, w) for w in self._paths))
        return sorted(
            (c for c in named + others if len(c.parents) < 2 or c.oid in self._hints),
            key=lambda commit: (
                commit.oid not in self._hints or not self._is_published(commit),
                not self._naming(commit),
                not index.graph.contains(self._main, commit.oid),
            ),
        )

    def _is_published(self, commit: Commit) -> bool:
        """Whether a branch or tag has it. A `From` line often names the author's own commit."""
        repository, graph = self._index.repository, self._index.graph
        tips = (self._main, *repository.branches.values(), *repository.tags.values())
        return any(graph.contains(tip, commit.oid) for tip in tips)

    def _naming(self, commit: Commit) -> str | None:
        """How the patch names the commit, if it does."""
        if commit.oid in self._hints:
            return "named in its header"
        return (
            "same title" if self._title and self._title == plain_title(title_of(commit)) else None
        )

    def _made_by(self, commit: Commit) -> dict[str, SignedLines]:
        """The patch's lines that a commit changes too, by the patch's paths."""
        changes, made = self._index.changes[commit.oid], {}
        for path, wanted in self._wanted.items():
            options = (
                self._lines(changes, other) & wanted for other in _counterparts(path, changes)
            )
            made[path] = max(options, key=Counter.total, default=Counter())
        return made

    def _is_no_chance(self, oid: str) -> bool:
        """A tiny patch must be at least half of what the commit does to its files, or be made
        in its very place."""
        if self._total > _FEW_LINES or self._whole_size(oid) <= 2 * self._total:
            return True
        changes = self._index.changes[oid]
        for path, old, new in self._hunks:
            if path not in changes:
                return False
            before, after = (each.data for each in self._index.versions.of(changes[path]))
            if after.count(old) >= before.count(old) or after.count(new) <= before.count(new):
                return False
        return bool(self._hunks)

    def _whole_size(self, oid: str) -> int:
        """How many lines a commit changes in the patch's files."""
        changes = self._index.changes[oid]
        paths = {other for path in self._wanted for other in _counterparts(path, changes)}
        return sum(telling(self._lines(changes, path)).total() for path in paths)

    def _lines(self, changes: CommitChanges, path: str) -> SignedLines:
        versions, key = self._index.versions, (changes[path], self._is_exact)
        if key not in self._changed:
            misses = versions.misses
            lines = versions.changed_lines(changes[path], exact=self._is_exact)
            if versions.misses != misses:
                return Counter()
            self._changed[key] = lines
        return self._changed[key]


def _counterparts(path: str, changes: CommitChanges) -> list[str]:
    return [path] if path in changes else [p for p in changes if basename(p) == basename(path)]


def _is_same_file(path: str, other: str) -> bool:
    """A packager's patch may be rooted a folder above or below upstream's tree."""
    return f"/{path}".endswith(f"/{other}") or f"/{other}".endswith(f"/{path}")


def _code_of(edit: Edit) -> SignedLines:
    added, removed = (Counter(code_lines(b"\n".join(side))) for side in edit)
    return telling(signed(added - removed, removed - added))


def _text_of(edit: Edit) -> SignedLines:
    added, removed = (Counter(exact_lines(b"".join(side))) for side in edit)
    return signed(added - removed, removed - added)


def _size(lines: Mapping[str, SignedLines]) -> int:
    return sum(each.total() for each in lines.values())
