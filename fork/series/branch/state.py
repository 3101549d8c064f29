"""What a checkout remembers: the series as it was when folder and overlay last agreed."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from fork.errors import BadInput, Refused
from fork.git.commits import Commit
from fork.git.user.patch_branch import PatchBranch
from fork.ledger.ledger import digest_of
from fork.patching.model import Patch

STATE_FILE = "fork-checkout.json"
# Written before the overlay changes and renamed after, so a kill in between loses nothing.
NEXT_STATE_FILE = "fork-checkout.next.json"


class KnownPatch(NamedTuple):
    """A patch, and the commit that stood for it."""

    name: str
    fingerprint: str
    commit: str
    author_time: int
    message: str

    @property
    def digest(self) -> str:
        return self.fingerprint.partition(" ")[0]


class CheckoutState(msgspec.Struct, frozen=True):
    tag: str
    pin: str
    patches: list[KnownPatch]

    @property
    def head(self) -> str:
        return self.patches[-1].commit if self.patches else self.pin


def known_as(patch: Patch, commit: Commit) -> KnownPatch:
    facts = commit.oid, commit.author_time, message_in(commit)
    return KnownPatch(patch.name, fingerprint(patch), *facts)


def fingerprint(patch: Patch) -> str:
    return f"{digest_of(patch.data)} -p{patch.strip}{' -R' * patch.reverse}"


def message_in(commit: Commit) -> str:
    return f"{commit.subject}\n\n{commit.body}"


def read_state(checkout: PatchBranch, name: str = STATE_FILE) -> CheckoutState | None:
    try:
        return msgspec.json.decode((checkout.git_dir / name).read_bytes(), type=CheckoutState)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError, UnicodeDecodeError):
        return None


def require_readable(checkout: PatchBranch) -> None:
    """Refuses a checkout whose state file exists but could not be read."""
    if (checkout.git_dir / STATE_FILE).exists():
        raise BadInput(
            "is damaged", hint=rescue(checkout.folder), file=checkout.git_dir / STATE_FILE
        )


def rescue(folder: Path) -> str:
    """The way out for commits that cannot be exported from where they are."""
    return (
        "check out into a new folder; there, run "
        f"`git fetch --update-shallow {folder.absolute()}` and cherry-pick your commits"
    )


def prepare_state(checkout: PatchBranch, state: CheckoutState) -> None:
    (checkout.git_dir / NEXT_STATE_FILE).write_bytes(msgspec.json.encode(state))


def confirm_state(checkout: PatchBranch) -> None:
    (checkout.git_dir / NEXT_STATE_FILE).replace(checkout.git_dir / STATE_FILE)


def require_committed(checkout: PatchBranch, shown: Path) -> list[str]:
    """Refuses while there is work that no commit holds. Returns the untracked files."""
    if operation := checkout.unfinished_operation():
        hint = "finish it or abort it there, then run the command again"
        raise Refused(f"a git {operation} is in progress in {shown}", hint=hint)
    edited, untracked = checkout.loose_work()
    if edited:
        hint = "commit them or stash them, then run the command again"
        raise Refused(f"{shown} has uncommitted changes", details=edited[:10], hint=hint)
    return untracked
