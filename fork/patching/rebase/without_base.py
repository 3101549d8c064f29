"""Merges a patch that does not fit the pin, so that the files it was written for are unknown."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fork.git.files import EXECUTABLE, REGULAR, File, Tree
from fork.patching.apply.fuzz import place_loosely
from fork.patching.apply.in_memory import part_of, source_of, try_patch, update
from fork.patching.apply.line_ends import hunks_for
from fork.patching.apply.placement import HunkFailed, Text, looks_applied, place
from fork.patching.model import Hunk, Patch
from fork.patching.rebase.close.lines import defined_by, depth_of, words
from fork.patching.rebase.merge import Merge, conflict_region, merge_file

# Shared among the places where a line is found; it also bounds the work for a common line.
_VOTES_PER_LINE = 1000


class FuzzedHunk(NamedTuple):
    """A hunk that was taken although some of its context does not match."""

    path: str
    hunk: int  # counted from 1 within its file
    line: int  # of the file, at which it went
    fuzz: int  # the lines of context that were ignored on each side


class _Woven(NamedTuple):
    """A file with a diff's hunks put in one by one."""

    shown: bytes  # with markers
    result: bytes  # with every hunk
    cautious: bytes  # with only the hunks that have a place
    fuzzed: list[FuzzedHunk]


def merge_without_base(patch: Patch, upstream: Tree) -> Merge:
    """Apply what fits exactly, then merge from the blobs that the patch names, then use fuzz if it
    allows that. Every other hunk becomes a conflict where it most nearly fits."""
    return _merge(patch, upstream)[0]


def fuzzed_hunks(patch: Patch, upstream: Tree) -> list[FuzzedHunk]:
    return _merge(patch, upstream)[1]


def _merge(patch: Patch, upstream: Tree) -> tuple[Merge, list[FuzzedHunk]]:
    merged, fuzzed = Merge(dict(upstream), dict(upstream)), []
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
            fuzzed += _merge_rejected(merged, path, alone)
    return merged, fuzzed


def _merge_rejected(merged: Merge, path: str, patch: Patch) -> list[FuzzedHunk]:
    """For a patch of one diff, which applies neither forward nor in reverse."""
    [diff], file = patch.diffs, merged.result.get(path)
    edits_in_place = diff.hunks and diff.new.path and not (diff.is_rename or diff.is_copy)
    if file is None or file.mode not in (REGULAR, EXECUTABLE) or not edits_in_place:
        state = "does not exist" if file is None else "is not what the patch expects"
        note = f"this file {state}; make the change at line {diff.line} of the patch by hand"
        merged.contest(path, note, shown=file, result=file, ours=file)
        return []
    mode = diff.new.mode if diff.new.mode and diff.new.mode != diff.old.mode else file.mode
    file = File(file.data, mode)
    from_blob = _merge_from_blob(Merge(), path, patch, diff.hunks, file)
    if from_blob and not (from_blob.conflicts and patch.allows_fuzz):
        _merge_from_blob(merged, path, patch, diff.hunks, file)
        return []
    start, hunks = _merge_each(path, patch, file) if from_blob else (file, diff.hunks)
    woven = _weave(Text(start.data), path, patch, hunks)
    shown, result, cautious = (File(data, mode) for data in woven[:3])
    if shown == result:
        merged.settle(path, result)
    elif from_blob and not woven.fuzzed:
        _merge_from_blob(merged, path, patch, diff.hunks, file)
    else:
        note = "the patch's context is not there; check the place of each marked hunk"
        merged.contest(path, note, shown=shown, result=result, ours=cautious)
    return woven.fuzzed


def _merge_from_blob(
    merged: Merge, path: str, patch: Patch, hunks: Sequence[Hunk], file: File
) -> Merge | None:
    """Merge some of the diff's hunks into `merged`. None if their old file is not known."""
    [diff] = patch.diffs
    if diff.old.contents is None:
        return None
    part = diff._replace(hunks=hunks, new=diff.new._replace(mode=diff.old.mode))
    base = File(diff.old.contents, file.mode)
    applied = try_patch(replace(patch, diffs=[part]), {path: base})
    if not (applied and (patched := applied.changes.get(path))):
        return None
    merge_file(merged, path, patch.name, base, file, patched, diff=part)
    return merged


