"""`fork refresh`: regenerates the series against the pin."""

from pathlib import Path

from fork.context import pinned_commit, upstream_of
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import editing
from fork.patching.model import paths_of
from fork.series.conflicts import ConflictSession
from fork.series.patches import patches_of
from fork.series.rewrite import Carried, Proof, carry_all, merge_bases, write_patches


def refresh(root: Path, *, resume: bool, offline: bool) -> tuple[str, Carried]:
    """Returns the pin's tag, and what became of each patch."""
    with editing(root) as overlay:
        session = ConflictSession.open(overlay, "refresh", {}, resume=resume)
        ledger = Ledger(overlay)
        patches = patches_of(overlay, overlay.series.carried)
        repository = upstream_of(overlay, offline=offline)
        paths = paths_of(patches)
        tree = repository.read_files(pinned_commit(overlay, repository), paths)
        outcomes = carry_all(
            session, merge_bases(overlay, ledger, repository, patches, tree).steps, tree
        )
        carried = write_patches(overlay, ledger, outcomes, Proof(tree))
        session.publish()
        return overlay.config.upstream.tag, carried
