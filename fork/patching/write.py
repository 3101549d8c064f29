"""Writes a patch's bytes, changing no more of an old version than its meaning requires."""

import hashlib
import os
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

from fork.errors import BadInput
from fork.git.files import SUBMODULE, File, Tree
from fork.git.runner import Sandbox
from fork.patching.apply.in_memory import changes_between, part_of, source_of, try_patch, updated
from fork.patching.apply.line_ends import hunks_for
from fork.patching.apply.placement import Text, candidates, fits
from fork.patching.model import FileDiff, Patch, Span
from fork.patching.parse.encodings import is_packed, packed_like
from fork.patching.parse.hunks import RANGES
from fork.patching.parse.patch import read_patch, reread

_Splice = tuple[Span, bytes]  # a part of the patch's bytes, and what replaces it
_INDEX_LINE = re.compile(rb"^index [^\r\n]*", re.MULTILINE)


def diff_trees(before: Mapping[str, File], after: Mapping[str, File], *, strip: int = 1) -> bytes:
    """A git diff that applies with -p`strip`; empty if nothing differs."""
    if not (changed := changes_between(before, after)):
        return b""
    # The names in a rename have no prefix, so a deeper strip would eat into them.
    renames = "--find-renames" if strip <= 1 else "--no-renames"
    prefixes = f"--src-prefix={'a/' * strip}", f"--dst-prefix={'b/' * strip}"
    trees = (_store_tree(part_of(side, changed)).hex() for side in (before, after))
    options = "-p", "--binary", "--abbrev=12", renames, *prefixes
    return scratch().run("diff-tree", *options, *trees).stdout


def regenerate(patch: Patch, before: Tree, after: Tree) -> bytes:
    """The patch as the step from `before` to `after`, which must differ. Its text around the
    diffs stays, and so does each file's diff that is still right."""
    uses = Counter(path for diff in patch.diffs for path in diff.paths)
    edits: list[_Splice] = []
    stale, kept = [], set()
    for diff in patch.diffs:
        sides = part_of(before, diff.paths), part_of(after, diff.paths)
        is_alone = all(uses[path] == 1 for path in diff.paths)
        places = places_for(replace(patch, diffs=[diff]), *sides) if is_alone else None
        if places and suits_gnu_patch(diff, places[0], before):
            edits += _renumbering(patch, diff, places[0])
            kept.update(diff.paths)
        else:
            stale.append(diff)
    rest = (before.keys() | after.keys()) - kept
    text = _diff_text(patch, part_of(before, rest), part_of(after, rest))
    edits += _replacing(patch, stale, text)
    data = _edited(patch.text, edits)
    try:
        if _is_exact(reread(patch, data), before, after):
            return saved_as(patch, data)
    except BadInput:
        pass  # say, a last hunk that lost its blank lines, and now has a diff after it
    end = max(diff.span[1] for diff in patch.diffs)
    return saved_as(patch, patch.raw_header + _diff_text(patch, before, after) + patch.text[end:])


def renumber(patch: Patch, places: Sequence[Sequence[int]]) -> bytes:
    """The patch with only the numbers in its @@ lines changed."""
    pairs = zip(patch.diffs, places, strict=True)
    edits = [edit for pair in pairs for edit in _renumbering(patch, *pair)]
    return saved_as(patch, _edited(patch.text, edits))


def saved_as(patch: Patch, text: bytes) -> bytes:
    """The patch's file with another text. Of its encodings only compression stays, since other
    tools misread the rest."""
    is_only_packed = len(patch.encodings) == 1 and is_packed(patch.data)
    return patch.data if is_only_packed and text == patch.text else packed_like(text, patch.data)


def places_for(patch: Patch, before: Tree, after: Tree) -> list[list[int]] | None:
    """Places at which the hunks, as they are, turn `before` into `after`."""
    places = [_likely_places(diff, before, after) for diff in patch.diffs]
    diffs = [
        diff._replace(
            hunks=[hunk._replace(old_start=at) for hunk, at in zip(diff.hunks, found, strict=True)]
        )
        for diff, found in zip(patch.diffs, places, strict=True)
    ]
    return places if _is_exact(replace(patch, diffs=diffs), before, after) else None


def suits_gnu_patch(diff: FileDiff, places: Sequence[int], before: Tree) -> bool:
    """Could GNU patch put the hunks at `places`? It needs them in order, and holds one with less
    context below than above to the file's end."""
    lines = Text(before.get(source_of(diff, before) or "", File(b"")).data)
    return list(places) == sorted(places) and all(
        hunk.trailing >= hunk.leading or lines.ends_at(at + len(hunk.old))
        for hunk, at in zip(diff.hunks, places, strict=True)
    )


@cache
def scratch() -> Sandbox:
    """An empty repository, for the git commands that need one to diff or merge in."""
    return Sandbox()


def _is_exact(patch: Patch, before: Tree, after: Tree) -> bool:
    """Does the patch turn `before` into `after`, with every hunk at its stated line?"""
    applied = try_patch(patch, before, wary=False)
    return bool(applied and not applied.offsets and updated(before, applied.changes) == after)


