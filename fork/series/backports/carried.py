"""What `add` asks before it cuts a patch: is it carried already?"""

from collections.abc import Sequence

from fork.errors import Refused
from fork.git.repository import Repository
from fork.history.content.fix import paths_that_count
from fork.history.refs.resolve import Resolved, resolve_all
from fork.overlay.overlay import Overlay
from fork.overlay.upstream_map import Ref
from fork.patching.model import Patch


class NothingToAdd(Refused):
    """The fork has the change: in the pin, or as `patch`."""

    def __init__(
        self, message: str, *, hint: str, details: Sequence[str] = (), patch: str | None = None
    ) -> None:
        super().__init__(message, hint=hint, details=details)
        self.patch = patch
        self.fields |= {"carried_as": patch} if patch else {}


def already_carried(overlay: Overlay, name: str, word: str, fixes: Sequence[str]) -> NothingToAdd:
    hint = f"`fork add {word} --with-followups` takes what followed it"
    if unsaid := [each for each in fixes if each not in overlay.map.fixes(name)]:
        hint = f"to say what it fixes, run `fork map {name} fixes={','.join(unsaid)}`"
    elif any(ref.kind == "pull" for ref in own_refs(overlay, name)):
        hint = f"if the pull request has changed since, run `fork add --update {name}`"
    return NothingToAdd(
        f"{word} is already in the series, carried as {name}", hint=hint, patch=name
    )


def mapped_carrier(
    overlay: Overlay, repository: Repository, series: Sequence[Patch], change: Resolved, cut: Patch
) -> str | None:
    """The patch that is mapped to this change. One that took other files of it does not count."""
    paths = set(paths_that_count(cut.paths))
    refs = {patch.name: own_refs(overlay, patch.name) for patch in series if patch.paths & paths}
    found = resolve_all(repository, [ref for each in refs.values() for ref in each])
    for name, each in refs.items():
        fixes = [fix for ref in each if isinstance(fix := found[ref], Resolved)]
        if {c.oid for fix in fixes for c in fix.commits} >= {c.oid for c in change.commits}:
            return name
    return None


def closest_patch(series: Sequence[Patch], cut: Patch) -> str | None:
    """The patch that makes most of the same changes, if any makes some."""

    def changed(patch: Patch) -> set[tuple[str, int, bytes]]:
        sides = ((path, *side) for path, edit in patch.edits().items() for side in enumerate(edit))
        return {(path, at, line) for path, at, lines in sides for line in lines if line.strip()}

    ours = changed(cut)
    shared = {patch.name: len(ours & changed(patch)) for patch in series if patch.paths & cut.paths}
    return max((name for name in shared if shared[name]), key=shared.__getitem__, default=None)


def own_refs(overlay: Overlay, name: str) -> list[Ref]:
    return [ref for ref in overlay.map.refs(name) if ref.must_land]
