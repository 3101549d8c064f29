"""Bugs that a build has shown before, so that running again until green proves nothing."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import msgspec

from fork.gate.config.probes import ReadyProbe
from fork.ledger.receipts import TESTS_PREFIX, ArmResult, PastFailure, Receipt
from fork.overlay.transaction import WORK, work_folder

_FILE = "sightings.jsonl"


def shown_by(arm: ArmResult) -> list[PastFailure]:
    """A `minus` arm counts too: it is the candidate of the day that its patch is proposed."""
    if arm.role not in ("candidate", "minus") or not (arm.artifact and arm.content):
        return []
    return [
        PastFailure(
            p.name, p.identity, arm.artifact, arm.content, p.signature, p.reason, arm.finished
        )
        for p in arm.probes
        if p.outcome == "bug" or (p.outcome == "unclear" and p.bug_rounds)
    ]


def note(root: Path, arm: ArmResult) -> None:
    """Kept beside the ledger, for a run that is interrupted or whose receipt is thrown away."""
    if shown := shown_by(arm):
        with (work_folder(root) / _FILE).open("ab") as notes:
            notes.write(b"\n" + msgspec.json.Encoder().encode_lines(shown))


def known(root: Path, receipts: Iterable[Receipt]) -> list[PastFailure]:
    found = list(_noted(root / WORK / _FILE))
    for receipt in receipts:
        found += receipt.sightings + [each for arm in receipt.arms for each in shown_by(arm)]
    return sorted(set(found), key=lambda past: past.time)


def against(
    candidate: ArmResult,
    probes: Iterable[ReadyProbe],
    deciding: Collection[str],
    known: Collection[PastFailure],
) -> dict[str, PastFailure]:
    """For each probe, the first time that it showed its bug on this very build.

    A probe that is not `deciding` a retirement sticks only by its signature, since a wrong reply
    alone may have come from the machine.
    """
    same_build = [each for each in known if each.is_of(candidate)]
    found: dict[str, PastFailure] = {}
    counting = (p for p in probes if not (p.config.xfail or p.config.advisory))
    identities = {p.name: {p.identity, p.identity_by_path} for p in counting}
    identities |= {
        p.name: {p.identity}
        for p in candidate.probes
        if p.name.startswith(TESTS_PREFIX) and p.passed
    }
    for name, own in identities.items():
        for each in same_build:
            if each.identity in own and (name in deciding or each.signature):
                found.setdefault(name, each)
    return found


def _noted(path: Path) -> Iterator[PastFailure]:
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        try:
            yield msgspec.json.decode(line, type=PastFailure)
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue  # blank, or cut short by a kill
