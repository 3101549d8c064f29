"""The questions that history is asked, its answers, and the thresholds that several steps share."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from fork.overlay.upstream_map import Ref

# A version has one side of a hunk if it shows MOST of that side's markers, and lacks it if it shows
# FEW. So upstream may edit about a third of a hunk's lines, or have them elsewhere by chance.
MOST_MARKERS = 0.7
FEW_MARKERS = 0.3
# A commit that brings this share of a fix word for word is a partial pick, and no coincidence.
PARTIAL_PICK_SHARE = 0.3


class History(StrEnum):
    """What became of a fix in a release. docs/history.md defines each value."""

    ANCESTOR = "ancestor"
    CHERRY_PICKED = "cherry-picked"
    RELANDED = "relanded"
    REVERTED = "reverted"
    PARTIAL = "partial"
    ABSENT = "absent"
    UNKNOWN = "unknown"
    LOCAL = "local"

    @property
    def landed(self) -> bool:
        return self in (History.ANCESTOR, History.CHERRY_PICKED, History.RELANDED)


class Edit(NamedTuple):
    """The lines that a change adds to and removes from one file, with their line ends."""

    added: Sequence[bytes]
    removed: Sequence[bytes]


class Question(Struct, frozen=True):
    """One patch's fix, to be looked for in a release."""

    refs: Sequence[Ref]  # empty for an unmapped patch; may hold `watch=` refs
    carried: Mapping[str, Edit] | None = None  # what the patch takes of the fix; None: all of it


class Finding(Struct, frozen=True):
    """The answer to a `Question`, with evidence that a person can check with git."""

    history: History
    evidence: tuple[str, ...]  # the first line fits in a table; the rest is for checking it
    is_ancestor: bool | None = None
    commit: str | None = None  # the commit that decided the answer
    commits: tuple[str, ...] = ()  # every commit that the refs resolved to
    via: str | None = None  # the pick, revert or reland behind the answer
    first_tag: str | None = None
    notices: tuple[str, ...] = ()  # watched changes, and later commits that follow this one up


def short(commit: str) -> str:
    return commit[:9]
