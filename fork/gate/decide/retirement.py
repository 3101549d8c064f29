"""The rule. A proposed patch or workaround retires only if all of these hold:

1. History finds its fix in the pin, and not undone.
2. The current receipt finds it `retirable` or `waived`, on a candidate that passed.
3. It holds no change of the fork's own, besides those that `bump --propose` gave up.

None outvotes another, and "could not tell" is never a yes.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fork.errors import Exit, Refused
from fork.gate.config.gate import GateConfig, read_gate
from fork.gate.decide.make_receipt import against_waiver, failures_that_stick
from fork.gate.decide.verdicts import ALLOWS_RETIREMENT
from fork.gate.plan.inputs import binding_of, changes
from fork.git.line_ends import converted_files
from fork.history.model import Finding, History
from fork.ledger.events import Event
from fork.ledger.receipts import TESTS_PREFIX, Receipt, Verdict, receipts_in
from fork.limits import PATCH_BYTES
from fork.overlay.inventory import ItemKind
from fork.series.own_changes.rule import OwnChanges


class GateAnswer(NamedTuple):
    """What the gate says of one patch."""

    verdict: Verdict | None  # None if no gate has judged it
    reason: str
    refusal: str | None = None  # why that verdict cannot be acted on


class Decision(NamedTuple):
    """The three facts of the rule, for one patch. `exit` applies it."""

    name: str
    finding: Finding
    traffic: GateAnswer
    is_proposed: bool = True
    own: OwnChanges = OwnChanges()
    kind: ItemKind = "patch"

    @property
    def exit(self) -> Exit:
        """OK is the only yes."""
        if not self.is_proposed or self.own.hold_it_back:
            return Exit.NO
        return may_retire(self.finding.history, self.traffic)


def may_retire(history: History, traffic: GateAnswer) -> Exit:
    if traffic.verdict not in ALLOWS_RETIREMENT or traffic.refusal:
        return Exit.NO
    if history is History.UNKNOWN:
        return Exit.UNDETERMINED
    return Exit.OK if history.landed else Exit.NO


class CurrentReceipt:
    """The newest receipt, which `retire` and `promote` act on. Refuses if there is none, or if the
    overlay has changed since. A run that could send no request does not hide the one before it."""

    def __init__(self, gate: GateConfig, commit: str) -> None:
        self._all = receipts_in(gate.ledger)
        if not self._all:
            raise Refused("no gate has run, so there is no receipt", hint="run `fork gate`")
        tried = [each for each in self._all if not each[1].says_nothing]
        newest = [*tried[:1], self._all[0]]
        # Past failures are known by their probes' files, so the gate is read as the receipt saw it.
        self._gate, self.event, self._receipt = _first_that_holds(gate, newest, commit)
        self.passed_over = None if self.event is self._all[0][0] else self._all[0][0]
        self.refusal = self._candidate_refusal()  # why it lets nothing retire, and nothing ship

    @property
    def is_complete(self) -> bool:
        return not (self._receipt.missing or self._receipt.says_nothing)

    @property
    def passed(self) -> bool:
        return self._receipt.passed and not self.refusal

    @property
    def unjudged(self) -> dict[str, str]:
        """The carried patches that it could not judge, and why. They ship, as unprobed ones do."""
        entries = (each for each in self.event.patches if each.action == "keep")
        return {e.name: e.reason or "" for e in entries if e.verdict == Verdict.INCONCLUSIVE}

    def traffic(self, patch: str) -> GateAnswer:
        entry = self.event.entry_for(patch)
        assert entry and entry.verdict, "a receipt that is not stale judged every proposal"
        verdict, refusal = Verdict(entry.verdict), self.refusal
        if verdict is Verdict.WAIVED and not refusal:
            if patch not in self._gate.waivers:
                refusal = "its waiver has been removed"
            elif found := against_waiver(self._all, patch, self._receipt.binding.commit):
                refusal = f"its waiver is refused, since a gate at this pin found it {found}"
        return GateAnswer(verdict, entry.reason or "", refusal)

    def evidence(self, patch: str) -> list[str]:
        """What a retirement stands on besides history: tests, probe or waiver, and traffic."""
        seen = (c.probe for c in self._receipt.controls if (c.patch, c.sight) == (patch, "seen"))
        kinds = sorted({"tests" if name.startswith(TESTS_PREFIX) else "probe" for name in seen})
        return (kinds or ["waiver"]) + ["traffic"] * self._receipt.server

    def _candidate_refusal(self) -> str | None:
        receipt = self._receipt
        if receipt.missing:
            return f"the newest gate has no result for {', '.join(receipt.missing)}"
        if failures := receipt.candidate.failures:
            return f"the candidate failed the newest gate: {failures[0]}"
        proposed = [patch.name for patch in receipt.binding.proposed]
        # A run that was interrupted, or merged in from another branch, may have seen more.
        stuck = failures_that_stick(self._gate, receipt.candidate, proposed, self._all)
        for name, failure in stuck.items():
            return f"{name} has shown its bug on this same build: {failure.reason}"
        return None if receipt.candidate_passed else "the candidate failed the newest gate"


def _first_that_holds(
    here: GateConfig, receipts: Sequence[tuple[Event, Receipt]], commit: str
) -> tuple[GateConfig, Event, Receipt]:
    removed = here.ledger.removed_patches()
    probes = [probe.name for probe in here.settings.all_probes]
    for gate in _as_here_and_as_committed(here):
        now = binding_of(gate, commit)
        for event, receipt in receipts:
            if not (stale := changes(receipt.binding, now, removed=removed, configured=probes)):
                return gate, event, receipt
    raise Refused("the newest receipt is stale", details=stale, hint="run `fork gate` again")


def _as_here_and_as_committed(gate: GateConfig) -> Iterator[GateConfig]:
    """The CRLFs that git put into this checkout are no change to what was gated elsewhere."""
    yield gate
    overlay = gate.overlay
    committed = {
        path: file.read_bytes().replace(b"\r\n", b"\n")
        for path in converted_files(overlay.root)
        if (file := overlay.root / path).stat().st_size <= PATCH_BYTES
    }
    if committed:
        yield read_gate(overlay.with_files(committed), gate.ledger)
