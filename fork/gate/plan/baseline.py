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
    has_failed: bool  # its last gate


def previous_pin(ledger: Ledger) -> PreviousPin | None:
    """The last pin that was promoted, or else the last whose gate did not fail. A fault that kept a
    release from shipping must not become what the next one is measured by."""
    pins = [*_past_pins(ledger)][::-1]
    for pin in pins:
        if pin.promotion:
            return PreviousPin(pin.snapshot, _image_of(pin.promotion, ledger))
    return PreviousPin(min(pins, key=lambda pin: pin.has_failed).snapshot) if pins else None


def is_promoted(artifact: str, promoted: BuiltImage, ledger: Ledger) -> bool:
    """`fork build` lays a stamp on an image that has none."""
    stamped = (each.artifact for each in _built(ledger) if each.unstamped == promoted.artifact)
    return artifact in (promoted.artifact, *stamped)


def _past_pins(ledger: Ledger) -> Iterator[_PastPin]:
    promotion, has_failed = None, False
    for event in ledger.events:
        if event.kind == "promoted":
            promotion = event
        elif event.kind == "gated" and not (receipt := detail_of(event, Receipt)).says_nothing:
            has_failed = not receipt.candidate_passed
        elif event.kind == "bumped" and event.before and event.before.commit != event.commit:
            is_its_own = promotion and promotion.commit == event.before.commit
            yield _PastPin(event.before, promotion if is_its_own else None, has_failed)
            promotion, has_failed = None, False


def _image_of(promotion: Event, ledger: Ledger) -> BuiltImage:
    target, artifact = detail_of(promotion, Promotion).targets[0], promotion.artifact or ""
    known = (each for each in _built(ledger) if each.artifact == artifact)
    image = next(known, BuiltImage(BASELINE, "", artifact, target.name))
    return replace(image, reference=f"{target.name.rpartition(':')[0]}@{target.digest}")


def _built(ledger: Ledger) -> Iterator[BuiltImage]:
    return (image for _, build in details(ledger, "built", Build) for image in build.images)
