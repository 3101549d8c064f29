"""Follows a commit's own lines through later history, and notes each commit that touches them.

A mark is a line's number in one version of a file. Where the commit only deleted, the mark lies
half-way between the two lines that it joined.
"""

from collections.abc import Iterable, Iterator
from math import ceil, floor
from typing import NamedTuple

from fork.git.commits import Change, Commit, CommitChanges
from fork.git.files import TreeEntry
from fork.history.audit.cosmetic import Code, Replacement
from fork.history.audit.edits import MOST_FILES_READ, EditReader
from fork.history.audit.limits import has_unrelated_neighbours
from fork.history.content.file_versions import is_telling
from fork.history.content.fix import rank, rename_candidates
from fork.history.index.commits import CommitIndex

_BESIDE = 3  # lines of code within one function, as a diff shows them
_MOST_PROSE = 25  # lines of comments that may lie among those
_SAMPLE = 8  # bytes of a line, to pass over the files that cannot have it

Marks = frozenset[float]


class LineTouch(NamedTuple):
    """What one commit does to the marked lines, cosmetic edits aside."""

    commit: Commit
    path: str
    distance: int  # in lines of code; 0 if it changes a marked line, or adds between two


class _Marked(NamedTuple):
    commit: Commit
    path: str
    marks: Marks


class Trail:
    """The touches on the way from some commit to `tips`."""

    def __init__(self, index: CommitIndex, edits: EditReader, tips: Iterable[str]) -> None:
        self._index, self._edits, self._tips = index, edits, list(tips)
        self.files_read: set[str] = set()  # or wanted, if their blobs are missing

    def touches(self, landing: Commit, changes: CommitChanges) -> list[LineTouch]:
        """Of the lines that `landing` wrote in `changes`: each commit's nearest, oldest first."""
        self.files_read.update(changes)
        waiting = [
            _Marked(landing, path, self._own_marks(path, changes))
            for path in changes
            if any(self._is_later(commit, landing) for commit in self._index.touching([path]))
        ]
        found: dict[str, LineTouch] = {}
        while waiting:
            for touch in self._follow(waiting.pop(), waiting):
                if touch.distance and has_unrelated_neighbours(touch.path):
                    continue
                if touch.distance <= found.get(touch.commit.oid, touch).distance:
                    found[touch.commit.oid] = touch
        return [found[commit.oid] for commit in self._index.graph.in_order(found)]

    def _own_marks(self, path: str, changes: CommitChanges) -> Marks:
        if changes[path].new is None:
            return frozenset()
        code, marks = self._edits.code(path, changes[path].new), set[float]()
        for edit in self._edits.real(path, changes):
            lines = code.filled(edit.new)
            if not lines or not all(_is_import(code.lines[at]) for at in lines):
                marks.update(lines or [edit.new.start - 0.5])
        return frozenset(marks)

    def _follow(self, start: _Marked, moves: list[_Marked]) -> Iterator[LineTouch]:
        """The touches in one file. Lines that leave it for another are added to `moves`."""
        index, path = self._index, start.path
        self.files_read.add(path)
        marked: dict[TreeEntry | None, Marks] = {index.entry(start.commit.oid, path): start.marks}
        for commit in index.touching([path]) if start.marks else ():
            if not self._is_later(commit, start.commit):
                continue
            change = index.changes[commit.oid][path]
            if len(commit.parents) > 1:  # its edits are those of the commits that it merges
                sides = (index.entry(parent, path) for parent in commit.parents)
                old = next((side for side in sides if marked.get(side)), None)
                if old and change.new and change.new not in marked:
                    edits = self._edits.replacements(Change(old, change.new))
                    marked[change.new] = self._carried(marked[old], edits, path, old, change.new)
            elif marks := marked.get(change.old):
                touches, kept = self._step(commit, path, marks, moves)
                marked[change.new] = kept if change.new else frozenset()
                yield from touches

    def _is_later(self, commit: Commit, start: Commit) -> bool:
        graph = self._index.graph
        is_after = commit.oid != start.oid and graph.contains(commit.oid, start.oid)
        return is_after and any(graph.contains(tip, commit.oid) for tip in self._tips)

    def _step(
        self, commit: Commit, path: str, marks: Marks, moves: list[_Marked]
    ) -> tuple[list[LineTouch], Marks]:
        """One commit's touches, and the marks in the version that it leaves."""
        changes = self._index.changes[commit.oid]
        old, new = changes[path]
        edits = self._edits.replacements(changes[path])
        if not any(_is_within(edit, marks, _BESIDE + _MOST_PROSE) for edit in edits):
            return [], frozenset(_shifted(mark, edits) for mark in marks)
        before, after = self._edits.code(path, old), self._edits.code(path, new)
        close = {edit: d for edit in edits if (d := _distance(edit, marks, before)) is not None}
        touches, kept = [], set(self._carried(marks, edits, path, old, new))
        if not close:
            return [], frozenset(kept)
        code = {other: changes[other] for other in changes if rank(other) <= rank(path)}
        if is_sweeping := len(code) > MOST_FILES_READ:
            code = {other: code[other] for other in [path, *rename_candidates(path, code)]}
        self.files_read.update(code)
        real = self._edits.real(path, code)
        is_rename = self._edits.only_renames(commit, code)
        for edit, distance in close.items():
            lost = [int(mark) for mark in sorted(marks) if mark in edit.old]
            if edit not in real or is_rename or (is_sweeping and len(edit.old) == len(edit.new)):
                kept.update(_reworded(lost, edit, after))
            elif lost and (move := self._moved(commit, path, edit, lost, code)):
                kept |= move.marks if move.path == path else set()
                moves += [] if move.path == path else [move]
            elif not is_sweeping and not _is_aside(edit, before, after):
                touches.append(LineTouch(commit, path, distance))
        return touches, frozenset(kept)

    def _carried(
        self,
        marks: Marks,
        edits: list[Replacement],
        path: str,
        old: TreeEntry | None,
        new: TreeEntry | None,
    ) -> Marks:
        """The marks whose lines stay, though they may be indented anew."""
        kept = set()
        for mark in marks:
            edit = next(
                (each for each in edits if each.old.start <= mark <= each.old.stop - 1), None
            )
            if edit is None:
                kept.add(_shifted(mark, edits))
            elif mark in edit.old:
                line = self._edits.code(path, old).lines[int(mark)].strip()
                lines = self._edits.code(path, new).lines
                same = [at for at in edit.new if lines[at].strip() == line]
                kept.update(same if len(same) == 1 and is_telling(line) else ())
        return frozenset(kept)

    def _moved(
        self, commit: Commit, path: str, edit: Replacement, lost: list[int], files: CommitChanges
    ) -> _Marked | None:
        """Where a commit puts the `lost` lines, if it keeps them among their neighbours. To move
        them alone changes when they run, unless they are a whole definition."""
        before = self._edits.code(path, files[path].old)
        above = before.filled(range(edit.old.start, lost[0]))[-1:]
        below = before.filled(range(lost[-1] + 1, edit.old.stop))[:1]
        if not (above or below or before.starts_definition(lost[0])):
            return None
        block = [*above, *before.filled(range(lost[0], lost[-1] + 1)), *below]
        wanted = [before.lines[at].strip() for at in block]
        for other, change in files.items():
            if (
                not wanted
                or max(wanted, key=len)[:_SAMPLE] not in self._edits.versions[change.new].data
            ):
                continue
            code = self._edits.code(other, change.new)
            for each in self._edits.replacements(change):
                filled = code.filled(each.new) if (other, each) != (path, edit) else []
                texts = [code.lines[at].strip() for at in filled]
                for at in (at for at, text in enumerate(texts) if text == wanted[0]):
                    if texts[at : at + len(wanted)] == wanted:
                        pairs = zip(block, filled[at:], strict=False)
                        return _Marked(commit, other, frozenset(n for o, n in pairs if o in lost))
        return None


