"""Lays upstream's edits of a file and a patch's side by side, in whole lines."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import product

from msgspec import Struct, field

from fork.git.files import File
from fork.patching.parse.patch import read_patch
from fork.patching.rebase.close import lines as shapes
from fork.patching.rebase.copies import unmarked
from fork.patching.rebase.merge import OVERLAP
from fork.patching.write import diff_trees

NEARBY = 20  # lines within which two edits may bear on each other


class Doubt(Exception):
    """Why a person has to make this merge."""


class LineEdit(Struct, eq=False):
    """One run of lines that one side changed."""

    is_upstreams: bool
    start: int  # in the base
    old: list[bytes]
    new: list[bytes]
    at: int  # where `new` is on its own side
    merged_at: int = 0  # and in the result

    @property
    def end(self) -> int:
        return self.start + len(self.old)


class EditGroup(Struct):
    """Edits of both sides with no unchanged line between them."""

    edits: list[LineEdit]
    lines: range  # of the result
    upstreams: list[bytes]  # what upstream has there
    ends: tuple[int, int]  # where it ends in upstream's file, and in the patched base
    is_imports: bool

    @property
    def in_order(self) -> list[LineEdit]:
        """The edits as they stand in the result."""
        return sorted(self.edits, key=lambda edit: (edit.merged_at, bool(edit.new)))


class Weave(Struct):
    """Three versions of a file, and the fourth that has the edits of both sides."""

    upstream: list[bytes]
    base: list[bytes]
    patched: list[bytes]
    edits: list[LineEdit]
    result: list[bytes] = field(default_factory=list)
    groups: list[EditGroup] = field(default_factory=list)

    def side_of(self, edit: LineEdit) -> list[bytes]:
        return self.upstream if edit.is_upstreams else self.patched


def weave(upstream: bytes, base: bytes, patched: bytes) -> Weave:
    """Raises `Doubt` where edits overlap, or their order would be a guess. The sides may bear
    the marks that keep a change out of a copy; the result does not."""
    if b"\0" in upstream + base + patched:
        raise Doubt(OVERLAP)  # git would give no lines of it
    edits = [*_edits(base, upstream, is_upstreams=True), *_edits(base, patched, is_upstreams=False)]
    woven = Weave(_lines(upstream), _lines(base), _lines(patched), edits)
    result, done, ends = woven.result, 0, {True: 0, False: 0}
    for group in _touching(edits):
        start, end = group[0].start, max(edit.end for edit in group)
        result += woven.base[done:start]
        first = len(result)
        sides = {side: [edit for edit in group if edit.is_upstreams == side] for side in ends}
        ours, theirs = (_edited(woven.base, start, end, sides[side]) for side in (True, False))
        ends[True] += start - done + len(ours)
        ends[False] += start - done + len(theirs)
        done = end
        if ours == theirs or not all(sides.values()):
            for edit in group:
                edit.merged_at = first + edit.at - sides[edit.is_upstreams][0].at
            result += ours if sides[True] else theirs
            continue
        if is_imports := _are_imports(woven, group):
            result += _united_imports(ours, woven.base[start:end], theirs)
        else:
            for pair in product(sides[True], sides[False]):
                _require_apart(*pair)
            result += _edited(woven.base, start, end, sorted(group, key=_order), first)
        lines = range(first, len(result))
        woven.groups.append(EditGroup(group, lines, ours, (ends[True], ends[False]), is_imports))
    result += woven.base[done:]
    if not all(line.endswith(b"\n") for line in result[:-1]):
        raise Doubt(OVERLAP)  # both added to a last line that has no line end
    return woven


def _lines(data: bytes) -> list[bytes]:
    return BytesIO(unmarked(data)).readlines()


def _edits(base: bytes, side: bytes, *, is_upstreams: bool) -> Iterator[LineEdit]:
    if not (text := diff_trees({"file": File(base)}, {"file": File(side)})):
        return
    before, after, growth = _lines(base), _lines(side), 0
    for hunk in read_patch(text, name="file").diffs[0].hunks:
        for first, last, added in hunk.runs():
            start, at = hunk.old_start + first, hunk.old_start + first + growth
            old, new = before[start : hunk.old_start + last], after[at : at + len(added)]
            yield LineEdit(is_upstreams, start, old, new, at)
            growth += len(new) - len(old)


def _touching(edits: Sequence[LineEdit]) -> list[list[LineEdit]]:
    groups: list[list[LineEdit]] = []
    end = -1
    for edit in sorted(edits, key=_order):
        if edit.start > end:
            groups.append([])
        groups[-1].append(edit)
        end = max(end, edit.end)
    return groups


def _order(edit: LineEdit) -> tuple[int, int, int, bool]:
    """Of two insertions, one that ends the block above goes first, and else upstream's."""
    depth = next((shapes.depth_of(line) for line in edit.new if line.strip()), 0)
    return edit.start, edit.end, -depth, not edit.is_upstreams


