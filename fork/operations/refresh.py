"""`fork refresh`: regenerates the series against the pin."""

from fork.context import Context
from fork.patching.model import paths_of
from fork.series.conflicts import ConflictSession
from fork.series.patches import patches_of
from fork.series.rewrite import Carried, carry_all, merge_bases, write_patches


def refresh(context: Context, *, resume: bool = False) -> tuple[str, Carried]:
    """Returns the pin's tag, and what became of each patch."""
    with context.editing() as context:
        overlay = context.overlay
        session = ConflictSession.open(context, "refresh", {}, resume=resume)
        ledger = context.ledger
        patches = patches_of(overlay, overlay.series.carried)
        tree = context.upstream.read_files(context.pin, paths_of(patches))
        steps = merge_bases(overlay, ledger, context.upstream, patches, tree).steps
        carried = write_patches(overlay, ledger, carry_all(session, steps, tree), tree)
        session.publish()
        return overlay.config.upstream.tag, carried
