"""Applies patches to files in memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from fork.errors import Refused
from fork.git.files import REGULAR, SUBMODULE, SYMLINK, File, Tree
from fork.patching.apply.line_ends import hunks_for
from fork.patching.apply.placement import (
    HunkFailed,
    Text,
    looks_applied,
    place,
    splice,
    text_of,
    why_not,
)
from fork.patching.model import FileDiff, Patch
from fork.patching.parse.binary import expand, is_blob
from fork.patching.paths import parents

FileEdits = dict[str, File | None]  # None: the file is gone


class Offset(NamedTuple):
    """A hunk that matched somewhere other than at its stated line."""

    path: str
    hunk: int  # counted from 1 within its file
    lines: int  # how far below its stated line it was found
    line: int  # of its @@ line in the patch


class Applied(NamedTuple):
    """What a patch does to some files, and where its hunks went."""

    changes: FileEdits
    offsets: list[Offset]
    places: list[list[int]]  # for each diff, the line at which each hunk went


class Rejected(Refused):
    """A patch does not fit the files."""

    def __init__(self, patch: Patch, cause: str, line: int, *, already: bool = False) -> None:
        hint = "check that these are the files that the patch was written for"
        super().__init__(cause, hint=hint, file=patch.file, line=line)
        self.patch = patch
        self.already = already  # all of it is there


class _DiffFailed(Exception):
    """One file's diff does not apply. A cause that is slow to work out comes as a function."""

    def __init__(self, cause: str | Callable[[], str], line: int) -> None:
        self.cause = cause
        self.line = line


def apply_patch(patch: Patch, tree: Mapping[str, File], *, reverse: bool = False) -> Applied:
    """Raises `Rejected` if it does not apply."""
    try:
        return _apply(patch.reversed_diffs if reverse else patch.diffs, tree, wary=True)
    except _DiffFailed as failure:
        if try_patch(patch, tree, reverse=not reverse):
            raise Rejected(patch, already_done(reverse), failure.line, already=True) from None
        cause = failure.cause if isinstance(failure.cause, str) else failure.cause()
        raise Rejected(patch, cause, failure.line) from None


def already_done(reverse: bool) -> str:
    return "already reverted, or never applied" if reverse else "already applied"


def try_patch(
    patch: Patch, tree: Mapping[str, File], *, reverse: bool = False, wary: bool = True
) -> Applied | None:
    """Like `apply_patch`, but returns None if it does not apply, and is quicker about it.
    With `wary` off, a hunk is placed even where it also looks already applied."""
    try:
        return _apply(patch.reversed_diffs if reverse else patch.diffs, tree, wary)
    except _DiffFailed:
        return None


def apply_series(patches: Iterable[Patch], tree: Mapping[str, File]) -> Tree:
    result = dict(tree)
    for patch in patches:
        update(result, apply_patch(patch, result).changes)
    return result


def update(tree: Tree, changes: Mapping[str, File | None]) -> None:
    for path, file in changes.items():
        if file is None:
            tree.pop(path, None)
        else:
            tree[path] = file


def updated(tree: Mapping[str, File], changes: Mapping[str, File | None]) -> Tree:
    result = dict(tree)
    update(result, changes)
    return result


def part_of(tree: Mapping[str, File], paths: Iterable[str]) -> Tree:
    return {path: tree[path] for path in paths if path in tree}


def changes_between(before: Mapping[str, File], after: Mapping[str, File]) -> FileEdits:
    paths = sorted(before.keys() | after.keys())
    return {path: after.get(path) for path in paths if before.get(path) != after.get(path)}


def source_of(diff: FileDiff, tree: Mapping[str, File]) -> str | None:
    """The file that a diff reads. A plain diff's two names are two guesses at one file."""
    old, new = diff.old.path, diff.new.path
    if old is None or new is None or diff.is_rename or diff.is_copy or old in tree:
        return old
    return old if diff.is_flipped and new not in tree else new


def submodule_above(path: str, tree: Mapping[str, File]) -> str | None:
    return next((up for up in parents(path) if up in tree and tree[up].mode == SUBMODULE), None)


def collisions(changes: FileEdits, tree: Mapping[str, File]) -> dict[str, str]:
    """The new files that cannot exist, since a name would be both a file and a folder, and why."""
    new = [path for path, file in changes.items() if file and path not in tree]
    if not new:
        return {}
    after = updated(tree, changes)
    nearest = {path.rpartition("/")[0] for path in after}
    folders = nearest.union(*map(parents, nearest))
    found = {path: "is a folder" for path in new if path in folders}
    for path in new:
        for parent in filter(after.__contains__, parents(path)):
            kinds = {SYMLINK: "a symlink", SUBMODULE: "a submodule"}
            kind = kinds.get(after[parent].mode, "not a folder")
            found[path] = f"lies under {parent}, which is {kind}"
    return found


