"""Reads back what a person made of a conflict."""

import re

from fork.errors import Conflict
from fork.git.files import File
from fork.series.conflicts.folder import ConflictFolder, is_backup, write_files
from fork.series.conflicts.state import SavedSession
from fork.series.conflicts.work_tree import has_stash, known_to_git

_MARKER = re.compile(rb"^(?:(?:<{7}|>{7})(?= |\r?$)|={7}\r?$)", re.MULTILINE)


def take_resolution(state: SavedSession, folder: ConflictFolder) -> None:
    """Store it in `state`. Raises `Conflict` while it is unfinished."""
    # A lost folder must not read as "delete every file".
    if not folder.path.is_dir() or (state.is_whole and not folder.laid_out()):
        state.shown = ""
    if not state.shown:
        return
    files = {path: folder.read(path) for path in state.markers}
    again = f"run `fork {state.command} --continue`"
    for path, file in files.items():
        found = list(_MARKER.finditer(file.data)) if file else []
        if file and len(found) > state.markers[path]:
            first = min(found, key=lambda marker: marker[0].startswith(b"="))
            raise Conflict(
                "still holds conflict markers",
                hint=f"resolve them, then {again}",
                file=folder.path / path,
                line=file.data.count(b"\n", 0, first.start()) + 1,
            )
    if has_stash(folder.path):
        hint = f"there, run `git stash pop` or `git stash drop`, then {again}"
        raise Conflict("has a stash, which would be lost", hint=hint, file=folder.path)
    if missing := {path: state.opened[path] for path in state.required if not files[path]}:
        write_files(folder.path, missing)
        raise Conflict(
            "was missing, though neither side deletes it, so it is back with its conflict",
            hint=f"resolve it, then {again}; to delete the file, "
            "do so afterwards (in a patch, with `fork checkout`)",
            file=folder.path / next(iter(missing)),
        )
    others = _other_edits(state, folder, again)
    state.resolutions[state.shown] = files | {path: folder.read(path) for path in others}
    state.others[state.shown] = others


def _other_edits(state: SavedSession, folder: ConflictFolder, again: str) -> dict[str, str]:
    """The files beyond the conflict that go into the patch, each with the digest that it had.
    git must be told of a new or a deleted file, so that no stray note or slip is shipped."""
    laid_out = folder.laid_out()
    changed = [path for path in folder.changed() if path not in state.markers]
    known = known_to_git(folder.path) if changed and state.is_whole else None
    tracked, untracked = known or (set(), set(changed))
    taken = [path for path in changed if path in laid_out or path in tracked]
    originals = {*laid_out, *state.markers, *taken}
    for path in changed:
        if path in untracked and path not in taken and not is_backup(path, originals):
            hint = f"`git add` it there to put it in the patch, or move it out; then {again}"
            if not known:
                hint = f"move it out, {again}, and make that change afterwards"
            message = "is not one of the tree's files, so it would be lost"
            raise Conflict(message, hint=hint, file=folder.path / path)
        if path in laid_out and not folder.read(path) and (path in tracked or not known):
            hint = f"there, `git rm` it to have the patch delete it, or `git restore` it; {again}"
            raise Conflict("is missing", hint=hint, file=folder.path / path)
    return {path: laid_out.get(path, "") for path in taken}


def natural_markers(file: File | None) -> int:
    """Marker-like lines besides those that the merge wrote."""
    data = file.data if file else b""
    return len(_MARKER.findall(data)) - 3 * len(re.findall(rb"(?m)^<{7} upstream\r?$", data))
