"""Stands in for a three-way merge when the files that a patch was written for are unknown."""

from collections import Counter, defaultdict
from dataclasses import replace

from fork.git.files import EXECUTABLE, REGULAR, File, Tree
from fork.patching.apply.in_memory import part_of, source_of, try_patch, update
from fork.patching.apply.line_ends import hunks_for
from fork.patching.apply.placement import HunkFailed, Text, looks_applied, place
from fork.patching.model import FileDiff, Hunk, Patch
from fork.patching.rebase.merge import Merge, conflict_region

# Shared among the places where a line is found; it also bounds the work for a common line.
_VOTES_PER_LINE = 1000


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
    """Record the conflict of a diff that applies neither forward nor in reverse."""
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
        found = where[line.strip()][:_VOTES_PER_LINE]
        for number in found:
            votes[number - index] += _VOTES_PER_LINE // len(found)
    return max(votes, key=lambda at: (votes[at], -abs(at - hunk.old_start)))
