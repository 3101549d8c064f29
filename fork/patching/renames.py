"""Points a patch at the files that upstream renamed."""

from collections.abc import Mapping

from fork.git.files import File, Tree
from fork.patching.apply import try_patch, updated
from fork.patching.model import Patch
from fork.patching.reader import reread
from fork.patching.rewrite import regenerate


def follow(
    patch: Patch, base: Tree | None, renames: Mapping[str, str], has_landed: bool
) -> tuple[Patch, Tree | None]:
    """The patch and its base under the new names. A rename of the patch's own is left to it, and
    so is a landed patch's deletion, which may be the half of that very rename which we carry."""
    deleted = {s.old.path for s in patch.sections if s.new.path is None} if has_landed else set()
    moves = {
        old: renames[old]
        for old in patch.paths
        if old in renames and renames[old] not in patch.paths and old not in deleted
    }
    if not moves or base is None or not (applied := try_patch(patch, base, wary=False)):
        return patch, base
    before, after = _moved(base, moves), _moved(updated(base, applied.changes), moves)
    if before == after:
        return patch, base
    return reread(patch, regenerate(patch, before, after)), before


def _moved(files: Mapping[str, File], moves: Mapping[str, str]) -> Tree:
    return {moves.get(path, path): file for path, file in files.items()}