def _shifted(mark: float, edits: list[Replacement]) -> float:
    """Where a mark that no edit holds is afterwards."""
    return mark + sum(len(new) - len(old) for old, new in edits if old.start <= mark)


def _reworded(lost: list[int], edit: Replacement, after: Code) -> list[int]:
    """Where marked lines are in a stretch that says the same in other words."""
    if len(lost) == len(edit.old):
        return after.filled(edit.new)
    scale = len(edit.new) / max(1, len(edit.old))
    return [edit.new[int((at - edit.old.start) * scale)] for at in lost if edit.new]


def _is_within(edit: Replacement, marks: Marks, lines: int) -> bool:
    return any(edit.old.start - lines <= mark <= edit.old.stop + lines for mark in marks)


def _distance(edit: Replacement, marks: Marks, code: Code) -> int | None:
    """How far an edit is from the nearest mark; None if it is not beside one in its function."""
    start, stop = edit.old.start, edit.old.stop
    if not _is_within(edit, marks, _BESIDE + _MOST_PROSE):
        return None
    if any(start <= mark <= stop - 1 for mark in marks):
        return 0
    gaps = []
    if (above := max((mark for mark in marks if mark < start), default=None)) is not None:
        between = code.filled(range(floor(above) + 1, start))
        gaps.append((len(between) + 1, [*between, *code.filled(edit.old)[:1]]))
    if (below := min((mark for mark in marks if mark >= start), default=None)) is not None:
        between = code.filled(range(stop, ceil(below)))
        gaps.append((len(between) + 1, [*between, *([int(below)] if below % 1 == 0 else [])]))
    near = [n for n, over in gaps if n <= _BESIDE and not any(map(code.starts_definition, over))]
    return 0 if near == [1, 1] else min(near, default=None)


def _is_aside(edit: Replacement, before: Code, after: Code) -> bool:
    """Whether an edit is of imports, or only adds a definition next to the marked lines."""
    gone, come = before.filled(edit.old), after.filled(edit.new)
    lines = [*(before.lines[at] for at in gone), *(after.lines[at] for at in come)]
    if all(map(_is_import, lines)):
        return True
    return not gone and len(come) > 1 and after.starts_definition(come[0])


def _is_import(line: bytes) -> bool:
    words = line.split()
    return words[0] in (b"import", b"#include") or (words[0] == b"from" and b"import" in words)
