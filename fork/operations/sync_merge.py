"""The tree that a fork has after merging a new pin.

The base of the merge is the release that the fork stands on, not git's merge base: two release
branches each have their own picks, over which `git merge` stops for no reason of the fork's.
"""

import posixpath
from contextlib import suppress
from dataclasses import dataclass, field

from fork.errors import BadInput, Refused, Undetermined
from fork.git.commits import common_ancestor
from fork.git.files import TreeEntry
from fork.git.repository import Repository
from fork.git.user_repo import DEEPEN, UserRepo
from fork.ledger.ledger import Ledger
from fork.overlay.alignment import Alignment
from fork.overlay.config.file import ConfigFile
from fork.overlay.overlay import CONFIG_NAME, Overlay
from fork.series.alignment import TreeListing, undeclared

_PINS_TRIED = 20


@dataclass
class TreeMerge:
    files: dict[str, TreeEntry] = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)  # upstream's files that a `del` keeps out
    contested: list[str] = field(default_factory=list)  # both sides changed them


def merge_trees(
    alignment: Alignment, base: TreeListing, fork: TreeListing, pin: TreeListing
) -> TreeMerge:
    merged = TreeMerge()
    for path in sorted(fork.keys() | pin.keys()):
        old, ours, theirs = base.get(path), fork.get(path), pin.get(path)
        is_forks_own = ours not in (None, old, theirs)
        if theirs and not is_forks_own and alignment.declares("del", path):
            merged.deleted.append(path)
        elif ours != old and theirs not in (old, ours):
            merged.contested.append(path)
        elif entry := theirs if ours == old else ours:
            merged.files[path] = entry
    return merged


def former_pin(
    overlay: Overlay, upstream: Repository, checkout: UserRepo, alignment: Alignment, pin: str
) -> str:
    """Of the pins that the overlay has had, the one whose files HEAD holds."""
    repository, head = checkout.repository, checkout.head()
    shared = common_ancestor(repository, [head, pin])
    tag = overlay.config.upstream.tag
    if shared is None and repository.is_shallow:
        raise Undetermined(f"this shallow checkout has too little to merge {tag}", hint=DEEPEN)
    if shared is None:
        hint = "sync is for a clone of upstream; if this is only an overlay, remove `alignment`"
        raise Refused(f"HEAD and {tag} have no history in common", hint=hint)
    recorded = [event.before.commit for event in Ledger(overlay).events[::-1] if event.before]
    named = [pin, *recorded, *_committed_pins(checkout, upstream)]
    candidates = [*list(repository.find_commits(named).values())[:_PINS_TRIED], shared]
    fork, ranking = repository.list_tree(head), []
    for commit in dict.fromkeys(candidates):
        distance = len(undeclared(alignment, repository.list_tree(commit), fork))
        is_merged = checkout.reaches(head, commit)
        if is_merged and not distance:
            return commit
        if is_merged or not distance:  # a squashed sync leaves the files, but no parent
            ranking.append((distance, commit))
    return min(ranking, key=lambda ranked: ranked[0])[1]


def _committed_pins(checkout: UserRepo, upstream: Repository) -> list[str]:
    """A pin that was moved by hand is in no event."""
    repository, path = checkout.repository, posixpath.join(checkout.prefix, CONFIG_NAME)
    versions = repository.run("rev-list", "-n", "5", checkout.head(), "--", path).decode().split()
    pins = []
    for version in versions:
        with suppress(BadInput, KeyError):
            pin = ConfigFile(repository.read_files(version, [path])[path].data).config.upstream
            pins.append(pin.commit or upstream.tags.get(pin.tag, pin.tag))
    return pins
