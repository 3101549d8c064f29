"""When a security id counts as fixed."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from fork.history.audit.model import AuditFinding, AuditKind
from fork.history.model import History, short
from fork.ledger.patch_log import PatchLog
from fork.ledger.receipts import Verdict
from fork.ledger.vex import VexStatement, VexStatus

_FAILING = (Verdict.BROKEN, Verdict.STILL_BROKEN, Verdict.HARMFUL)


class FixInBuild(NamedTuple):
    """What is known of one patch's fix in one build."""

    build: str  # as a sentence names it: "the fork", or the image
    is_patched: bool  # the build has the patch
    history: History | None = None  # of the fix in the build's pin, if it lacks the patch
    findings: Sequence[AuditFinding] = ()  # the dismissed ones too
    undone_by: str | None = None  # a patch of the build that takes the fix out again
    omission: str | None = None  # a change of the fix's commits that the build is without
    doubt: str | None = None
    catch_up: str = "run `fork status`"  # for a build that lacks the fix
    is_image: bool = False


def judge(security_id: str, log: PatchLog, fix: FixInBuild) -> VexStatement:
    """Bad news first, then doubt, and only then `fixed`."""
    if reason := _on_the_record(log) or _in_the_build(security_id, log, fix):
        return VexStatement(security_id, VexStatus.AFFECTED, *reason)
    unsure = VexStatus.UNDER_INVESTIGATION
    if fix.doubt or fix.history is History.UNKNOWN:
        why = f"could not tell: {fix.doubt or f'the history of {log.name} is unknown'}"
        return VexStatement(security_id, unsure, why, "run `fork audit` and `fork check`", True)
    for each in fix.findings:
        if alias := next((i for i in _lacking(each) if _may_be_one(security_id, i, log)), None):
            why = f"{fix.build} lacks {short(each.commit)} for {alias}, which may be the same hole"
            return VexStatement(security_id, unsure, why, f"run `fork add {short(each.commit)}`")
        is_known = each.is_dismissed or each.is_in_pin  # the patch is carried in spite of it
        if not is_known and (each.kind is AuditKind.REVERTED or each.remedy != "add"):
            why = f"{log.name} may be wrong: upstream's {short(each.commit)} {each.why}"
            return VexStatement(security_id, unsure, why, "run `fork audit`")
    if fix.omission:
        name = shlex.quote(log.name)
        action = (
            f"put it back, or cut the patch again with `fork add --update {name}`; "
            f"if the fork does not need it, own the fix with `fork map {name} none`"
        )
        why = f"in {fix.build}, {log.name} lacks a part of the fix: {fix.omission}"
        return VexStatement(security_id, unsure, why, fix.catch_up if fix.is_image else action)
    how = "is carried" if fix.is_patched else "has its fix in the pinned release"
    return VexStatement(security_id, VexStatus.FIXED, f"{log.name} {how}")


def counting(logs: Sequence[PatchLog]) -> list[PatchLog]:
    """Of the patches that name one id, those that speak for it. A dropped one does, since it may
    have been a part of the fix, unless another took its place."""
    live = [log for log in logs if log.state not in ("dropped", "unlisted")]
    has_upstreams = any("none" not in log.refs for log in live)

    def is_replaced(log: PatchLog) -> bool:
        if not log.removal:  # renamed
            return any(other.refs == log.refs for other in live)
        is_squashed = any(log.removal.reason == f"squashed into {other.name}" for other in live)
        was_a_stopgap = "none" in log.refs and has_upstreams
        return is_squashed or was_a_stopgap or any(_succeeds(other, log) for other in live)

    return [log for log in logs if log in live or not is_replaced(log)]


def _succeeds(new: PatchLog, old: PatchLog) -> bool:
    """Whether `new` came after `old` had left. Two that were ever carried together are parts."""
    snapshots = (event.before for log in (new, old) for event, _ in log.events if event.before)
    if not old.removal or any(each.holds(new.name) and each.holds(old.name) for each in snapshots):
        return False
    return any(e.kind in ("added", "restored") and e.id > old.removal.id for e, _ in new.events)


def _on_the_record(log: PatchLog) -> tuple[str, str] | None:
    restore = f"run `fork restore {shlex.quote(log.name)}`"
    if log.state == "dropped":
        return f"{log.name} was dropped", restore
    if log.state == "unlisted":
        return f"{log.name} is no longer in the series", "list it again, and run `fork check`"
    if log.regression:
        return f"{log.name} was retired, and has regressed", restore
    if verdict := _failing_verdict(log):
        return f"the gate found {log.name} {verdict}", "repair or restore it, and run `fork gate`"
    return None


def _failing_verdict(log: PatchLog) -> str | None:
    """It stands until a gate finds otherwise. `still-broken` is of a build without the patch, so
    carrying the patch again ends it too."""
    is_restored = False
    for event, entry in reversed(log.events):
        is_restored = is_restored or event.kind == "restored"
        if event.kind == "gated" and entry.verdict not in (None, Verdict.INCONCLUSIVE):
            is_over = is_restored and entry.verdict == Verdict.STILL_BROKEN
            return entry.verdict if entry.verdict in _FAILING and not is_over else None
    return None


def _in_the_build(security_id: str, log: PatchLog, fix: FixInBuild) -> tuple[str, str] | None:
    if fix.history and fix.history is not History.UNKNOWN and not fix.history.landed:
        return f"{fix.build} has neither {log.name} nor its fix", fix.catch_up
    if fix.undone_by:
        why = f"in {fix.build}, {fix.undone_by} undoes the fix of {log.name}"
        return why, f"give up {fix.undone_by}, with `fork drop`"
    for each in fix.findings:
        if security_id in _lacking(each):
            commit = short(each.commit)
            why = f"{fix.build} lacks {commit}, which follows up {log.name} and names the same id"
            return why, f"carry it, with `fork add {commit}`"
    return None


def _lacking(finding: AuditFinding) -> Sequence[str]:
    """The ids of a commit that the build should have."""
    return () if finding.remedy == "drop" or finding.kind is AuditKind.OUTDATED else finding.ids


def _may_be_one(security_id: str, other: str, log: PatchLog) -> bool:
    """A patch lists both the CVE and the GHSA of its hole, while upstream names either."""
    return other in log.fixes and other.startswith("CVE") != security_id.startswith("CVE")
