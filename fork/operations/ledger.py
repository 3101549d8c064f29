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


def _patch_bytes(overlay: Overlay, ledger: Ledger, log: PatchLog) -> bytes:
    with suppress(BadInput):
        if log.removal and log.removal.removed:
            return ledger.kept(log.removal.removed.digest)
        return overlay.patch_bytes(log.name)
    return b""
