"""Rewrites a file of several mails that change the same file, so that each keeps its own diff."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from fork.git.files import Tree
from fork.patching.apply.in_memory import changes_between, part_of, try_patch, updated
from fork.patching.model import Patch
from fork.patching.parse.patch import reread
from fork.patching.write import regenerate, saved_as

# Given one mail, its base if that is known, and some files: those files with the mail's change.
MergeMail = Callable[[Patch, Tree | None, Tree], Tree]


def regenerate_mails(
    patch: Patch, base: Tree | None, before: Tree, after: Tree, merge: MergeMail
) -> bytes:
    """Like `regenerate`. A file's last mail takes up whatever the others do not account for."""
    if patch.reverse or len(mails := list(_mails(patch))) == 1:
        return regenerate(patch, before, after)
    pieces, files = [], before
    for number, mail in enumerate(mails, 1):
        later = {path for other in mails[number:] for path in other.paths}
        final = mail.paths - later if later else files.keys() | after.keys()
        changes = changes_between(part_of(files, mail.paths), merge(mail, base, files))
        result = updated(files, changes | {path: after.get(path) for path in final})
        applied = None if base is None else try_patch(mail, base, wary=False)
        if result == files or (base is not None and not applied):
            return regenerate(patch, before, after)
        pieces.append(regenerate(mail, files, result))
        base, files = updated(base or {}, applied.changes) if applied else None, result
    data = saved_as(patch, b"".join(pieces))
    applied = try_patch(reread(patch, data), before)
    is_exact = applied and not applied.offsets and updated(before, applied.changes) == after
    return data if is_exact else regenerate(patch, before, after)


def _mails(patch: Patch) -> Iterator[Patch]:
    """The patch in pieces, each of which changes a file only once."""
    start = end = first = 0
    seen: set[str] = set()
    for number, diff in enumerate(patch.diffs):
        if seen.intersection(diff.paths):
            yield _piece(patch, patch.text[start:end], first)
            start, first, seen = end, number, set()
        seen.update(diff.paths)
        end = diff.span[1]
    yield _piece(patch, patch.text[start:], first) if start else patch


def _piece(patch: Patch, text: bytes, first_diff: int) -> Patch:
    """It keeps what the whole patch has for a merge without a base."""
    piece = reread(patch, text)
    pairs = zip(piece.diffs, patch.diffs[first_diff:], strict=False)
    diffs = [diff._replace(old=whole.old) for diff, whole in pairs]
    return replace(piece, diffs=diffs, allows_fuzz=patch.allows_fuzz)
