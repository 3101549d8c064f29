"""What is kept of a command while it waits at a conflict."""

from pathlib import Path
from typing import Any

import msgspec

from fork.errors import BadInput
from fork.overlay import transaction
from fork.patching.apply.in_memory import FileEdits

STATE_FILE = f"{transaction.WORK}/conflict.json"


class SavedSession(msgspec.Struct):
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


class DamagedSession(BadInput):
    """The record of the waiting command cannot be read."""


def load_session(root: Path) -> SavedSession | None:
    try:
        return msgspec.json.decode((root / STATE_FILE).read_bytes(), type=SavedSession)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        hint = "run the command with --abort, which keeps your edits aside, and start again"
        raise DamagedSession("is damaged", hint=hint, file=STATE_FILE) from None


def waiting_session(root: Path, command: str) -> SavedSession:
    state = load_session(root)
    if state is None or state.command != command:
        other = f"`fork {state.command}` is: continue or abort that" if state else None
        hint = other or "run the command without --continue and --abort"
        raise BadInput(f"`fork {command}` is not waiting at a conflict", hint=hint)
    return state


def hide_conflict(root: Path, state: SavedSession) -> None:
    """Records that no conflict is open, so that after a kill --continue opens it again."""
    state.shown, state.markers = "", {}
    transaction.publish(root, {STATE_FILE: msgspec.json.encode(state)})
