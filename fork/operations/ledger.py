"""`fork ledger`: what was carried, when and why. It needs no upstream."""

from contextlib import suppress
from functools import partial

from fork.context import Context
from fork.errors import BadInput
from fork.git.runner import without_credentials
from fork.ledger.ledger import Ledger
from fork.ledger.patch_log import LedgerView, PatchLog, bad_news, patch_logs, search
from fork.overlay.overlay import Overlay


def read_ledger(context: Context, text: str | None = None) -> LedgerView:
    overlay = context.overlay
    ledger = Ledger(overlay, tolerant=True)
    events, lives = ledger.events, patch_logs(overlay, ledger.events)
    chosen = list(lives.values())
    if text is not None:
        chosen = search(text, lives, partial(_patch_bytes, overlay, ledger))
        ids = {moment.event.id for life in chosen for moment in life.moments}
        events = [event for event in events if event.id in ids]
    pin = overlay.config.upstream
    url = without_credentials(pin.url)
    news = bad_news(lives.values(), ledger.events)
    return LedgerView(url, pin.tag, events, chosen, text is None, ledger.damage, news)


def _patch_bytes(overlay: Overlay, ledger: Ledger, life: PatchLog) -> bytes:
    with suppress(BadInput):
        if life.departure and life.departure.removed:
            return ledger.kept(life.departure.removed.digest)
        return overlay.patch_bytes(life.name)
    return b""
