"""`ledger/branches/`: the commits that the series took in, so that `fork branch` may replace them.
Like an event, a record is never edited, and its fields are never renamed."""

from collections.abc import Iterable

import msgspec

from fork.errors import BadInput
from fork.ledger.events import RESTORE_HINT, Record
from fork.ledger.ledger import Ledger, digest_of
from fork.overlay.overlay import EVENTS_FOLDER, Overlay

_FOLDER = f"{EVENTS_FOLDER}/branches"


class TakenCommit(Record, frozen=True):
    """A commit, and the patch that it became."""

    commit: str
    subject: str
    patch: str
    digest: str
    edited_from: str = ""  # the digest in its Fork-Patch line, which an amend leaves as it was
    is_revision: bool = False  # it changed a patch that was there before


class TakenBranch(Record, frozen=True):
    """All that `head` reaches was taken in. `commits` leaves out those that forkgate made."""

    head: str
    commits: list[TakenCommit] = []  # noqa: RUF012


def record_branch(overlay: Overlay, head: str, commits: Iterable[TakenCommit]) -> None:
    data = msgspec.json.format(msgspec.json.encode(TakenBranch(head, list(commits))), indent=1)
    overlay.write(f"{_FOLDER}/{head[:12]}-{digest_of(data)[:12]}.json", data + b"\n")


def taken_branches(overlay: Overlay) -> list[TakenBranch]:
    """The records whose patches the series or the ledger still holds. An export may have been
    discarded in part, as by `git checkout .`, which leaves new files where they are."""
    listed = {digest_of(overlay.patch_bytes(name)) for name in overlay.series.entries}
    kept = {path.name for path in (overlay.root / EVENTS_FOLDER / "patches").glob("*")}
    records = []
    for file in sorted((overlay.root / _FOLDER).glob("*.json")):
        try:
            text = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
            records.append(msgspec.json.decode(text, type=TakenBranch))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            problem = f"is not a record of a branch: {error}"
            raise BadInput(problem, hint=RESTORE_HINT, file=f"{_FOLDER}/{file.name}") from None
    held = listed | kept
    names = {*overlay.series.entries, *Ledger(overlay).removed_patches()} if records else set()

    def is_held(commit: TakenCommit) -> bool:
        """A new patch may have been edited since. For an old one, that looks like a discard."""
        return commit.digest in held or (commit.patch in names and not commit.is_revision)

    return [record for record in records if all(map(is_held, record.commits))]
