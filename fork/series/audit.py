"""Asks upstream's history what has become of an overlay's backports."""

from collections.abc import Collection

from fork.context import Context
from fork.history.audit.find import audit_fixes
from fork.history.audit.model import Audit, Backport
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay
from fork.patching.model import Patch
from fork.series.fixes import edits_of
from fork.series.own_changes.mapped_commits import addition_of
from fork.series.patches import patches_of


def audit_series(
    context: Context,
    *,
    at: str | None = None,
    only: Collection[str] | None = None,
    security: bool = True,
) -> Audit:
    """On the pin, or on the commit `at`. `only` names the patches to judge."""
    overlay = context.overlay
    ledger = Ledger(overlay, tolerant=True)
    patches = patches_of(overlay, overlay.series.entries.values())
    backports = [backport_of(overlay, ledger, patch) for patch in patches]
    repository, pin, include = context.upstream, at or context.pin, overlay.config.include
    return audit_fixes(repository, backports, pin, include=include, only=only, security=security)


def backport_of(overlay: Overlay, ledger: Ledger, patch: Patch) -> Backport:
    name = patch.name
    added = addition_of(ledger, name)
    entry = added.entry_for(name) if added else None
    refs, fixes = overlay.map.refs(name), overlay.map.fixes(name)
    return Backport(name, refs, edits_of(patch), fixes, entry.commits if entry else ())
