"""Whether the fork has an upstream commit already: in its pin, or in one of its patches."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from fork.git.commits import Commit, CommitChanges
from fork.git.files import is_under
from fork.history.audit.edits import EditReader
from fork.history.audit.model import Backport
from fork.history.content.file_versions import SignedLines, code_lines, signed, telling
from fork.history.content.fix import Fix, files_that_count, rank
from fork.history.decide.state import fix_state_at
from fork.history.index import messages
from fork.history.index.commits import CommitIndex

_SAME_CHANGE = 0.5  # of its lines, for a commit whose message says that it is a copy
_NEARLY_ALL = 0.9  # for one that does not say so


class Holdings:
    """What the fork has. `mapped` are the patches' commits; `include` is as in fork.yaml."""

    def __init__(
        self,
        index: CommitIndex,
        edits: EditReader,
        pin: str,
        backports: Iterable[Backport],
        mapped: Iterable[Fix],
        include: Sequence[str],
    ) -> None:
        self._index, self._edits, self._pin, self._include = index, edits, pin, include
        self._mapped = list(mapped)
        self._mapped_ids = {oid for fix in self._mapped for oid in fix.names.ids}
        self._patched: dict[str, SignedLines] = {}
        for backport in backports:
            for path in backport.edits:
                self._patched.setdefault(path, SignedLines()).update(patch_lines(backport, [path]))

    def concerning(self, commit: Commit, worst: int = 0) -> CommitChanges:
        """Its changes to the files that the fork ships; with `worst` 1, to tests and docs too."""
        return {
            path: change
            for path, change in self._index.changes[commit.oid].items()
            if rank(path) <= worst
            and (not self._include or any(is_under(path, each) for each in self._include))
        }

    def as_fix(self, commit: Commit) -> Fix:
        changes = self.concerning(commit) or self._index.changes[commit.oid]
        counted = files_that_count(changes, None)
        return Fix(commit, messages.names_of([commit]), counted, self._index.versions)

    def names(self, fix: Fix) -> bool:
        """Whether the pin's ancestry or the map has the very commit."""
        oid = fix.commit.oid
        return oid in self._mapped_ids or self._index.graph.contains(self._pin, oid)

    def pin_has(self, fix: Fix) -> bool:
        index = self._index
        is_ancestor = index.graph.contains(self._pin, fix.commit.oid)
        return is_ancestor or fix_state_at(index, fix, self._pin).history.landed

    def series_has(self, fix: Fix) -> bool:
        """By the map, or by the patches' own lines."""
        if fix.commit.oid in self._mapped_ids:
            return True
        sharing = (each for each in self._mapped if each.changes.keys() & fix.changes.keys())
        if any(self.is_copy(fix, each) for each in sharing):
            return True
        for path, change in fix.changes.items():
            patched, lines = self._patched.get(path), self._edits.lines({path: change})
            if patched is None:
                return False
            # A line that one commit added and this one removes is not in a patch made of both.
            if any(
                (is_added, line) not in patched
                if is_added
                else patched[True, line] > patched[False, line]
                for is_added, line in lines
            ):
                return False
        lines = self._edits.lines(fix.changes)
        return any(lines.keys() & self._patched[path].keys() for path in fix.changes)

    def is_copy(self, one: Fix, other: Fix) -> bool:
        """Whether two commits are one change, on two branches."""
        graph, first, second = self._index.graph, one.commit, other.commit
        if graph.contains(first.oid, second.oid) or graph.contains(second.oid, first.oid):
            return first.oid == second.oid
        ours, theirs = (self._edits.lines(fix.changes) for fix in (one, other))
        share = (ours & theirs).total() / max(1, ours.total(), theirs.total())
        is_twin = first.author_time == second.author_time and one.names.titles == other.names.titles
        if is_twin or _says_pick(first, other) or _says_pick(second, one):
            return True
        is_cited = messages.citation(first, other.names) or messages.citation(second, one.names)
        return share >= (_SAME_CHANGE if is_cited else _NEARLY_ALL)


def patch_lines(backport: Backport, paths: Collection[str]) -> SignedLines:
    """The telling lines that a patch adds to and removes from these files, less those it moves."""
    found = SignedLines()
    for path in paths:
        added, removed = (Counter(code_lines(b"\n".join(side))) for side in backport.edits[path])
        found += telling(signed(added - removed, removed - added))
    return found


def _says_pick(commit: Commit, original: Fix) -> bool:
    return any(
        oid.startswith(cited)
        for cited in messages.picked_from(commit)
        for oid in original.names.ids
    )
