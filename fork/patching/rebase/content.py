"""How much of a patch some files already hold, and how the rest fits on them."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from enum import StrEnum
from functools import cached_property
from io import BytesIO
from typing import NamedTuple

from fork.git.files import File, Tree
from fork.patching.apply.in_memory import Applied, part_of, source_of, try_patch, updated
from fork.patching.apply.line_ends import hunks_for
from fork.patching.apply.placement import Text, is_inside_result, text_of
from fork.patching.model import Hunk, Patch
from fork.patching.rebase.copies import OldAndNew
from fork.patching.rebase.merge import Merge, merge, merge_file
from fork.patching.rebase.without_base import merge_without_base
from fork.patching.write import places_for


class Content(StrEnum):
    """What matching a patch's lines against some files shows."""

    APPLIES = "applies"  # it goes on, perhaps at other lines
    PRESENT = "present"  # the files already have all of it
    AMBIGUOUS = "ambiguous"  # it matches both forward and in reverse
    CHANGED = "changed"  # it matches neither way


class Fit(NamedTuple):
    """How a patch matches some files, and whether they lack any of it."""

    content: Content
    missing: bool  # the patch, or some hunk of it, is plainly not there
    # All that is missing is single lines, which a later edit may well have made needless.
    only_stray_lines_missing: bool = False


class PatchOnTree:
    """One patch against some files: how it fits, where its hunks go, and what a merge gives.

    `base` is the files that it was written for, if known. Each answer is worked out when first
    asked for, so git runs only if a merge is needed.
    """

    def __init__(self, patch: Patch, base: Mapping[str, File] | None, tree: Mapping[str, File]):
        self.patch = patch
        self.files = part_of(tree, patch.paths)
        self.base = None if base is None else part_of(base, patch.paths)

    @cached_property
    def fit(self) -> Fit:
        if self.base == self.files and self._forward:
            return Fit(Content.APPLIES, missing=True)
        if matches(self.patch, self.files, reverse=True):
            if self._forward or matches(self.patch, self.files):
                return Fit(Content.AMBIGUOUS, missing=self.merged.cautious != self.files)
            # Lines that looked like the result all along prove nothing; then the merge decides.
            proves = not (self.base and matches(self.patch, self.base, reverse=True))
            if proves or (self.merged.result == self.files and not self.merged.conflicts):
                return Fit(Content.PRESENT, missing=False)
        if self.places is not None:
            return Fit(Content.APPLIES, missing=True)
        return self._changed()

    @cached_property
    def merged(self) -> Merge:
        if self._unmistaken:
            result = updated(self.files, self._unmistaken.changes)
            return Merge(result, result)
        if self.base is None or self._patched is None:
            return merge_without_base(self.patch, self.files)
        return merge(self.patch, self.base, self._patched, self.files)

    @cached_property
    def places(self) -> list[list[int]] | None:
        """Where the hunks go as they are, if they can. Between two matches, the merge chooses."""
        if self._unmistaken:
            return self._unmistaken.places
        if not (self._forward or self._has_candidates()) or self.merged.conflicts:
            return None
        if self._forward and updated(self.files, self._forward.changes) == self.merged.result:
            return self._forward.places
        return places_for(self.patch, self.files, self.merged.result)

    def lost_part(self) -> bool:
        """Does the merge change fewer lines than the patch, because upstream has the others?"""
        edits = self.patch.edits().values()
        added = _tally(line for lines, _ in edits for line in lines)
        removed = _tally(line for _, lines in edits for line in lines)
        before, after = _lines_in(self.files), _lines_in(self.merged.result)
        return (after - before, before - after) != (added - removed, removed - added)

    @cached_property
    def _forward(self) -> Applied | None:
        return try_patch(self.patch, self.files)

    @cached_property
    def _patched(self) -> Tree | None:
        if self.base is None or not (applied := try_patch(self.patch, self.base, wary=False)):
            return None
        return updated(self.base, applied.changes)

    @cached_property
    def _unmistaken(self) -> Applied | None:
        """The patch applied, unless a second match of a hunk, then or now, could have misled it."""
        if not self._forward or self.base is None or self.base == self.files:
            return self._forward
        for _, hunk, versions in self._hunks_in_changed_files:
            if not _is_unmistakable(hunk, versions) or versions.may_match_a_copy(hunk):
                return self._forward if self._patched is None else None
        return self._forward

    @cached_property
    def _hunks_in_changed_files(self) -> list[tuple[str, Hunk, OldAndNew]]:
        found = []
        for diff in self.patch.diffs:
            path = source_of(diff, self.files) or ""
            then, now = (self.base or {}).get(path), self.files.get(path)
            if then and now and then.data != now.data:
                versions = OldAndNew(text_of(then.data), text_of(now.data))
                found += [(path, hunk, versions) for hunk in hunks_for(diff, then.data)]
        return found

    def _has_candidates(self) -> bool:
        return all(
            _count(versions.now, hunk) or not hunk.old
            for _, hunk, versions in self._hunks_in_changed_files
        )

    def _changed(self) -> Fit:
        """The fit of a patch that matches neither way, judged hunk by hunk."""
        base, patched = self.base, self._patched
        if base is None or patched is None:
            return Fit(Content.CHANGED, missing=self.merged.cautious != self.files)
        if any(_lacks_file_change(base, patched, self.files, path) for path in self.patch.paths):
            return Fit(Content.CHANGED, missing=True)
        suspects: dict[str, set[bytes]] = {}
        for path, hunk, versions in self._hunks_in_changed_files:
            then, now = versions.then, versions.now
            if _count(now, hunk.flipped()) > _count(then, hunk.flipped()):
                continue
            if _is_unmistakable(hunk, versions):
                return Fit(Content.CHANGED, missing=True)
            if path in patched and (lines := set(_doubtful_lines(hunk, now))):
                suspects.setdefault(path, set()).update(lines)
        strays = any(
            _lacks_lines(base[path], patched[path], self.files[path], lines)
            for path, lines in suspects.items()
        )
        return Fit(Content.CHANGED, missing=strays, only_stray_lines_missing=strays)


