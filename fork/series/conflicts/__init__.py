"""A command that stopped at a conflict: its work folder, and the resolutions given so far.

The overlay is untouched meanwhile. `--continue` runs the command again from the start, and a
resolution is used only for the very conflict that it was written for.
"""

import hashlib
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from fork.context import Context
from fork.errors import BadInput, Conflict, Undetermined
from fork.git.files import File
from fork.git.repository import blob_ids
from fork.overlay import transaction
from fork.overlay.overlay import write_lock
from fork.patching.apply.in_memory import FileEdits, changes_between, try_patch, update
from fork.patching.model import Patch, paths_of
from fork.patching.parse.patch import reread
from fork.patching.rebase.merge import Merge, Sides
from fork.patching.rebase.series import RebaseResult
from fork.series.conflicts.folder import ConflictFolder, digest_of, is_backup, write_files
from fork.series.conflicts.work_tree import Release, has_stash, known_to_git, write_work_tree
from fork.series.patches import patches_of
from fork.series.publish import publish

WORK_FOLDER = f"{transaction.WORK}/conflict"
_STATE = f"{transaction.WORK}/conflict.json"
_MARKER = re.compile(rb"^(?:(?:<{7}|>{7})(?= |\r?$)|={7}\r?$)", re.MULTILINE)
Rebase = Callable[[dict[str, FileEdits]], list[RebaseResult]]


class _SavedSession(msgspec.Struct):
    """A waiting command, as .fork/conflict.json holds it. A key names one exact conflict."""

    command: str
    arguments: dict[str, Any]
    shown: str = ""  # the key of the conflict in the work folder
    # Its files, and how many marker-like lines each has by nature.
    markers: dict[str, int] = msgspec.field(default_factory=dict)
    resolutions: dict[str, FileEdits] = msgspec.field(default_factory=dict)
    last_keys: dict[str, str] = msgspec.field(default_factory=dict)  # of each patch's conflict
    opened: FileEdits = msgspec.field(default_factory=dict)  # the files as they were laid out
    required: list[str] = msgspec.field(default_factory=list)  # those that neither side deleted
    is_whole: bool = False  # the folder holds the whole tree, and any edit in it counts
    # For each resolution: the files beyond its conflict, with the digest of what was edited.
    others: dict[str, dict[str, str]] = msgspec.field(default_factory=dict)


class _Stop(NamedTuple):
    """A conflict, as it is put before a person."""

    name: str
    key: str
    conflicts: FileEdits
    sides: Mapping[str, Sides]
    deletable: Collection[str]
    release: Release | None = None
    clean: FileEdits = {}  # noqa: RUF012  # what the patch does to its other files


class _Damaged(BadInput):
    """The record of the waiting command cannot be read."""


class StoppedAtConflict(Conflict):
    def __init__(
        self, command: str, patch: str, folder: Path, paths: list[str], details: list[str]
    ) -> None:
        hint = (
            f"edit the files or use `git -C {shlex.quote(str(folder))} mergetool`, then run "
            f"`fork {command} --continue` (or `fork {command} --abort`)"
        )
        listed = [f"edit {folder / path}" for path in paths]
        super().__init__(f"{patch} conflicts", details=details + listed, hint=hint)
        self.fields["conflict"] = {"patch": patch, "folder": str(folder), "files": paths}