def _apply(diffs: Sequence[FileDiff], tree: Mapping[str, File], wary: bool) -> Applied:
    before = part_of(tree, (path for diff in diffs for path in diff.paths))
    files, offsets, all_places = dict(before), [], []
    uncopied = []
    for diff in diffs:
        source, target = _ends(diff, files, tree)
        # git describes a copy by the source as it was before the patch.
        from_start = diff.is_copy and not diff.is_flipped and source in before
        result, places = _edit(diff, (before if from_start else files).get(source or ""), wary)
        if source and (diff.is_flipped or not diff.is_copy):
            files.pop(source, None)
        if diff.is_copy and diff.is_flipped:
            uncopied.append((diff, result, files.get(target or "")))
        elif target and (result.data or not diff.new.may_be_absent):
            files[target] = result
        all_places.append(places)
        offsets += [
            Offset(source or diff.paths[0], number, at - hunk.old_start, hunk.line)
            for number, (hunk, at) in enumerate(zip(diff.hunks, places, strict=True), 1)
            if at != hunk.old_start
        ]
    for diff, copy, original in uncopied:
        if copy not in (original, files.get(diff.paths[0])):
            raise _DiffFailed(f"{diff.old.path} is not a copy of {diff.new.path}", diff.line)
    changes = changes_between(before, files)
    for path, cause in collisions(changes, tree).items():
        raise _DiffFailed(f"{path} {cause}", next(d.line for d in diffs if path in d.paths))
    return Applied(changes, offsets, all_places)


def _ends(diff: FileDiff, files: Tree, tree: Mapping[str, File]) -> tuple[str | None, str | None]:
    """The path read and the path written, once the files are seen to allow both."""
    old, new = diff.old.path, diff.new.path
    source = source_of(diff, files)
    moves = diff.is_rename or diff.is_copy
    if not moves and old != new and old in files and new in files:
        raise _DiffFailed(f"ambiguous: the diff names {old} and {new}, and both exist", diff.line)
    starts_empty = not diff.is_git and not any(hunk.old for hunk in diff.hunks)
    if source and source not in files and not (starts_empty or diff.old.may_be_absent):
        if submodule := submodule_above(source, tree):
            cause = (
                f"{source} lies in the submodule {submodule}, whose files upstream does not hold"
            )
            raise _DiffFailed(cause, diff.line)
        raise _DiffFailed(f"{source} does not exist", diff.line)
    creates = source is None or (moves and not (diff.is_copy and diff.is_flipped))
    if creates and new in files:
        raise _DiffFailed(f"{new} already exists", diff.line)
    return source, new if moves or source is None or new is None else source


def _edit(diff: FileDiff, file: File | None, wary: bool) -> tuple[File, list[int]]:
    old, new, path = diff.old, diff.new, diff.paths[0]
    mode = (new.mode or REGULAR) if file is None else _new_mode(diff, file)
    data = file.data if file else b""
    if old.may_be_absent and data:
        raise _DiffFailed(f"{path} already exists", diff.line)
    places: list[int] = []
    if new.binary:
        made = expand(new.binary, data) if file is None or is_blob(data, old.blob) else None
        if made is None or (new.path and not is_blob(made, new.blob)):
            raise _DiffFailed(f"{path} is not the binary file that the patch changes", diff.line)
        data = made
    elif diff.hunks:
        data, places = _edit_lines(diff, text_of(data), wary)
    if new.path is None and data:
        raise _DiffFailed(f"{path} holds more than the patch deletes", diff.line)
    if new.path and mode == SYMLINK and (not data or b"\0" in data):
        raise _DiffFailed(f"the symlink {path} would have no valid target", diff.line)
    return File(data, mode), places


def _new_mode(diff: FileDiff, file: File) -> int:
    old, new, path = diff.old, diff.new, diff.paths[0]
    only_moves = not diff.hunks and not diff.is_binary and old.mode is None and new.path
    if file.mode == SUBMODULE:
        raise _DiffFailed(f"{path} is a submodule, not a file", diff.line)
    if (file.mode == SYMLINK) != (old.mode == SYMLINK) and not only_moves:
        found = "a symlink, not a regular file" if file.mode == SYMLINK else "not a symlink"
        raise _DiffFailed(f"{path} is {found}", diff.line)
    if new.mode is None or new.mode == old.mode:
        return file.mode
    if new.mode == file.mode:
        raise _DiffFailed(f"{path} already has mode {new.mode & 0o777:o}", diff.line)
    return new.mode


def _edit_lines(diff: FileDiff, text: Text, wary: bool) -> tuple[bytes, list[int]]:
    hunks = hunks_for(diff, text.data)
    try:
        places = [place(text, hunk) for hunk in hunks]
        moved = any(at != hunk.old_start for hunk, at in zip(hunks, places, strict=True))
        for hunk, at in zip(hunks, places, strict=True):
            if moved and not hunk.old:
                raise HunkFailed(
                    hunk, "has no context to find its place by, and the file has shifted"
                )
            if wary and looks_applied(text, hunk, at):
                # Where lines repeat, git's id for the file tells what the lines cannot.
                if not is_blob(text.data, diff.old.blob):
                    raise HunkFailed(hunk, "looks already applied")
                wary = False
        return splice(text, hunks, places), places
    except HunkFailed as failure:
        hunk, cause = failure.hunk, failure.cause
        which = f"hunk {hunks.index(hunk) + 1} of {diff.paths[0]}"
        raise _DiffFailed(lambda: f"{which} {cause or why_not(text, hunk)}", hunk.line) from None
