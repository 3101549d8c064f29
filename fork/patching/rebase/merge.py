"""Three-way merges: what upstream made of a file, joined with what a patch made of it."""

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fork.git.files import EXECUTABLE, REGULAR, File, Tree
from fork.patching.apply.in_memory import FileEdits, part_of, source_of, try_patch, update
from fork.patching.apply.line_ends import hunks_for
from fork.patching.apply.placement import HunkFailed, Text, fits, looks_applied, place, splice
from fork.patching.model import FileDiff, Hunk, Patch
from fork.patching.parse.patch import read_patch
from fork.patching.rebase.copies import OldAndNew, unmarked
from fork.patching.write import diff_trees, scratch

Sides = tuple[bytes, bytes, bytes]  # upstream's file, the base, and the patched base

# Longer than any marker that a source file would hold by chance.
_WIDTH = 41
_REGION = re.compile(
    b"<" * _WIDTH  # a literal start lets the search skip ahead
    + rb"(?<![^\n]<{41}) [^\n]*\n(.*?)^\|{41} [^\n]*\n(.*?)^={41}\r?\n(.*?)^>{41} [^\n]*\n",
    re.M | re.S,
)
_BINARY_SNIFF = 8000  # as far as git looks for a NUL


@dataclass
class Merge:
    """`result` lets the patch win each conflict, so that later patches find its lines;
    `cautious` lets upstream win, and so holds only what merged cleanly."""

    result: Tree = field(default_factory=dict)
    cautious: Tree = field(default_factory=dict)
    conflicts: FileEdits = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def settle(self, path: str, file: File | None) -> None:
        update(self.result, {path: file})
        update(self.cautious, {path: file})

    def contest(
        self, path: str, note: str, *, shown: File | None, result: File | None, ours: File | None
    ) -> None:
        update(self.result, {path: result})
        update(self.cautious, {path: ours})
        self.conflicts[path] = shown
        self.notes.append(f"{path}: {note}")


def merge(patch: Patch, base: Tree, patched: Tree, upstream: Mapping[str, File]) -> Merge:
    """Bring the step from `base` to `patched` onto `upstream`."""
    base, ours = dict(base), dict(upstream)
    _follow_own_renames(patch, base, patched, ours)
    merged = Merge()
    diffs = {diff.paths[0]: diff for diff in patch.diffs}
    for path in sorted(patch.paths):
        sides = base.get(path), ours.get(path), patched.get(path)
        merge_file(merged, path, patch.name, *sides, diff=diffs.get(path))
    return merged


def conflict_region(ours: bytes, theirs: bytes, name: str) -> bytes:
    ended = [side if side[-1:] in b"\n" else side + b"\n" for side in (ours, theirs)]
    label = name.encode(errors="replace")
    markers = b"<<<<<<< upstream\n%s=======\n%s>>>>>>> %s\n"
    if b"\r\n" in ours + theirs:  # an editor would change every line end of a mixed file
        markers = markers.replace(b"\n", b"\r\n")
    return markers % (*ended, label)


def _follow_own_renames(patch: Patch, base: Tree, patched: Tree, ours: Tree) -> None:
    """Upstream's edits follow a file that the patch renames."""
    for diff in patch.diffs:
        old, new = diff.old.path or "", diff.new.path or ""
        if diff.is_rename and old in base and old not in patched and new not in base:
            if old in ours and new not in ours:
                ours[new] = ours.pop(old)
            if old not in ours:
                base[new] = base.pop(old)


def merge_file(
    merged: Merge,
    path: str,
    name: str,
    base: File | None,
    ours: File | None,
    theirs: File | None,
    *,
    diff: FileDiff | None = None,
) -> None:
    """`diff` is the diff of a patch that made `theirs`; its changes keep to their own blocks."""
    if theirs in (base, ours):
        merged.settle(path, ours)
    elif ours == base:
        merged.settle(path, theirs)
    elif ours is None:
        note = "upstream deleted this file, which the patch changes; left here, it comes back"
        merged.contest(path, note, shown=theirs, result=None, ours=None)
    elif theirs is None:
        note = "upstream changed this file, which the patch deletes"
        merged.contest(path, note, shown=ours, result=None, ours=ours)
    else:
        _merge_contents(merged, path, name, base or File(b"", ours.mode), ours, theirs, diff)


