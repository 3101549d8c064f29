"""A command that stopped at a conflict: its work folder, and the resolutions given so far.

The overlay is untouched meanwhile. `--continue` runs the command again from the start, and a
resolution is used only for the very conflict that it was written for.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import msgspec

from fork.context import Context
from fork.errors import BadInput, Conflict
from fork.git.files import File
from fork.overlay import transaction
from fork.overlay.overlay import write_lock
from fork.patching.apply.in_memory import FileEdits
from fork.patching.model import Patch
from fork.patching.rebase.series import RebaseResult
from fork.series import conflict_folder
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


class _Damaged(BadInput):
    """The record of the waiting command cannot be read."""


class StoppedAtConflict(Conflict):
    def __init__(
        self, command: str, patch: str, folder: Path, paths: list[str], details: list[str]
    ) -> None:
        hint = f"edit the files, then run `fork {command} --continue` (or `fork {command} --abort`)"
        listed = [f"edit {folder / path}" for path in paths]
        super().__init__(f"{patch} conflicts", details=details + listed, hint=hint)
        self.fields["conflict"] = {"patch": patch, "folder": str(folder), "files": paths}


class ConflictSession:
    """One run of a command that may stop at a conflict. Get it from `open`, in a context that
    is editing."""

    def __init__(self, context: Context, state: _SavedSession) -> None:
        self._overlay, self._progress = context.overlay, context.progress
        self._state = state
        self._folder = context.root / WORK_FOLDER
        self._other: _SavedSession | None = None  # a command that was already waiting
        self._used: list[FileEdits] = []  # the resolutions that went into the result

    @property
    def arguments(self) -> dict[str, Any]:
        return self._state.arguments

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
        self, rebase: Rebase, explain: Callable[[RebaseResult], Sequence[str]]
    ) -> list[RebaseResult]:
        """The outcomes, once none conflicts. At a new conflict, opens the work folder and stops."""
        resolved: dict[str, FileEdits] = {}
        while True:
            outcomes = rebase(resolved)
            conflicting = [outcome for outcome in outcomes if outcome.how == "conflict"]
            if not conflicting:
                self._used = list(resolved.values())
                return outcomes
            first, name = conflicting[0], conflicting[0].patch.name
            key = _key((first.patch.data, first.conflicts))
            if (resolution := self._state.resolutions.get(key)) is None:
                details = [*first.conflict_notes, *explain(first)]
                details += (f"also in conflict: {other.patch.name}" for other in conflicting[1:])
                deletable = {*first.deletable, *_removed_by(first.patch)}
                raise self._stop(name, key, first.conflicts, details, resolved, deletable)
            resolved[name] = resolution

    def resolve(
        self, name: str, conflicts: FileEdits, details: list[str], deletable: Collection[str]
    ) -> FileEdits:
        """Like `replay`, for a single merge that is not a patch's."""
        key = _key(conflicts)
        if (resolution := self._state.resolutions.get(key)) is None:
            raise self._stop(name, key, conflicts, details, {}, deletable)
        self._used = [resolution]
        return resolution

    def close(self) -> None:
        """Forget the conflict, where the result is not in the overlay."""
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
                f"`fork {command}` is waiting at a conflict in {self._folder}",
                hint=f"run `fork {command} --continue`, or `fork {command} --abort` to discard it",
            )

    def _stop(
        self,
        name: str,
        key: str,
        conflicts: FileEdits,
        details: list[str],
        used: dict[str, FileEdits],
        deletable: Collection[str],
    ) -> StoppedAtConflict:
        self._yield_to_other()
        state, root = self._state, self._overlay.root
        for old in dict.fromkeys((state.shown, state.last_keys.get(name, ""))):
            if (files := state.resolutions.get(old)) and files not in used.values():
                aside = conflict_folder.keep_aside(self._folder, files)
                details.append(f"the overlay changed since your edits; they are kept in {aside}")
        # With no conflict on show, a kill from here on makes --continue open it again.
        state.shown, state.markers = "", {}
        transaction.publish(root, {_STATE: msgspec.json.encode(state)})
        if other := conflict_folder.clear(self._folder, state.opened, *state.resolutions.values()):
            details.append(f"other files of yours from the folder are kept in {other}")
        conflict_folder.lay_out(self._folder, conflicts)
        state.opened = conflicts
        state.required = [p for p, file in conflicts.items() if file and p not in deletable]
        state.shown = state.last_keys[name] = key
        state.markers = {path: _natural_markers(file) for path, file in conflicts.items()}
        transaction.publish(root, {_STATE: msgspec.json.encode(state)})
        return StoppedAtConflict(state.command, name, self._folder, list(state.markers), details)

    def _take_resolution(self) -> None:
        state = self._state
        if not self._folder.is_dir():  # a lost folder must not read as "delete every file"
            state.shown = ""
        if not state.shown:
            return
        files = {path: conflict_folder.read(self._folder / path) for path in state.markers}
        for path, file in files.items():
            found = list(_MARKER.finditer(file.data)) if file else []
            if file and len(found) > state.markers[path]:
                first = min(found, key=lambda marker: marker[0].startswith(b"="))
                raise Conflict(
                    "still holds conflict markers",
                    hint=f"resolve them, then run `fork {state.command} --continue`",
                    file=self._folder / path,
                    line=file.data.count(b"\n", 0, first.start()) + 1,
                )
        if strays := conflict_folder.strays(self._folder, files):
            raise Conflict(
                "is not one of the files in conflict, so it would be lost",
                hint=f"move it out, run `fork {state.command} --continue`, and make that change "
                "afterwards (in a patch, with `fork checkout`)",
                file=self._folder / strays[0],
            )
        if missing := {path: state.opened[path] for path in state.required if not files[path]}:
            conflict_folder.lay_out(self._folder, missing)
            raise Conflict(
                "was missing, though neither side deletes it, so it is back with its conflict",
                hint=f"resolve it, then run `fork {state.command} --continue`; to delete the file, "
                "do so afterwards (in a patch, with `fork checkout`)",
                file=self._folder / next(iter(missing)),
            )
        state.resolutions[state.shown] = files


def abort(context: Context, command: str) -> list[Path]:
    """Returns the folders in which the edits made so far are kept."""
    root = context.root
    with write_lock(root, context.progress):
        try:
            state = _waiting_state(root, command)
        except _Damaged:
            state = _SavedSession(command, {})
        kept = _put_away(root / WORK_FOLDER, state, [])
        (root / _STATE).unlink()
        return kept


def _put_away(folder: Path, state: _SavedSession, used: Sequence[FileEdits]) -> list[Path]:
    """Remove the work folder, and keep aside each edit that is in none of `used`."""
    unused = [files for files in state.resolutions.values() if files not in used]
    kept = [conflict_folder.keep_aside(folder, files) for files in unused]
    rest = conflict_folder.clear(folder, state.opened, *state.resolutions.values())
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
