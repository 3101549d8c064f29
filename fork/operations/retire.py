"""`fork retire`: removes the proposals that `gate/decide/retirement.py` lets go."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from fork.context import Context
from fork.errors import Exit, Refused
from fork.gate.config.gate import read_gate
from fork.gate.decide.retirement import CurrentReceipt, Decision, GateAnswer
from fork.ledger.events import Event
from fork.ledger.receipts import Verdict
from fork.overlay.consistency import require_whole
from fork.overlay.inventory import Item
from fork.overlay.series import find_name
from fork.series.fixes import entry_for, find_fixes_by_name
from fork.series.own_changes.rule import OwnChanges, given_up_detail, own_changes
from fork.series.patches import patches_of, remove_patch
from fork.series.publish import publish


@dataclass(frozen=True)
class Retirement:
    tag: str
    decisions: list[Decision] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)  # still proposed afterwards
    receipt: str | None = None
    artifact: str | None = None
    has_image: bool = False
    passed_over: Event | None = None  # a newer gate, which could send no request
    events: Sequence[Event] = ()
    usual_env: dict[str, str] = field(default_factory=dict)  # the candidate's
    has_server: bool = True

    @property
    def retired(self) -> list[str]:
        return [decision.name for decision in self.decisions if decision.exit is Exit.OK]

    @property
    def exit(self) -> Exit:
        return Exit.worst(decision.exit for decision in self.decisions)


def retire(context: Context, names: Sequence[str] = ()) -> Retirement:
    """Retires the proposals in `names`, or all. Those that are refused stay proposed."""
    with context.editing() as context:
        overlay, tag = context.overlay, context.overlay.config.upstream.tag
        wanted = [find_name(text, overlay.inventory) for text in names]
        entries = overlay.inventory.values()
        if not (chosen := [e for e in entries if (e.name in wanted if names else e.retiring)]):
            return Retirement(tag)
        if carried := [entry for entry in chosen if not entry.retiring]:
            decisions = _why_carried(context, carried)
            has_server = overlay.config.gate is None or overlay.config.gate.server
            return Retirement(tag, decisions, overlay.inventory.retiring, has_server=has_server)
        if overlay.config.gate is None:
            hint = "add `gate` to fork.yaml and run `fork gate`, or give it up with `fork drop`"
            raise Refused("nothing retires without a gate's receipt", hint=hint)
        gate = read_gate(overlay, context.ledger)
        receipt = CurrentReceipt(gate, context.pin)
        decisions = _decide(context, chosen, receipt)
        if released := [decision for decision in decisions if decision.exit is Exit.OK]:
            require_whole(overlay)
        events = [
            _remove(context, receipt.event, each, receipt.evidence(each.name)) for each in released
        ]
        publish(overlay)
        event, has_image = receipt.event, gate.image is not None
        return Retirement(
            tag,
            decisions,
            overlay.inventory.retiring,
            event.id,
            event.artifact,
            has_image,
            receipt.passed_over,
            events,
            gate.settings.env,
            gate.settings.server,
        )


def _decide(context: Context, items: Sequence[Item], receipt: CurrentReceipt) -> list[Decision]:
    overlay, upstream, pin = context.overlay, context.upstream, context.pin
    findings = find_fixes_by_name(overlay, upstream, [item.name for item in items], pin)
    patches = patches_of(overlay, (e for e in overlay.series.retiring if e.name in findings))
    own = own_changes(overlay, context.ledger, upstream, patches, findings, pin=pin, tag=pin)
    return [
        Decision(
            name, findings[name], receipt.traffic(name), True, own.get(name, OwnChanges()), kind
        )
        for name, kind, *_ in items
    ]


def _why_carried(context: Context, items: Sequence[Item]) -> list[Decision]:
    """What history and the gate say of patches that were named, though not proposed."""
    overlay, pin = context.overlay, context.pin
    gates = [e for e in context.ledger.events if (e.kind, e.commit) == ("gated", pin)]
    findings = find_fixes_by_name(overlay, context.upstream, [item.name for item in items], pin)
    decisions = []
    for name, kind, *_ in items:
        traffic = GateAnswer(None, "no gate has judged it at this pin")
        if gates and (said := gates[-1].entry_for(name)) and said.verdict and said.action == "keep":
            traffic = GateAnswer(Verdict(said.verdict), said.reason or "")
        decisions.append(Decision(name, findings[name], traffic, is_proposed=False, kind=kind))
    return decisions


def _remove(context: Context, receipt: Event, decision: Decision, evidence: list[str]) -> Event:
    name, finding, traffic, _, own, _ = decision
    entry = entry_for(
        context.overlay, name, finding, action="propose", verdict=str(traffic.verdict)
    )
    # If it was mapped anew since its proposal, either map may be the slip. Both stay watched.
    bumps = (e for e in context.ledger.events if (e.kind, e.commit) == ("bumped", receipt.commit))
    proposals = [said for e in bumps if (said := e.entry_for(name)) and said.action == "propose"]
    earlier = proposals[-1].commits if proposals else []
    return remove_patch(
        context.overlay,
        context.ledger,
        "retired",
        replace(entry, commits=list(dict.fromkeys([*entry.commits, *earlier]))),
        commit=receipt.commit,
        reason=f"{finding.evidence[0]}; {traffic.reason}",
        artifact=receipt.artifact,
        detail={"receipt": receipt.id, "evidence": evidence} | given_up_detail({name: own.parts}),
    )
