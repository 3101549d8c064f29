"""A command that stopped at a conflict: its work folder, and the resolutions given so far.

The overlay is untouched meanwhile. `--continue` runs the command again from the start, and a
resolution is used only for the very conflict that it was written for.
"""

import hashlib
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from fork.context import Context
from fork.errors import Conflict
from fork.overlay import transaction
from fork.overlay.overlay import write_lock
from fork.patching.apply.in_memory import FileEdits
from fork.patching.model import Patch
from fork.patching.parse.patch import reread
from fork.patching.rebase.merge import Merge, Sides
from fork.patching.rebase.series import RebaseResult
from fork.series.conflicts.folder import ConflictFolder, digest_of
from fork.series.conflicts.resolution import natural_markers, take_resolution
from fork.series.conflicts.state import (
    STATE_FILE,
    DamagedSession,
    SavedSession,
    hide_conflict,
    load_session,
    waiting_session,
)
from fork.series.conflicts.work_tree import TargetTree, release_before, write_work_tree
from fork.series.publish import publish

WORK_FOLDER = f"{transaction.WORK}/conflict"
Rebase = Callable[[dict[str, FileEdits]], list[RebaseResult]]


class _Stop(NamedTuple):
    """A conflict, as it is put before a person."""

    name: str
    key: str
    conflicts: FileEdits
    sides: Mapping[str, Sides]
    deletable: Collection[str]
    release: TargetTree | None = None
    clean: FileEdits = {}  # noqa: RUF012  # what the patch does to its other files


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

    def __init__(self, context: Context, state: SavedSession) -> None:
        self._context, self._overlay, self._progress = context, context.overlay, context.progress
        self._state = state
        self._folder = ConflictFolder(context.root / WORK_FOLDER)
        self._other: SavedSession | None = None  # a command that was already waiting
        self._used: list[FileEdits] = []  # the resolutions that went into the result
        self._also: list[str] = []  # what they change beyond their conflicts
        self._undone: list[str] = []  # where that leaves a patch without a change that it had
        # It matters only if that conflict comes up again: the patch may be dropped or proposed.
        self._unfinished: Conflict | None = None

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
            session = cls(context, waiting_session(context.root, command))
            try:
                take_resolution(session._state, session._folder)
            except Conflict as unfinished:
                session._unfinished = unfinished
            return session
        session = cls(context, SavedSession(command, arguments))
        session._other = load_session(context.root)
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
        self._also = []
        while True:
            outcomes = rebase(resolved)
            conflicting = [outcome for outcome in outcomes if outcome.how == "conflict"]
            if not conflicting:
                self._used = list(resolved.values())
                self._undone = _undone(outcomes, self._also)
                return outcomes
            first, name = conflicting[0], conflicting[0].patch.name
            key = _key((first.patch.data, first.conflicts))
            self._require_finished(key)
            others = self._state.others.get(key, {})
            is_current = all(digest_of(first.files.get(path)) == others[path] for path in others)
            if key not in self._state.resolutions or not is_current:
                self._yield_to_other()
                details = [*first.conflict_notes, *explain(first)]
                details += (f"also in conflict: {other.patch.name}" for other in conflicting[1:])
                deletable = {*first.deletable, *_removed_by(first.patch)}
                release = release_before(
                    self._context, onto or self._context.pin, outcomes, name, without
                )
                stop = _Stop(
                    name, key, first.conflicts, first.sides, deletable, release, first.clean
                )
                raise self._stop(stop, details, resolved)
            resolved[name] = self._state.resolutions[key]
            self._also += others

    def resolve(self, name: str, merged: Merge, details: list[str]) -> FileEdits:
        """Like `replay`, for a single merge that is not a patch's."""
        self._require_finished(key := _key(merged.conflicts))
        if (resolution := self._state.resolutions.get(key)) is None:
            self._yield_to_other()
            stop = _Stop(name, key, merged.conflicts, merged.sides, merged.deletable)
            raise self._stop(stop, details, {})
        self._used = [resolution]
        return resolution

    def close(self) -> None:
        """Forget the conflict, where the result is not in the overlay."""
        if self._state.shown:
            hide_conflict(self._overlay.root, self._state)
        self._tidy_up()
        (self._overlay.root / STATE_FILE).unlink(missing_ok=True)

    def publish(self) -> list[str]:
        """Publish the overlay, and in the same step forget the conflict."""
        if self._other:
            return publish(self._overlay)
        self._overlay.write(STATE_FILE, None)
        changed = publish(self._overlay)
        self._tidy_up()
        return [path for path in changed if path != STATE_FILE]

    def _tidy_up(self) -> None:
        also = ", ".join(dict.fromkeys(self._also))
        said = ([f"taking your edits of {also} too"] if also else []) + self._undone
        for aside in _put_away(self._folder, self._state, self._used):
            said.append(f"keeping your files that were not used in {aside}")
        for message in said:
            with self._progress(message):
                pass

    def _require_finished(self, key: str) -> None:
        if self._unfinished and key == self._state.shown:
            raise self._unfinished

    def _yield_to_other(self) -> None:
        if self._other:
            command = self._other.command
            raise Conflict(
                f"`fork {command}` is waiting at a conflict in {self._folder.path}",
                hint=f"run `fork {command} --continue`, or `fork {command} --abort` to discard it",
            )

    def _stop(
        self, stop: _Stop, details: list[str], used: dict[str, FileEdits]
    ) -> StoppedAtConflict:
        state, root, folder = self._state, self._overlay.root, self._folder
        for old in dict.fromkeys((state.shown, state.last_keys.get(stop.name, ""), stop.key)):
            if (files := state.resolutions.get(old)) and files not in used.values():
                aside = folder.keep_aside(files)
                details.append(f"the overlay changed since your edits; they are kept in {aside}")
        hide_conflict(root, state)
        if other := folder.clear(state.opened, *state.resolutions.values()):
            details.append(f"other files of yours from the folder are kept in {other}")
        files = stop.clean | stop.conflicts if stop.release else stop.conflicts
        folder.fill(partial(write_work_tree, release=stop.release, files=files, sides=stop.sides))
        state.opened, state.is_whole = stop.conflicts, stop.release is not None
        state.required = [p for p, file in state.opened.items() if file and p not in stop.deletable]
        state.shown = state.last_keys[stop.name] = stop.key
        state.markers = {path: natural_markers(file) for path, file in state.opened.items()}
        transaction.publish(root, {STATE_FILE: msgspec.json.encode(state)})
        return StoppedAtConflict(state.command, stop.name, folder.path, list(state.opened), details)


