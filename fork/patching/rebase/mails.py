"""Rewrites a file of several mails that change the same file, so that each keeps its own diff."""

from collections.abc import Callable, Iterator

from fork.git.files import Tree
from fork.patching.apply.in_memory import changes_between, part_of, try_patch, updated
from fork.patching.model import Patch
from fork.patching.parse.patch import reread
from fork.patching.write import regenerate

# Given one mail, its base and some files: those files with the mail's change.
MergeMail = Callable[[Patch, Tree, Tree], Tree]


def regenerate_mails(
    patch: Patch, base: Tree | None, before: Tree, after: Tree, merge: MergeMail
) -> bytes:
    """Like `regenerate`. A file's last mail takes up whatever the others do not account for."""
    if base is None or patch.reverse or len(mails := list(_mails(patch))) == 1:
        return regenerate(patch, before, after)
    pieces, files = [], before
    for number, mail in enumerate(mails, 1):
        later = {path for other in mails[number:] for path in other.paths}
        final = mail.paths - later if later else files.keys() | after.keys()
        changes = changes_between(part_of(files, mail.paths), merge(mail, base, files))
        result = updated(files, changes | {path: after.get(path) for path in final})
        if result == files or not (applied := try_patch(mail, base, wary=False)):
            return regenerate(patch, before, after)
        pieces.append(regenerate(mail, files, result))
        base, files = updated(base, applied.changes), result
    data = b"".join(pieces)
    applied = try_patch(reread(patch, data), before)
    is_exact = applied and not applied.offsets and updated(before, applied.changes) == after
    return data if is_exact else regenerate(patch, before, after)


def _mails(patch: Patch) -> Iterator[Patch]:
    """The patch in pieces, each of which changes a file only once."""
    start = end = 0
    seen: set[str] = set()
    for diff in patch.diffs:
        if seen.intersection(diff.paths):
            yield reread(patch, patch.data[start:end])
            start, seen = end, set()
        seen.update(diff.paths)
        end = diff.span[1]
    yield reread(patch, patch.data[start:]) if start else patch
