"""What the history witness is asked, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from fork.overlay.upstream_map import Ref


class History(StrEnum):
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


@dataclass(frozen=True)
class Question:
    refs: Sequence[Ref]  # empty for an unmapped patch; may hold `watch=` refs
    carried: Mapping[str, Edit] | None = None  # what the patch takes of the fix; None: all of it


@dataclass(frozen=True)
class Finding:
    history: History
    evidence: tuple[str, ...]  # the first line fits in a table; the rest is for checking it
    is_ancestor: bool | None = None
    commit: str | None = None  # the commit that decided the answer
    commits: tuple[str, ...] = ()  # every commit that the refs resolved to
    via: str | None = None
    first_tag: str | None = None
    notices: tuple[str, ...] = ()  # watched changes, and later commits that follow this one up


def short(commit: str) -> str:
    return commit[:9]
