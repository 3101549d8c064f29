"""Holds a fork's tree against its pin and its declared divergences."""

from collections.abc import Iterator, Mapping
from typing import Literal

from fork.context import Context
from fork.errors import ForkError, Refused, Undetermined
from fork.git.files import TreeEntry
from fork.git.user.repo import DEEPEN, UserRepo
from fork.overlay.alignment import Alignment
from fork.overlay.overlay import Overlay

TreeListing = Mapping[str, TreeEntry]
Divergence = Literal["added", "deleted", "changed"]
_MOST_LISTED = 100  # more than this is one wrong merge, not so many separate faults


def read_alignment(overlay: Overlay) -> Alignment:
    name = overlay.config.alignment
    if name is None:
        hint = "if this repository holds upstream's tree, add `alignment: FILE` to declare how"
        raise overlay.config_file.error("`alignment` is not set", "alignment", hint=hint)
    data = overlay.read(name)
    if data is None:
        hint = "create it, with a line `add|del PATH LIFETIME REASON` for each divergence"
        raise overlay.config_file.error(f"{name} does not exist", "alignment", hint=hint)
    return Alignment(data, name)


def check_alignment(
    context: Context, alignment: Alignment
) -> tuple[list[ForkError], list[ForkError]]:
    """Problems and warnings, for the commit at HEAD."""
    overlay, pin = context.overlay, context.pin
    user_repo = UserRepo(overlay.root)
    head, tag = user_repo.head(), overlay.config.upstream.tag
    problems: list[ForkError] = []
    if not user_repo.repository.reaches(head, pin):
        if not user_repo.repository.is_shallow:
            hint = f"run `fork sync`, which merges {tag}"
            line = overlay.config_file.line("upstream", "tag")
            message = f"HEAD does not sit on {tag}: {pin[:12]} is not in its history"
            return [Refused(message, hint=hint, file=overlay.config_file.label, line=line)], []
        message = f"this shallow checkout cannot tell whether HEAD sits on {tag}"
        problems.append(Undetermined(message, hint=DEEPEN))
    theirs, ours = context.upstream.list_tree(pin), user_repo.repository.list_tree(head)
    problems += violations(alignment, theirs, ours, tag)
    return problems, list(stale(alignment, theirs, ours, tag))


def undeclared(alignment: Alignment, pin: TreeListing, fork: TreeListing) -> dict[str, Divergence]:
    """The paths at which the fork's tree differs from the pin's with no line to declare it."""
    found: dict[str, Divergence] = {}
    for path in sorted({path for path, _ in pin.items() ^ fork.items()}):
        if path in pin and path in fork:
            found[path] = "changed"
        elif not alignment.declares("del" if path in pin else "add", path):
            found[path] = "deleted" if path in pin else "added"
    return found


def violations(
    alignment: Alignment, pin: TreeListing, fork: TreeListing, tag: str
) -> Iterator[Refused]:
    found = list(undeclared(alignment, pin, fork).items())
    for path, difference in found[:_MOST_LISTED]:
        yield _violation(path, difference, tag, alignment.label)
    if rest := found[_MOST_LISTED:]:
        hint = f"`git diff --name-status {tag} HEAD` lists them; was more than {tag} merged?"
        yield Refused(f"{len(rest):,} more files differ from {tag}", hint=hint)
    for declared in alignment.declarations:
        back = declared.among(pin.keys() & fork.keys()) if declared.kind == "del" else []
        for path in sorted(back)[:_MOST_LISTED]:
            yield Refused(
                f"{path} is declared deleted, but HEAD has it",
                hint="run `fork sync` to delete it, or remove the line",
                file=alignment.label,
                line=declared.line,
            )


def stale(alignment: Alignment, pin: TreeListing, fork: TreeListing, tag: str) -> Iterator[Refused]:
    """A warning for each declaration that matches no file."""
    added = fork.keys() - pin.keys()
    for declared in alignment.declarations:
        if not declared.among(added if declared.kind == "add" else pin):
            why = f"HEAD adds no such file to {tag}"
            why = why if declared.kind == "add" else f"{tag} has no such file"
            yield Refused(
                f"`{declared.kind} {declared.path}` is stale: {why}",
                hint="remove the line, or correct it; FOLDER/** stands for a subtree",
                file=alignment.label,
                line=declared.line,
            )


def _violation(path: str, difference: Divergence, tag: str, label: str) -> Refused:
    if difference == "changed":
        hint = f"take the file back from {tag}, and carry the change as a patch"
        return Refused(
            f"{path} differs from {tag}, which cannot be declared", hint=hint, file=label
        )
    kind, undo = ("add", "remove it") if difference == "added" else ("del", "bring it back")
    word = f'"{path}"' if " " in path else path
    hint = f"{undo}, or declare it: `{kind} {word} LIFETIME REASON`"
    return Refused(f"{path} is {difference}, and not declared", hint=hint, file=label)
