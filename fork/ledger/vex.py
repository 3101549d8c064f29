"""What the fork tells scanners of each security id. A false `fixed` hides a real hole."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from fork.errors import ForkError


class VexStatus(StrEnum):
    """OpenVEX's words, the worst first."""

    AFFECTED = "affected"
    UNDER_INVESTIGATION = "under_investigation"
    FIXED = "fixed"


class VexStatement(NamedTuple):
    id: str
    status: VexStatus
    why: str
    action: str = ""  # what would make it `fixed`


class PedigreePatch(NamedTuple):
    name: str
    text: bytes
    is_backport: bool
    fixes: Sequence[str]


class Vex(NamedTuple):
    """One build of the fork: the promoted image if there is one, or else the overlay as it is."""

    package: str  # its package URL, with the version
    commit: str | None  # upstream's
    images: Sequence[tuple[str, str]]  # each repository, with the digest there
    patches: Sequence[PedigreePatch]
    statements: Sequence[VexStatement]
    warnings: Sequence[ForkError]
    is_certain: bool  # nothing that it rests on was unknown


def worst(statements: Iterable[VexStatement]) -> VexStatement:
    """An id is fixed only if every patch that names it says so."""
    listed = list(statements)
    first = min(listed, key=lambda each: list(VexStatus).index(each.status))
    reasons = dict.fromkeys(each.why for each in listed if each.status is first.status)
    return first._replace(why="; ".join(reasons))
