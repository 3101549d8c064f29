"""Close merges: edits that touch but do not overlap, which git leaves as a conflict.

`weave` lays the edits side by side. `file` has the other modules look for a reason to doubt the
result, and with any doubt the conflict stays.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fork.git.files import File
from fork.git.repository import Repository
from fork.patching.model import Patch
from fork.patching.rebase.close.file import CloseMerge, LacksNames, merge_closely
from fork.patching.rebase.close.names import LostNames, supplied_by
from fork.patching.rebase.close.weave import Doubt
from fork.patching.rebase.merge import OVERLAP, Merge, Texts

_FileOutcome = tuple[bytes, list[CloseMerge]] | Doubt


class Settled(NamedTuple):
    """A patch's merge, once each close merge is made that can be."""

    merged: Merge
    close_merges: Sequence[CloseMerge] = ()
    lacking: Sequence[bytes] = ()  # the names that stood in the way of others


class CloseMerger:
    """Merges onto the commit `target`, with the patches `carried` on it. Given a patch's name,
    `written_for` gives the commit that it was made on, or None if that is not known."""

    def __init__(
        self,
        repository: Repository,
        target: str,
        written_for: Callable[[str], str | None],
        carried: Sequence[Patch] = (),
    ) -> None:
        self._repository, self._target, self._written_for = repository, target, written_for
        self._carried = carried
        self._known: dict[object, _FileOutcome] = {}  # a command rebases after each resolution

    def settle(self, patch: Patch, merged: Merge) -> Settled:
        result, cautious = dict(merged.result), dict(merged.cautious)
        left = replace(merged, result=result, cautious=cautious, conflicts=dict(merged.conflicts))
        made: list[CloseMerge] = []
        lacking: list[bytes] = []
        for path, texts in merged.texts.items():
            if sum(note.startswith(f"{path}: ") for note in merged.notes) > 1:
                continue  # the patch has more for this file than `texts` hold
            if (key := (patch, path, texts)) not in self._known:
                self._known[key] = self._merge(*key)
            if not isinstance(outcome := self._known[key], Doubt):
                left.settle(path, File(outcome[0], result[path].mode))
                del left.conflicts[path]
                left.notes = [note for note in left.notes if not note.startswith(f"{path}: ")]
                made += outcome[1]
            elif str(outcome) != OVERLAP:
                note = f"{path}: the changes only touch, but {outcome}"
                left.notes = [note if x == f"{path}: {OVERLAP}" else x for x in left.notes]
                lacking += outcome.names if isinstance(outcome, LacksNames) else ()
        return Settled(left, made, lacking)

    def _merge(self, patch: Patch, path: str, texts: Texts) -> _FileOutcome:
        def lacking(names: Collection[bytes], seen: Collection[bytes]) -> set[bytes]:
            lost = LostNames(self._repository, self._written_for(patch.name), self._target)
            return lost.among(path, set(names) - supplied_by(patch, self._carried), seen)

        try:
            return merge_closely(path, texts, lacking)
        except Doubt as doubt:
            return doubt
