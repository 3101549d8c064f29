"""What every operation is given: where the overlay is, and how to behave."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fork.errors import BadInput, Refused, Undetermined
from fork.git.repository import Repository
from fork.git.upstream import MirrorUpdates, open_upstream
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay, editing, load
from fork.progress import Progress


@dataclass(frozen=True)
class Context:
    """Each property is read when it is first needed, and is kept until `editing`."""

    root: Path
    offline: bool = False
    progress: Progress = nullcontext
    updates: MirrorUpdates | None = None  # shared by the overlays of one run

    @cached_property
    def overlay(self) -> Overlay:
        return load(self.root, self.progress)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.overlay)

    @cached_property
    def upstream(self) -> Repository:
        url = self.overlay.config.upstream.url
        return open_upstream(
            url,
            relative_to=self.root,
            offline=self.offline,
            progress=self.progress,
            updates=self.updates,
        )

    @cached_property
    def pin(self) -> str:
        """The pinned commit. Refuses if upstream has moved the tag since it was pinned."""
        pin, config_file = self.overlay.config.upstream, self.overlay.config_file
        label = config_file.label
        commit = find_tag(self.upstream, pin.tag, label, config_file.line("upstream", "tag"))
        if pin.commit and not commit.startswith(pin.commit.lower()):
            raise Refused(
                f"upstream has moved the tag {pin.tag}",
                details=[f"pinned  {pin.commit.lower()}", f"now     {commit}"],
                hint="find out why; to accept it, write the new `commit`, then run `fork refresh`",
                file=label,
                line=config_file.line("upstream", "commit"),
            )
        return commit

    @contextmanager
    def editing(self) -> Iterator["Context"]:
        """A context that is read afresh, under the overlay's write lock. This one forgets what it
        has read, so that the next operation sees the edit."""
        for name in ("overlay", "ledger", "upstream", "pin"):
            vars(self).pop(name, None)
        with editing(self.root, self.progress) as overlay:
            locked = replace(self)
            vars(locked)["overlay"] = overlay
            yield locked


def find_tag(
    repository: Repository, tag: str, file: str | None = None, line: int | None = None
) -> str:
    """The commit of a tag or a commit id. A branch is refused, since a pin must not move."""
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