def matches(patch: Patch, files: Tree, *, reverse: bool = False) -> bool:
    """Does every hunk have a place, near or far, that is more than a part of its own result?"""
    if not (applied := try_patch(patch, files, reverse=reverse, wary=False)):
        return False
    diffs = patch.reversed_diffs if reverse else patch.diffs
    for diff, places in zip(diffs, applied.places, strict=True):
        text = text_of(files.get(source_of(diff, files) or "", File(b"")).data)
        pairs = zip(hunks_for(diff, text.data), places, strict=True)
        if any(is_inside_result(text, *pair) for pair in pairs):
            return try_patch(patch, files, reverse=reverse) is not None
    return True


def _is_unmistakable(hunk: Hunk, versions: OldAndNew) -> bool:
    """One match in each file, which cannot be the edge of an edited copy of the hunk's result."""
    old, new = b"".join(hunk.old), b"".join(hunk.new)
    return _count(versions.then, hunk) == _count(versions.now, hunk) == 1 and old not in new


def _lacks_file_change(base: Tree, patched: Tree, upstream: Tree, path: str) -> bool:
    """Is upstream's file still as it was, still there though deleted, or still of its old mode?"""
    old, new, now = base.get(path), patched.get(path), upstream.get(path)
    if old and new and now and now.mode == old.mode != new.mode:
        return True
    return now == old != new or bool(old and now and not new)


def _doubtful_lines(hunk: Hunk, text: Text) -> Iterator[bytes]:
    """The hunk's changed lines that the file may lack: a quick test that spares most merges."""
    for old_at, old_end, added in hunk.runs():
        familiar = [*hunk.old[old_at:old_end], *added]
        at_edge = old_at == 0 or old_end == len(hunk.old)  # of the file, with one neighbour only
        if at_edge or _is_unmade(text, hunk.old[old_at - 1], hunk.old[old_end], added, familiar):
            yield from (line for line in familiar if re.search(rb"\w", line))


def _is_unmade(
    text: Text, above: bytes, below: bytes, added: list[bytes], familiar: list[bytes]
) -> bool:
    """Do `above` and `below` stand with only `familiar` lines between them, but not `added`?"""
    known = set(familiar)
    for at in (at for line in known | {below} for at in text.find([above, line])):
        if not text.has([*added, below], at + 1):
            nearby = text.lines[at + 1 : at + len(familiar) + 2]
            if next((x for x in nearby if x == below or x not in known), None) == below:
                return True
    return False


def _lacks_lines(base: File, patched: File, now: File, doubtful: Container[bytes]) -> bool:
    """Does a merge cleanly add one of these lines that the file lacks, or remove one that it should
    not have? It may also add again what upstream has a few lines away."""

    def counted(file: File) -> Counter[bytes]:
        return Counter(filter(doubtful.__contains__, BytesIO(file.data)))

    has, wants = counted(now), counted(patched)
    if has == wants:
        return False
    merged = Merge()
    merge_file(merged, "", "", base, now, patched)
    gets = counted(merged.cautious[""])
    return bool((gets - has) & (wants - has) or (has - gets) & (has - wants))


def _count(text: Text, hunk: Hunk) -> int:
    """How often the hunk matches: 0, 1, or 2 for more."""
    return len(text.first_matches(hunk))


def _lines_in(files: Tree) -> Counter[bytes]:
    return _tally(line for file in files.values() for line in Text(file.data).lines)


def _tally(lines: Iterable[bytes]) -> Counter[bytes]:
    """Without line ends, which a patch that was saved with CRLF does not tell."""
    return Counter(line.rstrip(b"\r\n") for line in lines)
