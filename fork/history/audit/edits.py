"""What commits do to files, line by line. Each pair of versions is compared once."""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from math import inf

from fork.git.commits import Change, Commit, CommitChanges
from fork.git.files import TreeEntry
from fork.history.audit.cosmetic import Code, Replacement, is_cosmetic, swaps_names
from fork.history.content.file_versions import LineSpan, SignedLines, Versions, differences, telling

_MOST_FILES = 12  # a commit that changes the code of more sweeps the tree
MOST_FILES_READ = 60  # of one commit, to learn that, or where its code and names went
_CODES_KEPT = 64  # both sides of each file of a commit, and of the one before


class EditReader:
    """Nothing is remembered of a version whose blob was missing."""

    def __init__(self, versions: Versions) -> None:
        self.versions = versions
        self._replacements: dict[Change, list[Replacement]] = {}
        self._real: dict[Change, list[Replacement]] = {}
        self._code = lru_cache(maxsize=_CODES_KEPT)(Code)

    def code(self, path: str, entry: TreeEntry | None) -> Code:
        return self._code(path, self.versions[entry].data)

    def replacements(self, change: Change) -> list[Replacement]:
        if change in self._replacements:
            return self._replacements[change]
        misses = self.versions.misses
        before, after = self.versions.of(change)
        if self.versions.misses > misses:
            return []
        spans = differences(before.data, after.data)
        olds, news = (_numbered(pair[side] for pair in spans) for side in (0, 1))
        found = self._replacements[change] = list(map(Replacement, olds, news))
        return found

    def real(self, path: str, changes: CommitChanges) -> list[Replacement]:
        """The replacements in one of a commit's files that are not cosmetic."""
        change = changes[path]
        if change in self._real:
            return self._real[change]
        misses = self.versions.misses
        before, after = (self.code(path, entry) for entry in change)
        edits = _without_reflow(self.replacements(change), before, after)
        others = partial(self._others_with, path, changes)
        edits = [edit for edit in edits if not is_cosmetic(edit, before, after, others)]
        if self.versions.misses == misses:
            self._real[change] = edits
        return edits

    def size(self, changes: CommitChanges, most: float = inf) -> float:
        """How many lines of code a commit really changes, counted until they are over `most`.
        A file that is no text counts as a line. Infinite if the commit sweeps the tree."""
        if len(changes) > MOST_FILES_READ:
            return inf
        total = files = 0
        for path, change in changes.items():
            before, after = (self.code(path, entry) for entry in change)
            lines = int(not (before.data or after.data)) + sum(
                max(len(before.filled(old)), len(after.filled(new)))
                for old, new in self.real(path, changes)
            )
            total, files = total + lines, files + bool(lines)
            if total > most or files > _MOST_FILES:
                return inf
        return total

    def only_renames(self, commit: Commit, changes: CommitChanges) -> bool:
        """Whether a commit says that it renames, and only swaps names, even foreign ones."""
        return "renam" in commit.subject.lower() and all(
            swaps_names(edit, *(self.code(path, entry) for entry in change))
            for path, change in changes.items()
            for edit in self.real(path, changes)
        )

    def lines(self, changes: CommitChanges) -> SignedLines:
        """The telling lines that a commit adds and removes, in whichever file."""
        return sum(
            (telling(self.versions.changed_lines(c)) for c in changes.values()), SignedLines()
        )

    def _others_with(self, path: str, changes: CommitChanges, name: bytes) -> Iterator[Code]:
        for other, (old, _) in changes.items() if len(changes) <= MOST_FILES_READ else ():
            if other != path and name in self.versions[old].data:
                yield self.code(other, old)


def _numbered(spans: Iterable[LineSpan]) -> list[range]:
    found, offset, line = [], 0, 0
    for data, start, end in spans:
        line += data.count(b"\n", offset, start)
        is_unended = end > start and data[end - 1 : end] != b"\n"
        found.append(range(line, line + data.count(b"\n", start, end) + is_unended))
        offset = start
    return found


def _without_reflow(edits: list[Replacement], before: Code, after: Code) -> list[Replacement]:
    """A diff cuts a reformatted block wherever one line stayed, so close edits are tried as one."""
    groups: list[list[Replacement]] = []
    for edit in edits:
        between = range(groups[-1][-1].old.stop, edit.old.start) if groups else None
        if between is None or len(before.filled(between)) > 2:
            groups.append([])
        groups[-1].append(edit)
    kept = []
    for first, *others in groups:
        last = others[-1] if others else first
        whole = Replacement(*(range(a.start, b.stop) for a, b in zip(first, last, strict=True)))
        if not others or not is_cosmetic(whole, before, after):
            kept += [first, *others]
    return kept
