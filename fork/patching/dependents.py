"""A series without some of its patches, and without those that need them."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from fork.git.files import File, Tree
from fork.patching.apply import apply_patch, changes_between, update
from fork.patching.fit import PatchOnTree
from fork.patching.model import Patch
from fork.patching.reader import reread
from fork.patching.rebase import steps_on
from fork.patching.rewrite import regenerate, renumber, suits_gnu_patch


class Reduced(NamedTuple):
    patches: list[Patch]  # what is left, each applying at its stated lines
    dependents: list[str]  # the later patches that had to go too
    tree: Tree  # with `patches` applied


def without(patches: Sequence[Patch], tree: Mapping[str, File], names: Collection[str]) -> Reduced:
    """Each patch that is left hits the place that it hits in the whole series, never a twin.
    One that applies neither with nor without the others is `Rejected`."""
    reduced = Reduced([], [], dict(tree))
    for patch, base in steps_on(patches, tree):
        if patch.name in names:
            continue
        if base is None:
            apply_patch(patch, reduced.tree)
        meeting = PatchOnTree(patch, base, reduced.tree)
        if (places := meeting.places) is None:
            reduced.dependents.append(patch.name)
            continue
        before, after = meeting.files, meeting.merged.result
        pairs = zip(patch.sections, places, strict=True)
        is_usable = before in (base, after) or all(suits_gnu_patch(*pair, before) for pair in pairs)
        data = renumber(patch, places) if is_usable else regenerate(patch, before, after)
        reduced.patches.append(reread(patch, data))
        update(reduced.tree, changes_between(before, after))
    return reduced
