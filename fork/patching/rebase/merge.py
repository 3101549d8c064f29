"""Three-way merges: what upstream made of a file, joined with what a patch made of it."""

import re
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from fork.git.files import EXECUTABLE, REGULAR, File, Tree
from fork.patching.apply.in_memory import FileEdits, update
from fork.patching.apply.line_ends import converted_like, hunks_for
from fork.patching.apply.placement import HunkFailed, Text, fits, splice, text_of
from fork.patching.model import FileDiff, Hunk, Patch
from fork.patching.parse.patch import read_patch
from fork.patching.rebase.copies import OldAndNew, unmarked
from fork.patching.write import diff_trees, scratch

Texts = tuple[bytes, bytes, bytes]  # upstream's file, the base, and the patched base

OVERLAP = "both changed the same lines"
# Longer than any marker that a source file would hold by chance.
_MARKER_WIDTH = 41
_REGION = re.compile(
    b"<" * _MARKER_WIDTH  # a literal start lets the search skip ahead
    + rb"(?<![^\n]<{41}) [^\n]*\n(.*?)^\|{41} [^\n]*\n(.*?)^={41}\r?\n(.*?)^>{41} [^\n]*\n",
    re.M | re.S,
)
_BINARY_SNIFF = 8000  # as far as git looks for a NUL


class Sides(NamedTuple):
    """The versions of a file in conflict, in the order of git's stages."""

    base: File | None
    upstream: File | None
    patched: File | None


class Merge(Struct):
    """The merged files. In `result` the patch wins each conflict, so that later patches find its
    lines. In `cautious` upstream wins, so it holds only what merged cleanly."""

    result: Tree = field(default_factory=dict)
    cautious: Tree = field(default_factory=dict)
    conflicts: FileEdits = field(default_factory=dict)  # as the user gets them, with markers
    notes: list[str] = field(default_factory=list)
    deletable: set[str] = field(default_factory=set)  # the conflicts that one side deleted
    sides: dict[str, Sides] = field(default_factory=dict)  # of each conflict that has a base
    texts: dict[str, Texts] = field(default_factory=dict)  # of those in lines, as git merged them

    def sides_of(self, path: str) -> Sides:
        return self.sides.get(path) or Sides(None, self.cautious.get(path), self.result.get(path))

    def settle(self, path: str, file: File | None) -> None:
        """Record a file that merged cleanly."""
        update(self.result, {path: file})
        update(self.cautious, {path: file})

    def contest(
        self, path: str, note: str, *, shown: File | None, result: File | None, ours: File | None
    ) -> None:
        """Record a conflict: the file as `shown` to the user, and as each side would have it."""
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
        sides = _with_upstreams_line_ends(Sides(base.get(path), ours.get(path), patched.get(path)))
        merge_file(merged, path, patch.name, *sides, diff=diffs.get(path))
    return merged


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
    """Merge one file into `merged`. `ours` is upstream's version, and `theirs` the patched base.
    Given the `diff` that made `theirs`, no change can land in a copy of its function."""
    versions = Sides(base, ours, theirs)
    if theirs in (base, ours):
        merged.settle(path, ours)
    elif ours == base:
        merged.settle(path, theirs)
    elif ours is None:
        note = "upstream deleted this file, which the patch changes; left here, it comes back"
        merged.contest(path, note, shown=theirs, result=None, ours=None)
        merged.deletable.add(path)
    elif theirs is None:
        note = "upstream changed this file, which the patch deletes"
        merged.contest(path, note, shown=ours, result=None, ours=ours)
        merged.deletable.add(path)
    else:
        base = base or File(b"", ours.mode)
        mode = ours.mode if theirs.mode == base.mode else theirs.mode
        regular = all(file.mode in (REGULAR, EXECUTABLE) for file in (base, ours, theirs))
        sides = (ours.data, *converted_like(ours.data, base.data, theirs.data))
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
    if path in merged.conflicts:
        merged.sides[path] = versions


def conflict_region(ours: bytes, theirs: bytes, name: str) -> bytes:
    ended = [side if side[-1:] in b"\n" else side + b"\n" for side in (ours, theirs)]
    label = name.encode(errors="replace")
    markers = b"<<<<<<< upstream\n%s=======\n%s>>>>>>> %s\n"
    if b"\r\n" in ours + theirs:  # an editor would change every line end of a mixed file
        markers = markers.replace(b"\n", b"\r\n")
    return markers % (*ended, label)


def _with_upstreams_line_ends(sides: Sides) -> Sides:
    """If upstream turned a whole file from CRLF to LF, or back, the patch's lines turn with it."""
    base, upstream, patched = sides
    if not (base and upstream and patched) or b"\r\n" not in base.data + upstream.data:
        return sides
    old, new, own = (_line_end_of(file.data) for file in (base, upstream, patched))
    if not (old and new) or old == new or own != old:
        return sides
    base, patched = (File(file.data.replace(old, new), file.mode) for file in (base, patched))
    return Sides(base, upstream, patched)


def _line_end_of(data: bytes) -> bytes | None:
    """None if they are mixed, or the file is binary."""
    if b"\0" in data[:_BINARY_SNIFF] or not (lines := data.count(b"\n")):
        return None
    return {0: b"\n", lines: b"\r\n"}.get(data.count(b"\r\n"))


def _follow_own_renames(patch: Patch, base: Tree, patched: Tree, ours: Tree) -> None:
    """Upstream's edits follow a file that the patch renames."""
    for diff in patch.diffs:
        old, new = diff.old.path or "", diff.new.path or ""
        if diff.is_rename and old in base and old not in patched and new not in base:
            if old in ours and new not in ours:
                ours[new] = ours.pop(old)
            if old not in ours:
                base[new] = base.pop(old)


def _marked(sides: Texts, diff: FileDiff) -> Texts | None:
    """The sides with lines marked by scope, if a change could otherwise land in a copy."""
    ours, base, theirs = sides
    then = text_of(base)
    hunks = hunks_for(diff, base)
    if not _leads_to(then, hunks, theirs):  # it has an offset, or is one of several for this file
        text = diff_trees({"file": File(base)}, {"file": File(theirs)})
        hunks = read_patch(text, name="file").diffs[0].hunks
    return OldAndNew(then, text_of(ours)).marked(hunks)


def _leads_to(text: Text, hunks: Sequence[Hunk], result: bytes) -> bool:
    if not all(fits(text, hunk, hunk.old_start) for hunk in hunks):
        return False
    try:
        return splice(text, hunks, [hunk.old_start for hunk in hunks]) == result
    except HunkFailed:
        return False


def _merge_lines(
    merged: Merge, path: str, name: str, sides: Texts, mode: int, marked: Texts | None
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
    merged.texts[path] = marked or sides
    note = OVERLAP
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


def merge_cleanly(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    """None if the two sides conflict, as any two changes of a binary file do."""
    if base == ours or theirs == ours:
        return theirs
    if b"\0" in ours + base + theirs:
        return None
    merged = _run_merge_file((ours, base, theirs))
    return None if b"<" * _MARKER_WIDTH in merged else merged


def _run_merge_file(sides: Texts) -> bytes:
    """git's merge, with diff3 markers. Its exit code counts conflicts, up to 127."""
    with tempfile.TemporaryDirectory(dir=scratch().git_dir) as folder:
        paths = [Path(folder, side) for side in ("ours", "base", "theirs")]
        for path, data in zip(paths, sides, strict=True):
            path.write_bytes(data)
        options = ("--stdout", "--diff3", f"--marker-size={_MARKER_WIDTH}")
        return scratch().run("merge-file", *options, *map(str, paths), ok=range(128)).stdout