class ConflictSession:
    """One run of a command that may stop at a conflict. Get it from `open`, in a context that
    is editing."""

    def __init__(self, context: Context, state: _SavedSession) -> None:
        self._context, self._overlay, self._progress = context, context.overlay, context.progress
        self._state = state
        self._folder = ConflictFolder(context.root / WORK_FOLDER)
        self._other: _SavedSession | None = None  # a command that was already waiting
        self._used: list[FileEdits] = []  # the resolutions that went into the result

    @property
    def arguments(self) -> dict[str, Any]:
        return self._state.arguments

    @property
    def edited_paths(self) -> frozenset[str]:
        """The files that resolutions change beyond their conflicts. A rebase must have these."""
        return frozenset(path for files in self._state.others.values() for path in files)

    @classmethod
    def open(
        cls, context: Context, command: str, arguments: dict[str, Any], *, resume: bool
    ) -> "ConflictSession":
        """On `resume`, `arguments` gives way to those that the command first had."""
        if resume:
            session = cls(context, _waiting_state(context.root, command))
            session._take_resolution()
            return session
        session = cls(context, _SavedSession(command, arguments))
        session._other = _load(context.root)
        # Giving a patch up is one way out of another command's conflict.
        if command != "drop" or (session._other and session._other.command == "drop"):
            session._yield_to_other()
        return session

    def replay(
        self,
        rebase: Rebase,
        explain: Callable[[RebaseResult], Sequence[str]],
        *,
        onto: str | None = None,
        without: str | None = None,
    ) -> list[RebaseResult]:
        """The outcomes, once none conflicts. At a new conflict, opens the work folder and stops.

        The folder shows the commit `onto`, by default the pin, and no part of the patch `without`.
        """
        resolved: dict[str, FileEdits] = {}
        while True:
            outcomes = rebase(resolved)
            conflicting = [outcome for outcome in outcomes if outcome.how == "conflict"]
            if not conflicting:
                self._used = list(resolved.values())
                return outcomes
            first, name = conflicting[0], conflicting[0].patch.name
            key = _key((first.patch.data, first.conflicts))
            others = self._state.others.get(key, {})
            is_current = all(digest_of(first.files.get(path)) == others[path] for path in others)
            if key not in self._state.resolutions or not is_current:
                self._yield_to_other()
                details = [*first.conflict_notes, *explain(first)]
                details += (f"also in conflict: {other.patch.name}" for other in conflicting[1:])
                deletable = {*first.deletable, *_removed_by(first.patch)}
                release = None
                if self._state.command == "add":
                    release = self._release(onto or self._context.pin, outcomes, name, without)
                stop = _Stop(
                    name, key, first.conflicts, first.sides, deletable, release, first.clean
                )
                raise self._stop(stop, details, resolved)
            resolved[name] = self._state.resolutions[key]

    def resolve(self, name: str, merged: Merge, details: list[str]) -> FileEdits:
        """Like `replay`, for a single merge that is not a patch's."""
        key = _key(merged.conflicts)
        if (resolution := self._state.resolutions.get(key)) is None:
            self._yield_to_other()
            stop = _Stop(name, key, merged.conflicts, merged.sides, merged.deletable)
            raise self._stop(stop, details, {})
        self._used = [resolution]
        return resolution

    def close(self) -> None:
        """Forget the conflict, where the result is not in the overlay."""
        if self._state.shown:
            _hide(self._overlay.root, self._state)
        self._tidy_up()
        (self._overlay.root / _STATE).unlink(missing_ok=True)

    def publish(self) -> list[str]:
        """Publish the overlay, and in the same step forget the conflict."""
        if self._other:
            return publish(self._overlay)
        self._overlay.write(_STATE, None)
        changed = publish(self._overlay)
        self._tidy_up()
        return [path for path in changed if path != _STATE]

    def _tidy_up(self) -> None:
        for aside in _put_away(self._folder, self._state, self._used):
            with self._progress(f"keeping your files that were not used in {aside}"):
                pass

    def _yield_to_other(self) -> None:
        if self._other:
            command = self._other.command
            raise Conflict(
                f"`fork {command}` is waiting at a conflict in {self._folder.path}",
                hint=f"run `fork {command} --continue`, or `fork {command} --abort` to discard it",
            )

    def _release(
        self, commit: str, outcomes: Sequence[RebaseResult], name: str, without: str | None
    ) -> Release | None:
        """The tree before the patch `name`. None if upstream's files cannot all be had."""
        repository, rebased = self._context.upstream, {each.patch.name: each for each in outcomes}
        patches = []
        for entry in self._overlay.series.entries.values():
            if entry.name == name:
                break
            if outcome := rebased.get(entry.name):
                is_kept = outcome.carried and outcome.how != "empty"
                patches += [reread(outcome.patch, outcome.data)] if is_kept else []
            elif not entry.retiring and entry.name != without:
                with suppress(BadInput):  # `drop` goes on past a patch that cannot be read
                    patches += patches_of(self._overlay, [entry])
        try:
            repository.fetch_blobs(blobs := blob_ids([repository.list_tree(commit)]))
            if repository.lacking(blobs):
                return None
        except Undetermined:
            return None
        stock = repository.read_files(commit, paths_of(patches))
        files = dict(stock)
        for patch in patches:
            update(files, applied.changes if (applied := try_patch(patch, files)) else {})
        return Release(repository, commit, changes_between(stock, files))

    def _stop(
        self, stop: _Stop, details: list[str], used: dict[str, FileEdits]
    ) -> StoppedAtConflict:
        state, root, folder = self._state, self._overlay.root, self._folder
        for old in dict.fromkeys((state.shown, state.last_keys.get(stop.name, ""), stop.key)):
            if (files := state.resolutions.get(old)) and files not in used.values():
                aside = folder.keep_aside(files)
                details.append(f"the overlay changed since your edits; they are kept in {aside}")
        _hide(root, state)
        if other := folder.clear(state.opened, *state.resolutions.values()):
            details.append(f"other files of yours from the folder are kept in {other}")
        files = stop.clean | stop.conflicts if stop.release else stop.conflicts
        folder.fill(partial(write_work_tree, release=stop.release, files=files, sides=stop.sides))
        state.opened, state.is_whole = stop.conflicts, stop.release is not None
        state.required = [p for p, file in state.opened.items() if file and p not in stop.deletable]
        state.shown = state.last_keys[stop.name] = stop.key
        state.markers = {path: _natural_markers(file) for path, file in state.opened.items()}
        transaction.publish(root, {_STATE: msgspec.json.encode(state)})
        return StoppedAtConflict(state.command, stop.name, folder.path, list(state.opened), details)

    def _take_resolution(self) -> None:
        state, folder = self._state, self._folder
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
        others = self._other_edits(again)
        state.resolutions[state.shown] = files | {path: folder.read(path) for path in others}
        state.others[state.shown] = others

    def _other_edits(self, again: str) -> dict[str, str]:
        """The files beyond the conflict that go into the patch, each with the digest that it had.
        git must be told of a new or a deleted file, so that no stray note or slip is shipped."""
        state, folder = self._state, self._folder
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
                hint = (
                    f"there, `git rm` it to have the patch delete it, or `git restore` it; {again}"
                )
                raise Conflict("is missing", hint=hint, file=folder.path / path)
        return {path: laid_out.get(path, "") for path in taken}


