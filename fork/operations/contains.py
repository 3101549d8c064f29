"""Asks the history witness about one fix, with or without an overlay."""

from pathlib import Path
from typing import NamedTuple

from fork.errors import BadInput
from fork.git.repository import COMMIT_ID, Repository
from fork.git.upstream import open_clone, open_upstream
from fork.history.find import find_fixes
from fork.history.model import Finding, History, Question
from fork.overlay.upstream_map import Ref, parse_ref

_MOST_FETCHES = 8  # the tag may be years from the fix, so small fetches beat one for everything


class Containment(NamedTuple):
    ref: Ref
    tag: str
    tag_commit: str | None
    finding: Finding


def contains(
    start: Path, word: str, tag: str, *, upstream: str | None, offline: bool
) -> Containment:
    ref = parse_ref(word)
    if ref.watch:
        raise BadInput("watch= belongs in upstream.map", hint=f"ask about {ref.text} itself")
    if upstream is None:
        repository = _nearest_upstream(start, tag, offline)
    else:
        repository = open_upstream(upstream, relative_to=start, offline=offline)
    if target := _find_target(repository, tag):
        [finding] = find_fixes(repository, [Question([ref])], target, fetches=_MOST_FETCHES)
        return Containment(ref, tag, target, finding)
    hint = "check the id, and give it in full"
    if repository.is_shallow:
        hint = "the clone is shallow: run `git fetch --unshallow --tags` in it"
    return Containment(
        ref, tag, None, Finding(History.UNKNOWN, (f"{tag} was not found upstream", hint))
    )


def _nearest_upstream(start: Path, tag: str, offline: bool) -> Repository:
    """An overlay's upstream or a clone, whichever of the two is nearer."""
    for folder in (start, *start.parents):
        if (folder / "fork.yaml").exists():
            return _overlays_upstream(folder, tag, offline)
        if (folder / ".git").exists():
            break
    try:
        return open_clone(start, offline=offline, search_upward=True)
    except BadInput as error:
        raise BadInput(
            f"{start} is in neither an overlay nor a git clone",
            details=error.details,
            hint="name the upstream with --upstream URL",
        ) from None


def _overlays_upstream(root: Path, tag: str, offline: bool) -> Repository:
    from fork.context import pinned_commit, upstream_of
    from fork.overlay.overlay import load

    overlay = load(root)
    repository = upstream_of(overlay, offline=offline)
    if tag == overlay.config.upstream.tag:
        pinned_commit(overlay, repository)  # refuses if upstream has moved it
    return repository


def _find_target(repository: Repository, tag: str) -> str | None:
    """None where history may be missing; a mistyped tag is bad input."""
    if commit := repository.resolve(tag):
        return commit
    if repository.is_full_id(tag):
        repository.fetch_refs([tag.lower()])
    if repository.is_shallow or COMMIT_ID.fullmatch(tag):
        return repository.resolve(tag)
    from fork.context import find_tag

    return find_tag(repository, tag)  # says which tags are near
