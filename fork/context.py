"""Opens an overlay's upstream, and finds the commits that its pin and a target stand for."""

from fork.errors import BadInput, Refused, Undetermined
from fork.git.repository import Repository
from fork.git.upstream import open_upstream
from fork.overlay.overlay import Overlay


def upstream_of(overlay: Overlay, *, offline: bool) -> Repository:
    return open_upstream(overlay.config.upstream.url, relative_to=overlay.root, offline=offline)


def pinned_commit(overlay: Overlay, repository: Repository) -> str:
    """Refuses if upstream has moved the tag since it was pinned."""
    pin, config_file = overlay.config.upstream, overlay.config_file
    commit = find_tag(repository, pin.tag, config_file.label, config_file.line("upstream", "tag"))
    if pin.commit and not commit.startswith(pin.commit.lower()):
        raise Refused(
            f"upstream has moved the tag {pin.tag}",
            details=[f"pinned  {pin.commit.lower()}", f"now     {commit}"],
            hint="find out why; to accept it, write the new `commit`, then run `fork refresh`",
            file=config_file.label,
            line=config_file.line("upstream", "commit"),
        )
    return commit


def find_tag(
    repository: Repository, tag: str, file: str | None = None, line: int | None = None
) -> str:
    """A pin must stand still, so a branch will not do; a commit id will."""
    if commit := repository.tags.get(tag) or repository.find_commits([tag]).get(tag):
        return commit
    if repository.is_shallow:
        hint = "the clone is shallow: run `git fetch --unshallow --tags` in it"
        raise Undetermined(f"{repository.url} has no tag {tag}", hint=hint, file=file, line=line)
    import difflib

    near = difflib.get_close_matches(tag, repository.tags, n=3)
    hint = f"did you mean {' or '.join(near)}?" if near else "name a release tag of the upstream"
    if f"refs/heads/{tag}" in repository.refs:
        hint = f"{tag} is a branch, which moves; name a release tag"
    elif not repository.is_mirror:
        hint += " (a new tag has to be fetched first)"
    raise BadInput(f"{repository.url} has no tag {tag}", hint=hint, file=file, line=line)
