"""Which earlier release the candidate is compared with."""

from collections.abc import Sequence
from typing import NamedTuple

from fork.ledger.events import Event, Snapshot
from fork.ledger.receipts import BuiltImage, Promotion, Receipt, detail_of


class Shipped(NamedTuple):
    snapshot: Snapshot
    image: BuiltImage | None = None  # if one was promoted


def previous_pin(events: Sequence[Event]) -> Shipped | None:
    """The last pin that was promoted, or else the last whose gate did not fail. A fault that kept a
    release from shipping must not become what the next one is measured by."""
    pins: list[tuple[Shipped, bool]] = []
    image, has_failed = None, False
    for event in events:
        if event.kind == "promoted":
            image = event.commit, _promoted(event)
        elif event.kind == "gated" and not (receipt := detail_of(event, Receipt)).says_nothing:
            has_failed = not receipt.candidate_passed
        elif event.kind == "bumped" and event.before and event.before.commit != event.commit:
            own = image[1] if image and image[0] == event.before.commit else None
            pins.insert(0, (Shipped(event.before, own), has_failed))
            image, has_failed = None, False
    best = sorted(pins, key=lambda pin: (pin[0].image is None, pin[1] and not pin[0].image))
    return best[0][0] if best else None


def _promoted(event: Event) -> BuiltImage:
    target = detail_of(event, Promotion).targets[0]
    reference = f"{target.name.rpartition(':')[0]}@{target.digest}"
    return BuiltImage("baseline", "", event.artifact or "", target.name, reference=reference)