def _merge_each(path: str, patch: Patch, file: File) -> tuple[File, list[Hunk]]:
    """The file with each hunk that merges cleanly from the blob, and the other hunks."""
    left = []
    for hunk in patch.diffs[0].hunks:
        alone = _merge_from_blob(Merge(), path, patch, [hunk], file)
        if alone and not alone.conflicts:
            file = alone.result[path]
        else:
            left.append(hunk)
    return file, left


def _weave(text: Text, path: str, patch: Patch, hunks: Sequence[Hunk]) -> _Woven:
    [diff] = patch.diffs
    spots: list[tuple[int, bool, Hunk]] = []  # each hunk's line, and whether that is its place
    fuzz: dict[int, int] = {}  # by the hunk's line in the patch
    where = defaultdict(list)
    for number, line in enumerate(text.lines):
        where[line.strip()].append(number)
    for hunk in hunks_for(diff._replace(hunks=hunks), text.data):
        if (at := _exact_place(text, hunk)) is not None and diff.old.path:
            spots.append((at, True, hunk))
        elif _exact_place(text, hunk.flipped()) is not None:
            continue
        elif (
            patch.allows_fuzz
            and (loose := place_loosely(text, hunk))
            and not _is_in_another_function(patch, hunk, text, loose.at)
        ):
            spots.append((loose.at, True, hunk))
            fuzz[hunk.line] = loose.fuzz
        else:
            spots.append((_nearest(text, where, hunk), False, hunk))
    numbers = {hunk.line: number for number, hunk in enumerate(diff.hunks, 1)}
    rows: list[tuple[bytes, ...]] = []
    done, fuzzed = 0, []
    for at, fits, hunk in sorted(spots, key=lambda spot: spot[0]):
        has_place = fits and at + hunk.leading >= done
        start = max(at + hunk.leading, done)
        end = max(at + len(hunk.old) - hunk.trailing, start) if hunk.old else len(text.lines)
        end = start if has_place and not hunk.old else end
        ours = b"".join(text.lines[start:end])
        theirs = b"".join(hunk.new[hunk.leading : len(hunk.new) - hunk.trailing])
        marked = conflict_region(ours, theirs, patch.name)
        rows.append((b"".join(text.lines[done:start]),) * 3)
        rows.append((theirs,) * 3 if has_place else (marked, theirs, ours))
        if has_place and hunk.line in fuzz:
            fuzzed.append(FuzzedHunk(path, numbers[hunk.line], at + 1, fuzz[hunk.line]))
        done = end
    rows.append((b"".join(text.lines[done:]),) * 3)
    shown, result, cautious = (b"".join(column) for column in zip(*rows, strict=True))
    return _Woven(shown, result, cautious, fuzzed)


def _is_in_another_function(patch: Patch, hunk: Hunk, text: Text, at: int) -> bool:
    """Than the one that its context or its @@ line names. Fuzz finds a twin as readily."""
    heading = patch.text[hunk.offset :].partition(b"\n")[0].split(b"@@", 2)[-1].strip()
    outermost = [x for x in hunk.old[: hunk.leading] if re.match(rb"[A-Za-z_]", x)]
    name = defined_by([heading, *outermost][-1])
    if not name or not all(depth_of(x) for x in hunk.removed + hunk.added if words(x)):
        return False
    depth = max((depth_of(x) for x in text.lines if name in x and defined_by(x) == name), default=0)
    above = (
        defined_by(x) for x in reversed(text.lines[: at + hunk.leading]) if depth_of(x) <= depth
    )
    return next(filter(None, above), name) != name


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
        found = where[line.strip()][:_VOTES_PER_LINE]
        for number in found:
            votes[number - index] += _VOTES_PER_LINE // len(found)
    return max(votes, key=lambda at: (votes[at], -abs(at - hunk.old_start)))