def _diff_text(patch: Patch, before: Tree, after: Tree) -> bytes:
    return diff_trees(*((after, before) if patch.reverse else (before, after)), strip=patch.strip)


def _replacing(patch: Patch, stale: list[FileDiff], text: bytes) -> list[_Splice]:
    """Each file's new diff takes the place of its old one; the others go last."""
    end = max(diff.span[1] for diff in patch.diffs)
    slots = {path: diff for diff in stale for path in diff.paths}
    texts = {diff.span: b"" for diff in stale} | {(end, end): b""}
    fresh = read_patch(text, name=patch.name, strip=patch.strip).diffs if text else []
    for diff in fresh:
        slot = next((slots[path] for path in diff.paths if path in slots), None)
        if slot and _only_edits(slot) and _only_edits(diff):
            texts[slot.span] += _under_old_head(patch, slot, text, diff)
        else:
            texts[slot.span if slot else (end, end)] += text[slice(*diff.span)]
    return list(texts.items())


def _only_edits(diff: FileDiff) -> bool:
    """Does the diff change lines alone, and not the file's name, mode or existence?"""
    old, new = diff.old, diff.new
    is_same_file = old.path and new.path and not (diff.is_rename or diff.is_copy)
    may_create = old.may_be_absent or new.may_be_absent
    return bool(diff.hunks and is_same_file and old.mode == new.mode and not may_create)


def _under_old_head(patch: Patch, old: FileDiff, text: bytes, new: FileDiff) -> bytes:
    """New hunks under the file names as the patch spelled them."""
    head = patch.text[old.span[0] : min(hunk.offset for hunk in old.hunks)]
    if index := _INDEX_LINE.search(text, new.span[0], new.hunks[0].offset):
        head = _INDEX_LINE.sub(index[0], head)
    hunks = text[new.hunks[0].offset : new.span[1]]
    if old.hides_line_ends:
        hunks = hunks.replace(b"\r\n", b"\n")
    return head + (hunks.replace(b"\n", b"\r\n") if head.endswith(b"\r\n") else hunks)


def _likely_places(diff: FileDiff, before: Tree, after: Tree) -> list[int]:
    """For each hunk, the first match in `before` at which `after` has the hunk's result."""
    source = source_of(diff, before) or ""
    target = diff.paths[0] if diff.paths[0] in after else source
    old, new = Text(before.get(source, File(b"")).data), Text(after.get(target, File(b"")).data)
    places: list[int] = []
    growth = 0
    for hunk in hunks_for(diff, old.data):
        start = places[-1] + 1 if places else 0
        stated = [hunk.old_start] * (hunk.old_start >= start and fits(old, hunk, hunk.old_start))
        matches = chain(stated, candidates(old, hunk, start))
        places.append(
            next((at for at in matches if new.has(hunk.new, at + growth)), hunk.old_start)
        )
        growth += len(hunk.new) - len(hunk.old)
    return places


def _renumbering(patch: Patch, diff: FileDiff, places: Sequence[int]) -> list[_Splice]:
    if list(places) == [hunk.old_start for hunk in diff.hunks]:
        return []
    edits: list[_Splice] = []
    growth = 0
    for at, hunk in sorted(zip(places, diff.hunks, strict=True), key=lambda pair: pair[0]):
        starts = [at + bool(hunk.old), at + growth + bool(hunk.new)]
        ranges = RANGES.match(patch.text, hunk.offset)
        assert ranges, "the reader found it here"
        for group, start in zip((3, 1) if patch.reverse else (1, 3), starts, strict=True):
            edits.append((ranges.span(group), b"%d" % start))
        growth += len(hunk.new) - len(hunk.old)
    return edits


def _edited(data: bytes, edits: Iterable[_Splice]) -> bytes:
    pieces, done = [], 0
    for (start, end), text in sorted(edits):
        pieces += [data[done:start], text]
        done = end
    return b"".join([*pieces, data[done:]])


def _store_tree(files: Mapping[str, File]) -> bytes:
    entries: dict[bytes, tuple[int, bytes]] = {}
    folders: dict[str, dict[str, File]] = defaultdict(dict)
    for path, file in files.items():
        name, _, rest = path.partition("/")
        if rest:
            folders[name][rest] = file
        elif file.mode == SUBMODULE:
            entries[os.fsencode(name)] = (file.mode, bytes.fromhex(file.data[:40].decode()))
        else:
            entries[os.fsencode(name)] = (file.mode, _store(b"blob", file.data))
    for name, inside in folders.items():
        entries[os.fsencode(name) + b"/"] = (0o40000, _store_tree(inside))  # git sorts it so
    rows = (
        b"%o %s\0%s" % (mode, key.rstrip(b"/"), oid) for key, (mode, oid) in sorted(entries.items())
    )
    return _store(b"tree", b"".join(rows))


def _store(kind: bytes, data: bytes) -> bytes:
    """Write a loose object ourselves, which saves two git processes a diff."""
    stored = b"%s %d\0%s" % (kind, len(data), data)
    oid = hashlib.sha1(stored, usedforsecurity=False).digest()
    path = scratch().git_dir / "objects" / oid[:1].hex() / oid[1:].hex()
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(zlib.compress(stored, level=0))
    return oid
