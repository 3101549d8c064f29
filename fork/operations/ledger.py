"""`fork ledger`: what was carried, when and why. It needs no upstream."""

import re
from contextlib import suppress
from functools import partial

from fork.context import Context
from fork.errors import BadInput, Refused
from fork.formats.fork_md import END, PAGE_NAME, START, read_page
from fork.git.runner import without_credentials
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.ledger.patch_log import AttestedImage, LedgerView, PatchLog, bad_news, patch_logs
from fork.ledger.receipts import Build, Promotion, Receipt, detail_of, details
from fork.ledger.search import search
from fork.overlay.config.runtimes import RUNTIMES
from fork.overlay.overlay import Overlay
from fork.series.publish import stage_page


def read_ledger(context: Context, text: str | None = None) -> LedgerView:
    """All of the ledger, or the patches that `text` names. Damage is listed, not raised."""
    overlay = context.overlay
    ledger = Ledger(overlay, tolerant=True)
    events, logs = ledger.events, patch_logs(overlay, ledger.events)
    chosen = list(logs.values())
    if text is not None:
        chosen = search(text, logs, partial(_patch_bytes, overlay, ledger))
        ids = {event.id for log in chosen for event, _ in log.events}
        events = [event for event in events if event.id in ids]
    pin = overlay.config.upstream
    url = without_credentials(pin.url)
    news = bad_news(logs.values(), ledger.events)
    return LedgerView(url, pin.tag, events, chosen, text is None, ledger.damage, news)


def update_page(context: Context) -> bool:
    """`fork ledger --update`. Returns whether the page changed."""
    with context.editing() as locked:
        overlay = locked.overlay
        page = read_page(overlay)
        if page.line is None:
            hint = f"put the two lines {START} and {END} where the table belongs"
            raise BadInput("has no section for the ledger", hint=hint, file=PAGE_NAME)
        stage_page(overlay, page)
        return PAGE_NAME in overlay.publish()


def read_attested(context: Context, receipt_id: str | None = None) -> LedgerView:
    """The ledger, with the image of one receipt (the newest by default) as `attested`.

    Refuses unless that image passed the gate and has been pushed.
    """
    event = _chosen(context.ledger, receipt_id)
    binding = detail_of(event, Receipt).binding
    _require_pass(context.ledger, event)
    if not ((kind := RUNTIMES.get(binding.runtime)) and kind.makes_images):
        hint = "only an image can be attested: gate with `runtime: docker`"
        raise Refused(f"the receipt is for the {binding.runtime} runtime", hint=hint)
    if not (pushed := _pushed(context.ledger, event)):
        raise Refused(
            "the image that passed has never been pushed, so no registry's digest names it",
            details=[f"{event.artifact} is its id in the engine, which no verifier can look up"],
            hint="run `fork promote --to IMAGE`, or gate what `fork build --push` pushed",
        )
    return read_ledger(context)._replace(attested=AttestedImage(event, binding.commit, pushed))


def _patch_bytes(overlay: Overlay, ledger: Ledger, log: PatchLog) -> bytes:
    with suppress(BadInput):
        if log.removal and log.removal.removed:
            return ledger.kept(log.removal.removed.digest)
        return overlay.patch_bytes(log.name)
    return b""


def _chosen(ledger: Ledger, wanted: str | None) -> Event:
    receipts = [event for event in ledger.events if event.kind == "gated"]
    if not receipts:
        raise Refused("the ledger has no receipt", hint="run `fork gate`")
    if wanted is None:
        return receipts[-1]
    found = [e for e in receipts if e.id.startswith(wanted) or e.id.endswith(f"-{wanted}")]
    if len(found) != 1:
        raise BadInput(
            f"'{wanted}' fits {len(found)} receipts",
            details=[event.id for event in (found or receipts)[-10:]],
            hint="give --receipt the id of a `gated` event",
        )
    return found[0]


def _require_pass(ledger: Ledger, event: Event) -> None:
    """A policy may ask only that an attestation exists, so a failure gets none."""
    same_image = [e for e in ledger.events if e.kind == "gated" and e.artifact == event.artifact]
    for run in (event, same_image[-1]):
        if not detail_of(run, Receipt).passed:
            hint = "only a gate that passed is attested; `fork ledger` shows what failed"
            raise Refused(f"the image did not pass the gate in {run.id}", hint=hint)


def _pushed(ledger: Ledger, gate: Event) -> list[tuple[str, str]]:
    """Each repository that holds the gate's image, and the image's digest there."""
    pushed = [
        image.reference.partition("@")[::2]
        for _, build in details(ledger, "built", Build)
        for image in build.images
        if image.reference and image.artifact == gate.artifact
    ]
    pushed += [
        (target.name, target.digest)
        for event, promotion in details(ledger, "promoted", Promotion)
        for target in promotion.targets
        if promotion.receipt == gate.id or event.artifact == gate.artifact
    ]
    return sorted({(re.sub(r":[^/]*$", "", name), digest) for name, digest in pushed})
