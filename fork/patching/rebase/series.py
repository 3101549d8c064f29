"""Takes a series onto other files, patch by patch, or without some of its patches."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from fork.git.files import File, Tree
from fork.patching.apply.in_memory import (
    FileEdits,
    apply_patch,
    changes_between,
    collisions,
    part_of,
    try_patch,
    update,
    updated,
)
from fork.patching.model import Patch
from fork.patching.parse.patch import reread
from fork.patching.rebase.close import CloseMerger, Settled
from fork.patching.rebase.close.file import CloseMerge
from fork.patching.rebase.content import Content, Fit, PatchOnTree, matches
from fork.patching.rebase.mails import regenerate_mails
from fork.patching.rebase.merge import Sides
from fork.patching.rebase.renames import follow
from fork.patching.write import regenerate, renumber, suits_gnu_patch

# What became of a patch. "moved": only its line numbers changed. "rest": upstream has a part of it.
# "empty": upstream has all of it. "left": the caller chose not to carry it.
How = Literal["unchanged", "moved", "merged", "rest", "empty", "conflict", "left"]
_BLOCKED = (
    "{path}: the patch adds this file, but it {cause}; once deleted here, it leaves the patch. "
    "To keep it, abort and give it another name with `fork checkout`"
)


class PatchWithBase(NamedTuple):
    """A patch, and the base that a three-way merge of it needs."""

    patch: Patch
    base: Tree | None  # the files that it was written for; None if they are unknown


class RebaseResult(Struct, frozen=True):
    """What a rebase made of one patch. `data` is its new bytes."""

    patch: Patch
    fit: Fit
    how: How
    data: bytes  # the old bytes where it is empty, in conflict or left
    conflicts: FileEdits = field(default_factory=dict)
    conflict_notes: Sequence[str] = ()
    deletable: Collection[str] = ()  # the conflicts that deleting the file may resolve
    waits_for: str | None = None  # it builds on this conflicting patch, so `how` is a forecast
    close_merges: Sequence[CloseMerge] = ()
    # The rest is for a conflict.
    sides: Mapping[str, Sides] = field(default_factory=dict)
    clean: FileEdits = field(default_factory=dict)  # what it does to its other files
    files: Tree = field(default_factory=dict)  # all that were read, with it applied
    lacking: Sequence[bytes] = ()  # names that a merge would have needed

    @property
    def carried(self) -> bool:
        return self.how != "left"


class Reduced(NamedTuple):
    """A series with some of its patches taken out."""

    patches: list[Patch]  # what is left, each applying at its stated lines
    dependents: list[str]  # the later patches that had to go too
    tree: Tree  # with `patches` applied


def steps_on(patches: Iterable[Patch], pin_tree: Mapping[str, File]) -> list[PatchWithBase]:
    """Each patch with its base in its place in the series. One that does not apply has none."""
    files, steps = dict(pin_tree), []
    for patch in patches:
        applied = try_patch(patch, files)
        steps.append(PatchWithBase(patch, part_of(files, patch.paths) if applied else None))
        update(files, applied.changes if applied else {})
    return steps


def rebase_series(
    steps: Sequence[PatchWithBase],
    tree: Mapping[str, File],
    *,
    carry: Callable[[Patch, Fit], bool],
    renames: Mapping[str, str] = {},
    resolved: Mapping[str, Mapping[str, File | None]] = {},
    landed: Collection[str] = (),
    merger: CloseMerger | None = None,
) -> list[RebaseResult]:
    """Put each patch for which `carry` says yes on `tree`, in order.

    `renames` are upstream's. `resolved` holds the user's final files for patches that were in
    conflict. `landed` names the patches whose fixes history has found in the tree. With a `merger`,
    the others are merged even where upstream's edits touch theirs.
    """
    followed = [PatchWithBase(*follow(*step, renames, step.patch.name in landed)) for step in steps]
    series = _TreeSoFar(followed, tree, landed, merger)
    results = []
    for (original, _), step in zip(steps, followed, strict=True):
        on_tree = PatchOnTree(*step, series.files)
        fit = series.fit_of(on_tree)
        if not carry(original, fit):
            results.append(RebaseResult(original, fit, "left", original.data))
        elif fit.content is Content.PRESENT:
            results.append(RebaseResult(original, fit, "empty", original.data))
        else:
            results.append(series.take(original, on_tree, fit, resolved.get(original.name)))
    return results


def without(patches: Sequence[Patch], tree: Mapping[str, File], names: Collection[str]) -> Reduced:
    """The series less the patches in `names`, and less those that depend on them.

    A patch that stays changes the same lines as in the whole series, never a second match. One that
    applies neither with nor without the others raises `Rejected`.
    """
    reduced = Reduced([], [], dict(tree))
    for patch, base in steps_on(patches, tree):
        if patch.name in names:
            continue
        if base is None:
            apply_patch(patch, reduced.tree)
        on_tree = PatchOnTree(patch, base, reduced.tree)
        if (places := on_tree.places) is None:
            reduced.dependents.append(patch.name)
            continue
        before, after = on_tree.files, on_tree.merged.result
        pairs = zip(patch.diffs, places, strict=True)
        is_usable = before in (base, after) or all(suits_gnu_patch(*pair, before) for pair in pairs)
        data = renumber(patch, places) if is_usable else regenerate(patch, before, after)
        reduced.patches.append(reread(patch, data))
        update(reduced.tree, changes_between(before, after))
    return reduced


class _TreeSoFar:
    """The files as the patches carried so far have left them."""

    def __init__(
        self,
        steps: Sequence[PatchWithBase],
        tree: Mapping[str, File],
        landed: Collection[str],
        merger: CloseMerger | None,
    ) -> None:
        self.files = dict(tree)
        self._tree, self._landed, self._merger = tree, landed, merger
        uses = Counter(path for step in steps for path in step.patch.paths)
        self._stacked = [step for step in steps if any(uses[p] > 1 for p in step.patch.paths)]
        # For each path in conflict: the first patch to blame, and the file without its side.
        self._contested: dict[str, tuple[str, File | None]] = {}

    def fit_of(self, on_tree: PatchOnTree) -> Fit:
        """A patch that a later one edits shows as present only once that one is taken off."""
        name, present = on_tree.patch.name, Fit(Content.PRESENT, missing=False)
        if on_tree.fit.content is Content.CHANGED and name in self._revertible_stacked:
            return present
        # Where a later patch undoes it, only history tells both landed from neither.
        is_doubtful = on_tree.fit.content is Content.APPLIES and name in self._landed
        if is_doubtful and name in self._revertible_landed:
            return present
        # An unresolved conflict's forecast brings back old lines that the tag itself is rid of.
        if name in self._landed and (contested := on_tree.patch.paths & self._contested.keys()):
            return self._uncontested(on_tree, contested).fit
        return on_tree.fit

    def take(
        self,
        original: Patch,
        on_tree: PatchOnTree,
        fit: Fit,
        resolution: Mapping[str, File | None] | None,
    ) -> RebaseResult:
        """Merge the patch, or the user's `resolution` of its conflict, into the files."""
        merged, close_merges, lacking = self._merged(on_tree)
        before = on_tree.files | part_of(self.files, resolution or ())
        after = updated(
            updated(before, changes_between(on_tree.files, merged.result)), resolution or {}
        )
        waits_for = self._blocker(on_tree)
        changes = changes_between(before, after)
        blocked = collisions(changes, self.files)
        update(self.files, changes)
        if resolution is None and (merged.conflicts or blocked):
            conflicts = merged.conflicts | {path: after[path] for path in blocked}
            notes = [_BLOCKED.format(path=path, cause=cause) for path, cause in blocked.items()]
            for path in conflicts:
                upstreams = None if path in blocked else merged.cautious.get(path)
                self._contested.setdefault(path, (original.name, upstreams))
            notes, deletable = merged.notes + notes, merged.deletable | blocked.keys()
            return replace(
                RebaseResult(original, fit, "conflict", original.data, conflicts, notes, deletable),
                sides={path: merged.sides_of(path) for path in conflicts},
                clean={path: file for path, file in changes.items() if path not in conflicts},
                files=dict(self.files),
                lacking=lacking,
            )
        how: How
        if before == after:
            how, data = "empty", original.data
        elif resolution is None and (places := _usable_places(on_tree)) is not None:
            data = renumber(on_tree.patch, places)
            how = "unchanged" if data == original.data else "moved"
            how = how if on_tree.patch is original else "merged"
        else:
            data = regenerate_mails(on_tree.patch, on_tree.base, before, after, self._with_mail)
            is_plain = resolution is None and not close_merges
            how = "rest" if is_plain and on_tree.lost_part() else "merged"
        ours = [each for each in close_merges if each.path not in (resolution or ())]
        return RebaseResult(original, fit, how, data, waits_for=waits_for, close_merges=ours)

    def _merged(self, on_tree: PatchOnTree) -> Settled:
        """A close merge only carries a patch, and has no say in its `Fit`. What touches a landed
        patch may be upstream's version of it, which must not get a second one beside it."""
        if not (self._merger and on_tree.merged.conflicts) or on_tree.patch.name in self._landed:
            return Settled(on_tree.merged)
        return self._merger.settle(on_tree.patch, on_tree.merged)

    def _with_mail(self, mail: Patch, base: Tree | None, files: Tree) -> Tree:
        return self._merged(PatchOnTree(mail, base, files)).merged.result

    def _blocker(self, on_tree: PatchOnTree) -> str | None:
        """The conflicting patch, if any, whose side of the conflict this one needs."""
        for path in sorted(on_tree.patch.paths & self._contested.keys()):
            if path in self._uncontested(on_tree, [path]).merged.conflicts:
                return self._contested[path][0]
        return None

    def _uncontested(self, on_tree: PatchOnTree, paths: Iterable[str]) -> PatchOnTree:
        """The same patch, with upstream's side of the conflicts in `paths`."""
        files = updated(on_tree.files, {path: self._contested[path][1] for path in paths})
        return PatchOnTree(on_tree.patch, on_tree.base, files)

    @cached_property
    def _revertible_stacked(self) -> set[str]:
        return _revertible(self._stacked, self._tree)

    @cached_property
    def _revertible_landed(self) -> set[str]:
        return _revertible([s for s in self._stacked if s.patch.name in self._landed], self._tree)


def _revertible(steps: Sequence[PatchWithBase], tree: Mapping[str, File]) -> set[str]:
    """The patches that come off `tree`, last to first."""
    files, names = dict(tree), set()
    for patch, base in reversed(steps):
        reverted = try_patch(patch, files, reverse=True)
        if reverted and not (base and matches(patch, base, reverse=True)):
            update(files, reverted.changes)
            names.add(patch.name)
    return names


def _usable_places(on_tree: PatchOnTree) -> list[list[int]] | None:
    """Where the hunks go as they are, unless that would newly put them beyond GNU patch."""
    if on_tree.places is None or on_tree.base is None:
        return on_tree.places
    for diff, places in zip(on_tree.patch.diffs, on_tree.places, strict=True):
        stated = [hunk.old_start for hunk in diff.hunks]
        if not suits_gnu_patch(diff, places, on_tree.files) and (
            places != stated or suits_gnu_patch(diff, stated, on_tree.base)
        ):
            return None
    return on_tree.places