def abort(context: Context, command: str) -> list[Path]:
    """Returns the folders in which the edits made so far are kept."""
    root = context.root
    with write_lock(root, context.progress):
        try:
            state = waiting_session(root, command)
        except DamagedSession:
            state = SavedSession(command, {})
        hide_conflict(root, state)
        kept = _put_away(ConflictFolder(root / WORK_FOLDER), state, [])
        (root / STATE_FILE).unlink()
        return kept


def _put_away(folder: ConflictFolder, state: SavedSession, used: Sequence[FileEdits]) -> list[Path]:
    """Remove the work folder, and keep aside each edit that is in none of `used`."""
    kept = [folder.keep_aside(files) for files in state.resolutions.values() if files not in used]
    rest = folder.clear(state.opened, *state.resolutions.values())
    folder.remove()
    return [*kept, rest] if rest else kept


def _undone(outcomes: Sequence[RebaseResult], edited: Collection[str]) -> list[str]:
    """`git reset --hard` in the folder also takes out what the patch did without a conflict."""
    said = []
    for outcome in (each for each in outcomes if each.patch.paths.intersection(edited)):
        left = reread(outcome.patch, outcome.data).paths
        if lost := sorted(outcome.patch.paths.intersection(edited) - left):
            said.append(
                f"warning: {outcome.patch.name} no longer changes {', '.join(lost)}, "
                "since you undid that in the conflict's folder"
            )
    return said


def _key(conflict: object) -> str:
    return hashlib.sha256(repr(conflict).encode()).hexdigest()


def _removed_by(patch: Patch) -> set[str]:
    moves = (section for section in patch.diffs if section.old.path != section.new.path)
    return {section.old.path for section in moves if section.old.path and not section.is_copy}