def _merge_contents(
    merged: Merge,
    path: str,
    name: str,
    base: File,
    ours: File,
    theirs: File,
    diff: FileDiff | None,
) -> None:
    mode = ours.mode if theirs.mode == base.mode else theirs.mode
    regular = all(file.mode in (REGULAR, EXECUTABLE) for file in (base, ours, theirs))
    sides = (ours.data, base.data, theirs.data)
    if regular and theirs.data in (base.data, ours.data):
        merged.settle(path, File(ours.data, mode))
    elif regular and ours.data == base.data:
        merged.settle(path, File(theirs.data, mode))
    elif not regular or any(b"\0" in data[:_BINARY_SNIFF] for data in sides):
        kind = "binary file" if regular else "link"
        note = f"both changed this {kind}; the patch's version is shown"
        merged.contest(path, note, shown=theirs, result=theirs, ours=ours)
    else:
        _merge_lines(merged, path, name, sides, mode, diff and _marked(sides, diff))


def _marked(sides: Sides, diff: FileDiff) -> Sides | None:
    ours, base, theirs = sides
    then = Text(base)
    hunks = hunks_for(diff, base)
    if not _leads_to(then, hunks, theirs):  # it has an offset, or is one of several for this file
        text = diff_trees({"file": File(base)}, {"file": File(theirs)})
        hunks = read_patch(text, name="file").diffs[0].hunks
    return OldAndNew(then, Text(ours)).marked(hunks)


def _leads_to(text: Text, hunks: Sequence[Hunk], result: bytes) -> bool:
    if not all(fits(text, hunk, hunk.old_start) for hunk in hunks):
        return False
    try:
        return splice(text, hunks, [hunk.old_start for hunk in hunks]) == result
    except HunkFailed:
        return False


def _merge_lines(
    merged: Merge, path: str, name: str, sides: Sides, mode: int, marked: Sides | None
) -> None:
    text = unmarked(_run_merge_file(marked)) if marked else _run_merge_file(sides)
    regions = list(_REGION.finditer(text))
    # git ends a side with a newline before a marker, even where the file had none.
    at_end = bool(regions) and regions[-1].end() == len(text)

    def choose(side: int) -> File:
        data = _REGION.sub(lambda region: region[3 if _took_part(region) else side], text)
        chosen = 3 if at_end and _took_part(regions[-1]) else side
        if at_end and regions[-1][chosen] and not sides[chosen - 1].endswith(b"\n"):
            data = data.removesuffix(b"\n").removesuffix(b"\r")
        return File(data, mode)

    if all(map(_took_part, regions)):
        merged.settle(path, choose(3))
        return
    shown = _REGION.sub(
        lambda region: (
            region[3] if _took_part(region) else conflict_region(region[1], region[3], name)
        ),
        text,
    )
    note = "both changed the same lines"
    if marked:
        note += ", or upstream copied or moved them; see whether a copy needs the change too"
    merged.contest(path, note, shown=File(shown, mode), result=choose(3), ours=choose(1))


def _took_part(region: re.Match[bytes]) -> bool:
    """Did upstream do nothing here but take some of the patch's lines? Then the rest can follow."""
    ours, base, theirs = (side.split(b"\n") for side in region.groups())
    in_ours, in_base, in_theirs = Counter(ours), Counter(base), Counter(theirs)
    taken = in_ours - in_base
    rest_of_theirs = iter(theirs)
    return ours == theirs or (
        any(re.search(rb"\w", line) for line in taken)
        and taken <= in_theirs - in_base
        and in_base - in_ours <= in_base - in_theirs
        and all(line in rest_of_theirs for line in ours if line not in in_base)  # in its order
    )


