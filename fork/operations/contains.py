"""`fork contains`: whether one fix is in one release, with or without an overlay."""

from typing import NamedTuple

from fork.context import Context, find_tag
from fork.errors import BadInput
from fork.git.repository import COMMIT_ID, Repository
from fork.git.upstream import open_clone, open_upstream
from fork.history.find import find_fixes
from fork.history.model import Finding, History, Question
from fork.overlay.upstream_map import Ref, parse_ref

_MOST_FETCHES = 8  # the tag may be years from the fix, so small fetches beat one for everything


class Containment(NamedTuple):
    ref: Ref
    tag_commit: str | None
    finding: Finding


def contains(context: Context, word: str, tag: str, *, upstream: str | None = None) -> Containment:
    """Here `context.root` is any folder: the search for an upstream starts there."""
    ref = parse_ref(word)
    if ref.watch:
        raise BadInput("watch= belongs in upstream.map", hint=f"ask about {ref.text} itself")
    if upstream is None:
        repository = _nearest_upstream(context, tag)
    else:
        repository = open_upstream(
            upstream, relative_to=context.root, offline=context.offline, progress=context.progress
        )
    if target := _find_target(repository, tag):
        [finding] = find_fixes(repository, [Question([ref])], target, fetches=_MOST_FETCHES)
        return Containment(ref, target, finding)
    hint = "check the id, and give it in full"
    if repository.is_shallow:
        hint = "the clone is shallow: run `git fetch --unshallow --tags` in it"
    return Containment(ref, None, Finding(History.UNKNOWN, (f"{tag} was not found upstream", hint)))


def _nearest_upstream(context: Context, tag: str) -> Repository:
    """An overlay's upstream or a clone, whichever of the two is nearer."""
    start, offline, progress = context.root, context.offline, context.progress
    for folder in (start, *start.parents):
        if (folder / "fork.yaml").exists():
            found = Context(folder, offline, progress)
            if tag == found.overlay.config.upstream.tag:
                _ = found.pin  # refuses if upstream has moved it
            return found.upstream
        if (folder / ".git").exists():
            break
    try:
        return open_clone(start, offline=offline, search_upward=True, progress=progress)
    except BadInput as error:
        raise BadInput(
            f"{start} is in neither an overlay nor a git clone",
            details=error.details,
            hint="name the upstream with --upstream URL",
        ) from None


def _find_target(repository: Repository, tag: str) -> str | None:
    """None where history may be missing; a mistyped tag is bad input."""
    if commit := repository.resolve(tag):
        return commit
    if repository.is_full_id(tag):
        repository.fetch_refs([tag.lower()])
    if repository.is_shallow or COMMIT_ID.fullmatch(tag):
        return repository.resolve(tag)
    return find_tag(repository, tag)  # says which tags are near
