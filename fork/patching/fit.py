"""How one patch meets files that may have changed since it was written."""

from collections import Counter
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from fork.git.files import File, Tree
from fork.patching.apply import Applied, part_of, source_of, try_patch, updated
from fork.patching.baseless import mark_misfits
from fork.patching.blocks import OldAndNew
from fork.patching.line_ends import hunks_for
from fork.patching.merge import Merge, merge
from fork.patching.missing import doubtful_lines, lacks_file_change, lacks_lines
from fork.patching.model import Hunk, Patch
from fork.patching.placement import Text, candidates, is_inside_result
from fork.patching.rewrite import places_for


class Content(StrEnum):
    APPLIES = "applies"
    PRESENT = "present"
    AMBIGUOUS = "ambiguous"
    CHANGED = "changed"


class Fit(NamedTuple):
    content: Content
    missing: bool  # the patch, or some hunk of it, is plainly not there
    is_faint: bool = False  # only stray lines are, which a later edit may well have made needless


class PatchOnTree:
    """Each answer is worked out when first asked for, so git runs only if a merge is needed."""

    def __init__(self, patch: Patch, base: Mapping[str, File] | None, tree: Mapping[str, File]):
        self.patch = patch
        self.files = part_of(tree, patch.paths)
        self._base = None if base is None else part_of(base, patch.paths)

    @cached_property
    def fit(self) -> Fit:
        if self._base == self.files and self._forward:
            return Fit(Content.APPLIES, missing=True)
        if matches(self.patch, self.files, reverse=True):
            if self._forward or matches(self.patch, self.files):
                return Fit(Content.AMBIGUOUS, missing=self.merged.cautious != self.files)
            # Lines that looked like the result all along prove nothing; then the merge decides.
            proves = not (self._base and matches(self.patch, self._base, reverse=True))
            if proves or (self.merged.result == self.files and not self.merged.conflicts):
                return Fit(Content.PRESENT, missing=False)
        if self.places is not None:
            return Fit(Content.APPLIES, missing=True)
        return self._changed()

    @cached_property
    def merged(self) -> Merge:
        if self._sure:
            result = updated(self.files, self._sure.changes)
            return Merge(result, result)
        if self._base is None or self._patched is None:
            return mark_misfits(self.patch, self.files)
        return merge(self.patch, self._base, self._patched, self.files)

    @cached_property
    def places(self) -> list[list[int]] | None:
        """Where the hunks go as they are, if they can. Between twins the merge has chosen."""
        if self._sure:
            return self._sure.places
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
        if self._base is None or not (applied := try_patch(self.patch, self._base, wary=False)):
            return None
        return updated(self._base, applied.changes)

    @cached_property
    def _sure(self) -> Applied | None:
        """The patch applied, unless a twin of some hunk, then or now, could have misled it."""
        if not self._forward or self._base is None or self._base == self.files:
            return self._forward
        for _, hunk, versions in self._hunks_in_changed_files:
            if not _is_unmistakable(hunk, versions) or versions.has_strayed(hunk):
                return self._forward if self._patched is None else None
        return self._forward

    @cached_property
    def _hunks_in_changed_files(self) -> list[tuple[str, Hunk, OldAndNew]]:
        found = []
        for section in self.patch.sections:
            path = source_of(section, self.files) or ""
            then, now = (self._base or {}).get(path), self.files.get(path)
            if then and now and then.data != now.data:
                versions = OldAndNew(Text(then.data), Text(now.data))
                found += [(path, hunk, versions) for hunk in hunks_for(section, then.data)]
        return found

    def _has_candidates(self) -> bool:
        return all(
            _count(versions.now, hunk) or not hunk.old
            for _, hunk, versions in self._hunks_in_changed_files
        )

    def _changed(self) -> Fit:
        base, patched = self._base, self._patched
        if base is None or patched is None:
            return Fit(Content.CHANGED, missing=self.merged.cautious != self.files)
        if any(lacks_file_change(base, patched, self.files, path) for path in self.patch.paths):
            return Fit(Content.CHANGED, missing=True)
        suspects: dict[str, set[bytes]] = {}
        for path, hunk, versions in self._hunks_in_changed_files:
            then, now = versions.then, versions.now
            if _count(now, hunk.flipped()) > _count(then, hunk.flipped()):
                continue
            if _is_unmistakable(hunk, versions):
                return Fit(Content.CHANGED, missing=True)
            if path in patched and (lines := set(doubtful_lines(hunk, now))):
                suspects.setdefault(path, set()).update(lines)
        strays = any(
            lacks_lines(base[path], patched[path], self.files[path], lines)
            for path, lines in suspects.items()
        )
        return Fit(Content.CHANGED, missing=strays, is_faint=strays)


def matches(patch: Patch, files: Tree, *, reverse: bool = False) -> bool:
    """Does every hunk have a place, near or far, that is more than a part of its own result?"""
    if not (applied := try_patch(patch, files, reverse=reverse, wary=False)):
        return False
    sections = patch.undoing if reverse else patch.sections
    for section, places in zip(sections, applied.places, strict=True):
        text = Text(files.get(source_of(section, files) or "", File(b"")).data)
        pairs = zip(hunks_for(section, text.data), places, strict=True)
        if any(is_inside_result(text, *pair) for pair in pairs):
            return try_patch(patch, files, reverse=reverse) is not None
    return True


def _is_unmistakable(hunk: Hunk, versions: OldAndNew) -> bool:
    """One match in each file, which cannot be the edge of an edited copy of the hunk's result."""
    old, new = b"".join(hunk.old), b"".join(hunk.new)
    return _count(versions.then, hunk) == _count(versions.now, hunk) == 1 and old not in new


def _count(text: Text, hunk: Hunk) -> int:
    """How often the hunk matches: 0, 1, or 2 for more."""
    return len(list(islice(candidates(text, hunk), 2)))


def _lines_in(files: Tree) -> Counter[bytes]:
    return _tally(line for file in files.values() for line in Text(file.data).lines)


def _tally(lines: Iterable[bytes]) -> Counter[bytes]:
    """Without line ends, which a patch that was saved with CRLF does not tell."""
    return Counter(line.rstrip(b"\r\n") for line in lines)