def _edited(
    base: list[bytes], start: int, end: int, edits: Sequence[LineEdit], merged_at: int | None = None
) -> list[bytes]:
    lines: list[bytes] = []
    for edit in edits:
        lines += base[start : edit.start]
        if merged_at is not None:
            edit.merged_at = merged_at + len(lines)
        lines += edit.new
        start = max(start, edit.end)
    return lines + base[start:end]


def _require_apart(ours: LineEdit, theirs: LineEdit) -> None:
    if ours.start < theirs.end and theirs.start < ours.end:
        # A new function needs nothing of the functions around it.
        is_among_deleted = not (ours.new or theirs.old) and any(map(shapes.defined_by, theirs.new))
        if not (is_among_deleted and shapes.kind_of(theirs.new) == "definitions"):
            raise Doubt(OVERLAP)
    elif ours.end == theirs.start or theirs.end == ours.start:
        upper, lower = sorted((ours, theirs), key=_order)
        if _adds_at(upper, -1) and _adds_at(lower, 0) and not shapes.may_swap(upper.new, lower.new):
            raise Doubt("both added lines at the same place, and their order may matter")


def _adds_at(edit: LineEdit, edge: int) -> bool:
    """Is its first or last line a further one, rather than a new version of the old one there?"""
    old, new = ([line for line in side if shapes.code_of(line)] for side in (edit.old, edit.new))
    if len(new) <= len(old) or not old:
        return len(new) > len(old)
    is_level = shapes.depth_of(old[edge]) == shapes.depth_of(new[edge])
    return not (is_level and shapes.are_alike(old[edge], new[edge]))


def _are_imports(woven: Weave, group: Sequence[LineEdit]) -> bool:
    """Whose order is only style, unlike that of includes. A blank line of the patch's starts a new
    group, which a union would not keep."""
    return all(
        (shapes.is_import(lines, at) and not lines[at].lstrip().startswith(b"#"))
        or (edit.is_upstreams and not lines[at].strip())
        for edit in group
        for lines, span in (
            (woven.base, range(edit.start, edit.end)),
            (woven.side_of(edit), range(edit.at, edit.at + len(edit.new))),
        )
        for at in span
    )


def _united_imports(ours: list[bytes], base: list[bytes], theirs: list[bytes]) -> list[bytes]:
    """Upstream's lines, less those that the patch removes, with those that it adds."""
    fresh = {shapes.source_of_import(line) for line in ours + theirs if line not in base}
    gone_twice = (line for line in base if line not in ours and line not in theirs)
    if any(shapes.source_of_import(line) in fresh for line in gone_twice):
        raise Doubt(OVERLAP)  # to join them would be to merge within a line
    result = [line for line in ours if line in theirs or line not in base]
    at = 0
    for line in theirs:
        if line in result:
            at = result.index(line) + 1
        elif line not in base:
            while at < len(result) and result[at] not in theirs and _sorts_before(result[at], line):
                at += 1
            result.insert(at, line)
            at += 1
    return result


def _sorts_before(one: bytes, other: bytes) -> bool:
    """As formatters sort: `import a` before `from a import b`, and then by name."""
    first, second = (
        (line.lstrip().startswith(b"from "), b" ." in line, line.lower()) for line in (one, other)
    )
    return bool(one.strip()) and first < second