def abort(context: Context, command: str) -> list[Path]:
    """Returns the folders in which the edits made so far are kept."""
    root = context.root
    with write_lock(root, context.progress):
        try:
            state = _waiting_state(root, command)
        except _Damaged:
            state = _SavedSession(command, {})
        _hide(root, state)
        kept = _put_away(ConflictFolder(root / WORK_FOLDER), state, [])
        (root / _STATE).unlink()
        return kept


def _hide(root: Path, state: _SavedSession) -> None:
    """With no conflict on show, a kill from here on makes --continue open it again."""
    state.shown, state.markers = "", {}
    transaction.publish(root, {_STATE: msgspec.json.encode(state)})


def _put_away(
    folder: ConflictFolder, state: _SavedSession, used: Sequence[FileEdits]
) -> list[Path]:
    """Remove the work folder, and keep aside each edit that is in none of `used`."""
    kept = [folder.keep_aside(files) for files in state.resolutions.values() if files not in used]
    rest = folder.clear(state.opened, *state.resolutions.values())
    folder.remove()
    return [*kept, rest] if rest else kept


def _load(root: Path) -> _SavedSession | None:
    try:
        return msgspec.json.decode((root / _STATE).read_bytes(), type=_SavedSession)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        hint = "run the command with --abort, which keeps your edits aside, and start again"
        raise _Damaged("is damaged", hint=hint, file=_STATE) from None


def _waiting_state(root: Path, command: str) -> _SavedSession:
    state = _load(root)
    if state is None or state.command != command:
        other = f"`fork {state.command}` is: continue or abort that" if state else None
        hint = other or "run the command without --continue and --abort"
        raise BadInput(f"`fork {command}` is not waiting at a conflict", hint=hint)
    return state


def _key(conflict: object) -> str:
    return hashlib.sha256(repr(conflict).encode()).hexdigest()


def _natural_markers(file: File | None) -> int:
    """Marker-like lines besides those that the merge wrote."""
    data = file.data if file else b""
    return len(_MARKER.findall(data)) - 3 * len(re.findall(rb"(?m)^<{7} upstream\r?$", data))


def _removed_by(patch: Patch) -> set[str]:
    moves = (section for section in patch.diffs if section.old.path != section.new.path)
    return {section.old.path for section in moves if section.old.path and not section.is_copy}
