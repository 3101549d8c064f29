"""`fork check --base`: since that revision, nothing has left the overlay off the record."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from fork.errors import BadInput, ForkError, Refused, Undetermined
from fork.git.commits import common_ancestor
from fork.git.user.repo import DEEPEN, UserRepo
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.overlay.config.file import ConfigFile
from fork.overlay.config.workarounds import Workaround
from fork.overlay.overlay import CONFIG_NAME, EVENTS_FOLDER, Overlay
from fork.overlay.series import Series, SeriesEntry
from fork.patching.parse.patch import read_patch
from fork.series.workarounds import removed_workaround

_RECORD = re.compile(rf"{EVENTS_FOLDER}/(?:\d{{8}}T[^/]+\.json|patches/(?P<digest>[0-9a-f]{{64}}))")


class BaseOverlay:
    """The overlay at the commit where this branch parted from `revision`."""

    def __init__(self, overlay: Overlay, revision: str) -> None:
        self.revision = revision
        user_repo = UserRepo(overlay.root)
        self._repository = user_repo.repository
        self.commit = _parting(user_repo, revision)
        listing = self._repository.list_tree(self.commit)
        prefix = _former_place(user_repo, [p for p in listing if p.endswith(CONFIG_NAME)])
        self.files = {
            path.removeprefix(prefix): entry.oid
            for path, entry in listing.items()
            if path.startswith(prefix)
        }
        self.paths = overlay.paths
        self.workarounds: dict[str, Workaround] = {}
        with suppress(BadInput):  # this may be the very change that repairs it
            config = ConfigFile(self.read(CONFIG_NAME)).config
            self.paths, self.workarounds = config.paths, config.workarounds

    def read(self, path: str) -> bytes:
        if not (oid := self.files.get(posixpath.normpath(path))):
            return b""
        return self._repository.read_blobs([oid])[oid]

    def series(self) -> list[SeriesEntry]:
        if CONFIG_NAME not in self.files:
            return []
        label = f"{self.revision}:{self.paths.series}"
        return list(Series(self.read(self.paths.series), label).entries.values())


def off_the_record(overlay: Overlay, ledger: Ledger, base: BaseOverlay) -> Iterator[ForkError]:
    yield from _rewritten(overlay, ledger, base)
    before = base.series()
    removals = {
        name: event
        for name, event in ledger.removed_patches().items()
        if f"{EVENTS_FOLDER}/{event.id}.json" not in base.files
    }
    yield from _lost_workarounds(overlay, removals, base)
    now = overlay.series.entries.keys() | {n for n, event in removals.items() if event.removed}
    if not (left := [entry.name for entry in before if entry.name not in now]):
        return
    arrivals = []
    for name in now - {entry.name for entry in before}:
        with suppress(BadInput):
            removed = removals[name].removed if name in removals else None
            data = ledger.kept(removed.digest) if removed else overlay.patch_bytes(name)
            arrivals.append(_substance(data))
    for name in left:
        substance = _substance(base.read(posixpath.join(base.paths.patches, name)))
        if substance in arrivals:
            arrivals.remove(substance)
            continue
        yield Refused(
            f"{name} left the series since {base.revision}, and no new event says why",
            hint=f"put it back, then use `fork retire`, or `fork drop {name} --reason TEXT`",
            file=overlay.series.label,
        )


def _lost_workarounds(
    overlay: Overlay, removals: dict[str, Event], base: BaseOverlay
) -> Iterator[ForkError]:
    """An error for each workaround that left without an event. A rename does not count."""
    removed = {name: removed_workaround(event) for name, event in removals.items()}
    now = overlay.config.workarounds | {name: each.entry for name, each in removed.items() if each}
    arrivals = [each.effect for name, each in now.items() if name not in base.workarounds]
    for name, each in base.workarounds.items():
        if name not in now and each.effect not in arrivals:
            yield Refused(
                f"the workaround {name} left since {base.revision}, and no new event says why",
                hint=f"put it back, then use `fork retire`, or `fork drop {name} --reason TEXT`",
                file=overlay.config_file.label,
            )


def _rewritten(overlay: Overlay, ledger: Ledger, base: BaseOverlay) -> Iterator[ForkError]:
    """A record's name seals its contents, so one that reads well under its name is unchanged."""
    intact = {f"{EVENTS_FOLDER}/{event.id}.json" for event in ledger.events}
    for path in base.files:
        if path in intact or not (record := _RECORD.fullmatch(path)):
            continue
        if record["digest"]:
            with suppress(BadInput):
                ledger.kept(record["digest"])
                continue
        now = overlay.read(path)
        if now != base.read(path):
            yield Refused(
                f"was {'removed' if now is None else 'changed'} since {base.revision}",
                hint=f"the ledger only grows: run `git checkout {base.commit[:12]} -- {path}`",
                file=path,
            )


def _substance(data: bytes) -> object:
    """What a renamed patch keeps, though its header was reworded or its hunks moved."""
    data = data.replace(b"\r\n", b"\n")
    with suppress(BadInput):
        edits = read_patch(data, name="", strip=0).edits()
        if any(added or removed for added, removed in edits.values()):
            return edits
    return data


def _parting(user_repo: UserRepo, revision: str) -> str:
    """The merge base with HEAD: what `revision` has gained since then was not removed here."""
    repository = user_repo.repository
    commit = repository.resolve(revision)
    if commit is None and repository.is_shallow:
        raise Undetermined(f"{revision} is not in this shallow checkout", hint=DEEPEN)
    if commit is None:
        hint = "give --base a commit, a tag or a branch such as origin/main; fetch it if need be"
        raise BadInput(f"{user_repo.top} has no commit '{revision}'", hint=hint)
    head = repository.resolve("HEAD")
    return (head and common_ancestor(repository, [commit, head])) or commit


def _former_place(user_repo: UserRepo, configs: list[str]) -> str:
    """The overlay's folder in the base commit. Moving it does not start its history afresh."""
    moved = [
        path.removesuffix(CONFIG_NAME)
        for path in configs
        if posixpath.basename(path) == CONFIG_NAME and not (user_repo.top / path).exists()
    ]
    has_moved = user_repo.prefix + CONFIG_NAME not in configs and len(moved) == 1
    return moved[0] if has_moved else user_repo.prefix
