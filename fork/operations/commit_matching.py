"""Decides which patch each commit of a checkout stands for, after any amount of rebasing."""

import re
from collections.abc import Callable, Mapping, Sequence

from fork.git.commits import Commit
from fork.operations.checkout_state import Known, message_in
from fork.patching.header import names_in

# What a change does: each path that it touches, and each line with its path and direction.
Footprint = frozenset[tuple[str, bytes]]


def footprint(edits: Mapping[str, tuple[Sequence[bytes], Sequence[bytes]]]) -> Footprint:
    marks = {(path, b"") for path in edits}
    for path, sides in edits.items():
        for sign, lines in zip((b"+", b"-"), sides, strict=True):
            marks.update((path, sign + line) for line in lines if re.search(rb"\w", line))
    return frozenset(marks)


def match_commits(
    commits: Sequence[Commit], known: Sequence[Known], marks: Callable[[str], Footprint]
) -> dict[str, str]:
    """For each commit that continues a patch, that patch's name. `marks` takes a commit's id or
    a patch's name. Surer signs are tried first, and each patch goes to its first claimant."""

    def shares_a_file(commit: Commit, patch: Known) -> bool:
        return bool(marks(commit.oid) & marks(patch.name))

    signs: list[Callable[[Commit, Known], bool]] = [
        lambda c, patch: c.oid == patch.commit,
        lambda c, patch: patch.name in names_in(c.body),
        lambda c, patch: c.subject == patch.message.partition("\n")[0] and shares_a_file(c, patch),
        lambda c, patch: holds_all(marks(c.oid), marks(patch.name)),
        # An amended commit keeps its date.
        lambda c, patch: c.author_time == patch.author_time and shares_a_file(c, patch),
        # The first piece of a patch that was split.
        lambda c, patch: holds_all(marks(patch.name), marks(c.oid)),
    ]
    names: dict[str, str] = {}
    free = list(known)
    for sign in signs:
        for commit in (commit for commit in commits if commit.oid not in names):
            if patch := next((patch for patch in free if sign(commit, patch)), None):
                names[commit.oid] = patch.name
                free.remove(patch)
    return names


def squashed_into(
    name: str, commits: Sequence[Commit], marks: Callable[[str], Footprint]
) -> str | None:
    """The commit that has taken in a patch which no commit continues."""
    hosts = (
        commit.oid
        for commit in commits
        if name in names_in(message_in(commit)) or holds_all(marks(commit.oid), marks(name))
    )
    return next(hosts, None)


def holds_all(whole: Footprint, part: Footprint) -> bool:
    return part <= whole and any(line for _, line in part)
