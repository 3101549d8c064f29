"""Which earlier release the candidate is compared with."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from fork.ledger.events import Event, Snapshot
from fork.ledger.ledger import Ledger
from fork.ledger.receipts import BASELINE, Build, BuiltImage, Promotion, Receipt, detail_of, details


class PreviousPin(NamedTuple):
    snapshot: Snapshot
    image: BuiltImage | None = None  # if one was promoted


class _PastPin(NamedTuple):
    snapshot: Snapshot
    promotion: Event | None
    has_passed: bool  # its last gate


def previous_pin(ledger: Ledger) -> PreviousPin | None:
    """The last pin that was promoted, or else the last that passed its gate, or else the first. A
    release that failed, or was never tried, must not become what the next one is measured by."""
    if not (pins := [*_past_pins(ledger)][::-1]):
        return None
    for pin in pins:
        if pin.promotion:
            return PreviousPin(pin.snapshot, _image_of(pin.promotion, ledger))
    return PreviousPin(next((pin for pin in pins if pin.has_passed), pins[-1]).snapshot)


def is_promoted(artifact: str, promoted: BuiltImage, ledger: Ledger) -> bool:
    """`fork build` lays a stamp on an image that has none."""
    stamped = (each.artifact for each in _built(ledger) if each.unstamped == promoted.artifact)
    return artifact in (promoted.artifact, *stamped)


def _past_pins(ledger: Ledger) -> Iterator[_PastPin]:
    promotion, passed_at = None, None
    for event in ledger.events:
        if event.kind == "promoted":
            promotion = event
        elif event.kind == "gated" and not (receipt := detail_of(event, Receipt)).says_nothing:
            passed_at = event.commit if receipt.candidate_passed else None
        elif event.kind == "bumped" and event.before and event.before.commit != event.commit:
            is_its_own = promotion and promotion.commit == event.before.commit
            has_passed = passed_at == event.before.commit
            yield _PastPin(event.before, promotion if is_its_own else None, has_passed)
            promotion, passed_at = None, None


def _image_of(promotion: Event, ledger: Ledger) -> BuiltImage:
    target, artifact = detail_of(promotion, Promotion).targets[0], promotion.artifact or ""
    known = (each for each in _built(ledger) if each.artifact == artifact)
    image = next(known, BuiltImage(BASELINE, "", artifact, target.name))
    return replace(image, reference=f"{target.name.rpartition(':')[0]}@{target.digest}")


def _built(ledger: Ledger) -> Iterator[BuiltImage]:
    return (image for _, build in details(ledger, "built", Build) for image in build.images)
