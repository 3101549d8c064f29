"""Has a probe been seen to fail where the bug exists? From two arms, or from the ledger."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fork.gate.decide.sampling import miss_chance
from fork.ledger.events import Event, Snapshot
from fork.ledger.ledger import Ledger
from fork.ledger.receipts import ArmResult, Control, Receipt, Sight

# Clean boots that luck would explain less often than this show a bug that depends on the boot.
_BY_CHANCE = 0.05


class Rate(NamedTuple):
    """How often a bug showed, in rounds or in boots. A crash at boot has no rounds."""

    shown: int
    tried: int


def observe(
    patch: str,
    probe: str,
    key: str,
    having: ArmResult,
    lacking: ArmResult,
    setting_up: Sequence[str] = (),
) -> Control:
    sight, reason = _sight(probe, having, lacking)
    if sight == "seen" and (failed := _failed_setup(probe, setting_up, having, lacking)):
        cause = f"{failed}, which is sent before it, failed there too"
        cure = f"list {probe} first, or give it a `signature`"
        reason = f"{probe} failed in {lacking.name}, but {cause}; {cure}"
        sight = "inconclusive"
    control = Control(patch, probe, key, lacking.tag, sight, reason, run=lacking.run)
    if sight == "inconclusive" or (tried := lacking.probe(probe)) is None:
        return control
    informative = max(tried.rounds - tried.failed_rounds + tried.bug_rounds, tried.bug_rounds)
    return replace(
        control,
        rounds=min(informative, tried.rounds),
        bug_rounds=tried.bug_rounds,
        boots=tried.boots,
        bug_boots=tried.bug_boots,
    )


def recorded(receipts: Iterable[tuple[Event, Receipt]]) -> dict[str, list[Control]]:
    """Each run that could be judged, once, by key."""
    found: dict[str, dict[str, Control]] = defaultdict(dict)
    for event, receipt in receipts:
        for control in receipt.controls:
            if control.sight != "inconclusive" and control.reused_from is None:
                found[control.key][control.run] = replace(control, reused_from=event.id)
    return {key: list(runs.values()) for key, runs in found.items()}


def rate_of(controls: Sequence[Control]) -> Rate | None:
    """How often the bug showed in rounds, over all runs: one lucky run must not inflate it."""
    runs = {control.run: control for control in controls}.values()
    if all(control.sight != "seen" for control in runs):
        return None
    return Rate(sum(run.bug_rounds for run in runs), sum(run.rounds for run in runs))


def boot_rate_of(controls: Sequence[Control]) -> Rate | None:
    """How often the bug showed in boots, if it spares some. Then rounds prove little."""
    runs = [run for run in {c.run: c for c in controls}.values() if run.sight != "inconclusive"]
    struck = sum(max(run.bug_boots, run.sight == "seen") for run in runs)
    boots, rounds = sum(run.boots for run in runs), rate_of(controls)
    if rounds is None or struck >= boots:
        return None
    if rounds.shown and boots == len(runs):
        clean = sum(run.rounds for run in runs if run.sight == "blind")
        if miss_chance(rounds.shown, rounds.tried - clean, clean) >= _BY_CHANCE:
            return None
    return Rate(struck, boots)


def control_pin(ledger: Ledger, patch: str, commit: str) -> Snapshot | None:
    """The last pin that carried the patch. The present one counts only if no other did, since a
    patch that was proposed a little after its bump was carried there only in passing."""
    snapshots = (event.before for event in reversed(ledger.events) if event.before)
    earlier = (s for s in snapshots if s.commit != commit and s.holds(patch))
    return next(earlier, None) or ledger.last_carried(patch)


def _failed_setup(
    probe: str, setting_up: Sequence[str], having: ArmResult, lacking: ArmResult
) -> str | None:
    """A wrong reply may then come from the state that the server was left in, not from the bug."""
    if any(tried.signature for tried in lacking.probes if tried.name == probe):
        return None
    passed = {tried.name for tried in having.probes if tried.passed}.intersection(setting_up)
    return next((t.name for t in lacking.probes if t.name in passed and not t.passed), None)


def _sight(probe: str, having: ArmResult, lacking: ArmResult) -> tuple[Sight, str]:
    with_it, without_it = having.probe(probe), lacking.probe(probe)
    for arm in (having, lacking):
        if arm.unprepared:
            return "inconclusive", f"{arm.name}: {arm.faults[0]}"
    if without_it is None:
        return "inconclusive", f"{lacking.name}: {lacking.failures[0]}"
    for arm, tried in ((lacking, without_it), (having, with_it)):
        if tried and tried.cut_off_by:
            cause = f"{arm.name} did not get through {tried.cut_off_by}, which is sent before it"
            return "inconclusive", f"{probe} met other traffic: {cause}; list {probe} first"
    if without_it.passed:
        return "blind", f"{probe} passed without it at {lacking.tag}"
    if with_it is None:
        return "inconclusive", f"{having.name}: {having.failures[0]}"
    if not with_it.passed:
        return "inconclusive", f"{probe} failed even with it at {having.tag}: {with_it.reason}"
    if without_it.outcome == "bug":
        return "seen", without_it.reason
    cause = f"{probe} failed without it at {lacking.tag}, but not by showing the bug"
    if lacking.left_out:
        cause += f" (with {', '.join(lacking.left_out)} left out too, only a signature counts)"
    return "inconclusive", f"{cause}: {without_it.reason}"
