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
    is_unknown: bool = False  # a fact that it needs could not be found out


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


def worst(statements: Iterable[VexStatement]) -> VexStatement:
    """An id is fixed only if every patch that names it says so."""
    listed = list(statements)
    first = min(listed, key=lambda each: list(VexStatus).index(each.status))
    alike = [each for each in listed if each.status is first.status]
    why = "; ".join(dict.fromkeys(each.why for each in alike))
    return first._replace(why=why, is_unknown=any(each.is_unknown for each in alike))
