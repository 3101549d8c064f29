"""`fork retire`: removes the proposed patches that both witnesses release."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fork.context import pinned_commit, upstream_of
from fork.errors import Exit, Refused
from fork.gate.config.gate import GateConfig, read_gate
from fork.gate.decide.make_receipt import against_waiver
from fork.gate.decide.retirement import (
    CurrentReceipt,
    Traffic,
    candidate_refusal,
    current_receipt,
    may_retire,
)
from fork.history.model import Finding
from fork.ledger.ledger import Ledger
from fork.ledger.receipts import Verdict
from fork.overlay.overlay import Overlay, editing
from fork.overlay.series import SeriesEntry, find_name
from fork.overlay.wholeness import require_whole
from fork.series.fixes import entry_for, find_patch_fixes
from fork.series.own_changes.rule import OwnChanges, given_up_detail, own_changes
from fork.series.patches import patches_of, remove_patch


class Decision(NamedTuple):
    name: str
    finding: Finding
    traffic: Traffic
    is_proposed: bool = True
    own: OwnChanges = OwnChanges()

    @property
    def exit(self) -> Exit:
        if not self.is_proposed or self.own.hold_it_back:
            return Exit.NO
        return may_retire(self.finding.history, self.traffic)


@dataclass(frozen=True)
class Retirement:
    tag: str
    decisions: list[Decision] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)  # still proposed afterwards
    receipt: str | None = None
    artifact: str | None = None
    has_image: bool = False

    @property
    def retired(self) -> list[str]:
        return [decision.name for decision in self.decisions if decision.exit is Exit.OK]

    @property
    def exit(self) -> Exit:
        codes = [decision.exit for decision in self.decisions]
        return Exit.NO if Exit.NO in codes else max(codes, default=Exit.OK)


def retire(root: Path, names: Sequence[str] = (), *, offline: bool = False) -> Retirement:
    """Without `names`, every proposal. Those that are refused stay proposed."""
    with editing(root) as overlay:
        ledger, tag = Ledger(overlay), overlay.config.upstream.tag
        if not (entries := _chosen(overlay, names)):
            return Retirement(tag)
        if carried := [entry for entry in entries if not entry.retiring]:
            pending = [entry.name for entry in overlay.series.retiring]
            return Retirement(tag, _why_carried(overlay, ledger, carried, offline), pending)
        if overlay.config.gate is None:
            hint = "add `gate` to fork.yaml and run `fork gate`, or give it up with `fork drop`"
            raise Refused("nothing retires without a gate's receipt", hint=hint)
        setup = read_gate(overlay, ledger)
        repository = upstream_of(overlay, offline=offline)
        commit = pinned_commit(overlay, repository)
        clearance = current_receipt(setup, commit)
        objection = candidate_refusal(setup, clearance)
        patches = patches_of(overlay, entries)
        findings = find_patch_fixes(overlay, repository, patches, commit)
        own = own_changes(overlay, ledger, repository, patches, findings, pin=commit, tag=commit)
        decisions = [
            Decision(name, finding, _traffic(setup, clearance, name, objection), own=own[name])
            for name, finding in findings.items()
        ]
        if released := [decision for decision in decisions if decision.exit is Exit.OK]:
            require_whole(overlay)
        for decision in released:
            _remove(setup, clearance, decision)
        overlay.publish()
        pending = [entry.name for entry in overlay.series.retiring]
        event = clearance.event
        return Retirement(
            tag, decisions, pending, event.id, event.artifact, setup.runtime == "docker"
        )


def _chosen(overlay: Overlay, names: Sequence[str]) -> list[SeriesEntry]:
    series = overlay.series
    wanted = [find_name(text, series.entries) for text in names]
    return [e for e in series.entries.values() if (e.name in wanted if names else e.retiring)]


def _why_carried(
    overlay: Overlay, ledger: Ledger, entries: Sequence[SeriesEntry], offline: bool
) -> list[Decision]:
    """What the witnesses say of patches that were named, though not proposed."""
    repository = upstream_of(overlay, offline=offline)
    commit = pinned_commit(overlay, repository)
    gates = [event for event in ledger.events if (event.kind, event.commit) == ("gated", commit)]
    decisions = []
    for name, found in find_patch_fixes(
        overlay, repository, patches_of(overlay, entries), commit
    ).items():
        traffic = Traffic(None, "no gate has judged it at this pin")
        if gates and (said := gates[-1].mention(name)) and said.verdict and said.action == "keep":
            traffic = Traffic(Verdict(said.verdict), said.reason or "")
        decisions.append(Decision(name, found, traffic, is_proposed=False))
    return decisions


def _traffic(
    setup: GateConfig, clearance: CurrentReceipt, name: str, objection: str | None
) -> Traffic:
    mention = clearance.event.mention(name)
    assert mention and mention.verdict, "a receipt that is not stale judged every proposal"
    verdict = Verdict(mention.verdict)
    if verdict is Verdict.WAIVED and not objection:
        if name not in setup.waivers:
            objection = "its waiver has been removed"
        elif found := against_waiver(clearance.receipts, name, clearance.receipt.binding.commit):
            objection = f"its waiver is refused, since a gate at this pin found it {found}"
    return Traffic(verdict, mention.reason or "", objection)


def _remove(setup: GateConfig, clearance: CurrentReceipt, decision: Decision) -> None:
    name, finding, traffic, _, own = decision
    remove_patch(
        setup.overlay,
        setup.ledger,
        "retired",
        entry_for(setup.overlay, name, finding, action="propose", verdict=str(traffic.verdict)),
        commit=clearance.event.commit,
        reason=f"{finding.evidence[0]}; {traffic.reason}",
        artifact=clearance.event.artifact,
        detail={"receipt": clearance.event.id} | given_up_detail({name: own.parts}),
    )
