"""The rule: a patch retires only if history and the gate agree, and only upstream's part of it."""

from typing import NamedTuple

from fork.errors import Exit, Refused
from fork.gate.config.gate import GateConfig
from fork.gate.decide.make_receipt import Receipts, failures_that_stick
from fork.gate.decide.verdicts import ALLOWS_RETIREMENT
from fork.gate.plan.inputs import binding_of, changes
from fork.history.model import History
from fork.ledger.events import Event
from fork.ledger.receipts import Receipt, Verdict, details


class Traffic(NamedTuple):
    """What the newest receipt says of one patch, and what has come up since."""

    verdict: Verdict | None  # None if no gate has judged it
    reason: str
    objection: str | None = None


def may_retire(history: History, traffic: Traffic) -> Exit:
    """OK is the only yes. A no outranks a witness that could not tell."""
    by_history = Exit.UNDETERMINED if history is History.UNKNOWN else Exit.NO
    is_released = traffic.verdict in ALLOWS_RETIREMENT and not traffic.objection
    if not is_released:
        return Exit.NO
    return Exit.OK if history.landed else by_history


class CurrentReceipt(NamedTuple):
    event: Event
    receipt: Receipt
    receipts: Receipts


def current_receipt(setup: GateConfig, commit: str) -> CurrentReceipt:
    """Refuses if there is none, or if the overlay has changed since. A run that could not send
    a request is passed over, where the receipt before it still holds."""
    if not (receipts := list(details(setup.ledger, "gated", Receipt))):
        raise Refused("no gate has run, so there is no receipt", hint="run `fork gate`")
    now = binding_of(setup, commit)

    def changes_since(receipt: Receipt) -> list[str]:
        probes = [probe.name for probe in setup.gate.probes]
        return changes(receipt.binding, now, departed=setup.ledger.departures(), configured=probes)

    newest_tried = next((each for each in receipts if each[1].candidate.was_tried), receipts[0])
    for event, receipt in (newest_tried, receipts[0]):
        if not (stale := changes_since(receipt)):
            return CurrentReceipt(event, receipt, receipts)
    raise Refused("the newest receipt is stale", details=stale, hint="run `fork gate` again")


def candidate_refusal(setup: GateConfig, clearance: CurrentReceipt) -> str | None:
    """Why this receipt lets nothing go and nothing out."""
    _, receipt, receipts = clearance
    if receipt.missing:
        return f"the newest gate has no result for {', '.join(receipt.missing)}"
    if failures := receipt.candidate.failures:
        return f"the candidate failed the newest gate: {failures[0]}"
    proposed = [patch.name for patch in receipt.binding.proposed]
    # A run that was interrupted, or merged in from another branch, may have seen more.
    for name, sighting in failures_that_stick(setup, receipt.candidate, proposed, receipts).items():
        return f"{name} has shown its bug on this same build: {sighting.reason}"
    return None if receipt.candidate_passed else "the candidate failed the newest gate"
