"""What an audit is asked about, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from fork.errors import Exit
from fork.history.model import Edit
from fork.overlay.upstream_map import Ref

# Carry the commit too; drop the patch; cut the patch again from the commit; or move the pin.
Remedy = Literal["add", "drop", "update", "bump"]


class AuditKind(StrEnum):
    """docs/audit.md defines each value. The worst comes first."""

    REVERTED = "reverted"
    FOLLOWUP = "followup"
    OUTDATED = "outdated"
    SECURITY = "security"


@dataclass(frozen=True)
class Backport:
    """One patch of the fork."""

    name: str
    refs: Sequence[Ref]  # with its `watch=` refs
    edits: Mapping[str, Edit]
    fixes: Sequence[str] = ()  # security ids
    cut_from: Sequence[str] = ()  # the commits that `add` made it of


class AuditFinding(NamedTuple):
    """A commit that upstream has and the fork lacks."""

    kind: AuditKind
    patch: str | None
    commit: str
    subject: str
    ids: Sequence[str]  # the security ids that it names
    why: str
    remedy: Remedy = "add"
    is_dismissed: bool = False  # by `watch=`
    is_in_pin: bool = False  # a revert, which the patch undoes in turn


class AuditDoubt(NamedTuple):
    """Why there may be more findings than were found. Without a patch, for any patch."""

    patch: str | None
    reason: str
    hint: str
    is_of_the_map: bool = False  # the patch has no ref, or one that was not found


@dataclass
class Audit:
    """Each patch's findings are in the order in which to add them."""

    found: list[AuditFinding] = field(default_factory=list)
    doubts: list[AuditDoubt] = field(default_factory=list)
    lines: Sequence[str] = ()  # the names of the branches and tags that were judged

    @property
    def findings(self) -> list[AuditFinding]:
        return [finding for finding in self.found if not finding.is_dismissed]

    @property
    def exit(self) -> Exit:
        if any(finding.patch for finding in self.findings):
            return Exit.NO
        return Exit.UNDETERMINED if self.doubts else Exit.OK