def _run_merge_file(sides: Sides) -> bytes:
    with tempfile.TemporaryDirectory(dir=scratch().git_dir) as folder:
        paths = [Path(folder, side) for side in ("ours", "base", "theirs")]
        for path, data in zip(paths, sides, strict=True):
            path.write_bytes(data)
        options = ("--stdout", "--diff3", f"--marker-size={_WIDTH}")
        return scratch().run("merge-file", *options, *map(str, paths), ok=range(128)).stdout


def merge_without_base(patch: Patch, upstream: Tree) -> Merge:
    """Apply what fits exactly. Every other hunk becomes a conflict where it most nearly fits."""
    merged = Merge(dict(upstream), dict(upstream))
    for diff in patch.diffs:
        alone = replace(patch, diffs=[diff])
        files = part_of(merged.result, diff.paths)
        path = source_of(diff, merged.result) or diff.paths[0]
        if path in merged.conflicts:
            merged.notes.append(f"{path}: also make the change at line {diff.line} of the patch")
        elif applied := try_patch(alone, files):
            update(merged.result, applied.changes)
            update(merged.cautious, applied.changes)
        elif not try_patch(alone, files, reverse=True):
            _contest(merged, path, diff, patch.name)
    return merged


def _contest(merged: Merge, path: str, diff: FileDiff, name: str) -> None:
    file = merged.result.get(path)
    edits_in_place = diff.hunks and diff.new.path and not (diff.is_rename or diff.is_copy)
    if file is None or file.mode not in (REGULAR, EXECUTABLE) or not edits_in_place:
        state = "does not exist" if file is None else "is not what the patch expects"
        note = f"this file {state}; make the change at line {diff.line} of the patch by hand"
        merged.contest(path, note, shown=file, result=file, ours=file)
        return
    mode = diff.new.mode if diff.new.mode and diff.new.mode != diff.old.mode else file.mode
    shown, result, cautious = (File(data, mode) for data in _weave(Text(file.data), diff, name))
    if shown == result:
        merged.settle(path, result)
    else:
        note = "the patch's context is not there; check the place of each marked hunk"
        merged.contest(path, note, shown=shown, result=result, ours=cautious)


def _weave(text: Text, diff: FileDiff, name: str) -> list[bytes]:
    """The file with markers, with every hunk, and with only the hunks that fit."""
    spots = []
    where = defaultdict(list)
    for number, line in enumerate(text.lines):
        where[line.strip()].append(number)
    for hunk in hunks_for(diff, text.data):
        if (at := _exact_place(text, hunk)) is not None and diff.old.path:
            spots.append((at, True, hunk))
        elif _exact_place(text, hunk.flipped()) is None:
            spots.append((_nearest(text, where, hunk), False, hunk))
    rows: list[tuple[bytes, ...]] = []
    done = 0
    for at, is_exact, hunk in sorted(spots, key=lambda spot: spot[0]):
        start = max(at + hunk.leading, done)
        end = max(at + len(hunk.old) - hunk.trailing, start) if hunk.old else len(text.lines)
        end = start if is_exact and not hunk.old else end
        ours = b"".join(text.lines[start:end])
        theirs = b"".join(hunk.new[hunk.leading : len(hunk.new) - hunk.trailing])
        rows.append((b"".join(text.lines[done:start]),) * 3)
        rows.append(
            (theirs,) * 3 if is_exact else (conflict_region(ours, theirs, name), theirs, ours)
        )
        done = end
    rows.append((b"".join(text.lines[done:]),) * 3)
    return [b"".join(column) for column in zip(*rows, strict=True)]


def _exact_place(text: Text, hunk: Hunk) -> int | None:
    try:
        at = place(text, hunk)
    except HunkFailed:
        return None
    return None if looks_applied(text, hunk, at) else at


def _nearest(text: Text, where: dict[bytes, list[int]], hunk: Hunk) -> int:
    """Each line of the hunk votes for the starts that would match it; a rare line counts more."""
    votes = Counter({min(hunk.old_start, len(text.lines)): 0})
    for index, line in enumerate(hunk.old):
        found = where[line.strip()][:1000]
        for number in found:
            votes[number - index] += 1000 // len(found)
    return max(votes, key=lambda at: (votes[at], -abs(at - hunk.old_start)))
