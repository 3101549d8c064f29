"""`fork apply` and `fork revert`: the series on a plain folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fork.context import Context
from fork.errors import BadInput, Refused
from fork.git.files import Tree
from fork.overlay.series import find_name
from fork.patching.apply.in_memory import (
    Applied,
    Rejected,
    already_done,
    apply_patch,
    changes_between,
    try_patch,
    update,
)
from fork.patching.apply.on_disk import change_files, holding, read_files
from fork.patching.apply.subtree import is_plainly, likely_prefix, prefix_of, within
from fork.patching.model import Patch, paths_of
from fork.patching.rebase.series import without
from fork.series.patches import patches_of
from fork.series.shipping_warnings import omission_warnings


class FolderChange(NamedTuple):
    applied: dict[str, Applied]  # by patch, in the order in which they were done
    left_out: list[str]
    dependents: list[str]  # left out because they need one of those
    files: list[str]
    outside: dict[str, list[str]]  # by patch, its files that are not under the root
    warnings: list[Refused]


def apply_to_folder(
    context: Context,
    folder: Path,
    *,
    skip: Sequence[str] = (),
    reverse: bool = False,
    root: str | None = None,
) -> FolderChange:
    """`folder` holds what upstream keeps under `root`. Changes to other files are passed over."""
    overlay = context.overlay
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder", hint="name the top of the tree to patch")
    left_out = list(dict.fromkeys(find_name(text, overlay.series.entries) for text in skip))
    whole, prefix = patches_of(overlay, overlay.series.carried), prefix_of(root or "")
    series = within(whole, prefix)
    paths = [path.removeprefix(prefix) for path in paths_of(series) if path.startswith(prefix)]
    if whole and prefix and not paths:
        raise _wrong_root(
            f"no patch changes a file under {prefix}; nothing was changed", folder, whole
        )
    with holding(folder):
        before = {prefix + path: file for path, file in read_files(folder, paths).items()}
        subtree = likely_prefix(folder, whole) if root is None and not before else None
        doubt = f"{folder} does not look like the top of upstream's tree"
        warnings = [_wrong_root(doubt, folder, whole)] if subtree else []
        patches, dependents = _chosen([p for p in series if p.diffs], before, left_out, reverse)
        patches, after = within(patches, prefix), dict(before)
        applied, rejections = _run(patches, after, reverse)
        if subtree and (rejections or is_plainly(folder, subtree, whole)):
            raise _wrong_root(f"{doubt}; nothing was changed", folder, whole)
        if rejections:
            raise _refusal(patches, before, rejections, reverse)
        edits = changes_between(before, after)
        if changes := {path.removeprefix(prefix): file for path, file in edits.items()}:
            change_files(folder, changes)
    outside = {
        patch.name: sorted(patch.paths - part.paths)
        for patch, part in zip(whole, series, strict=True)
        if patch.paths != part.paths and patch.name not in (*left_out, *dependents)
    }
    warnings += omission_warnings(patches)
    return FolderChange(applied, left_out, dependents, list(changes), outside, warnings)


def _wrong_root(problem: str, folder: Path, series: list[Patch]) -> Refused:
    hint = "give --root the folder of upstream's tree that it holds"
    if prefix := likely_prefix(folder, series):
        hint = f"if it holds upstream's {prefix}, pass `--root {prefix}`; if the top, `--root .`"
    return Refused(problem, hint=hint)


def _chosen(
    series: list[Patch], files: Tree, left_out: list[str], reverse: bool
) -> tuple[list[Patch], list[str]]:
    """The patches to run, numbered for the absence of the others, and the dependents of those."""
    rest = [patch for patch in series if patch.name not in left_out]
    if len(rest) == len(series):
        return rest, []
    stock = dict(files)
    for patch in reversed(rest if reverse else []):
        reverted = try_patch(patch, stock, reverse=True, wary=False)
        update(stock, reverted.changes if reverted else {})
    try:
        reduced = without(series, stock, left_out)
    except Rejected:
        return rest, []  # running them finds every reason
    if reverse and reduced.tree != files:
        return rest, []
    return reduced.patches, reduced.dependents


def _run(
    patches: Sequence[Patch], files: Tree, reverse: bool
) -> tuple[dict[str, Applied], list[Rejected]]:
    """Goes on after a rejection, so that one run shows them all."""
    applied, rejections = {}, []
    for patch in reversed(patches) if reverse else patches:
        try:
            applied[patch.name] = apply_patch(patch, files, reverse=reverse)
            update(files, applied[patch.name].changes)
        except Rejected as rejected:
            rejections.append(rejected)
    return applied, rejections


def _refusal(
    patches: Sequence[Patch], files: Tree, rejections: list[Rejected], reverse: bool
) -> Refused:
    # A patch under a later one shows that it is there only when that one is taken off first.
    done, _ = _run(patches, dict(files), not reverse)
    already = already_done(reverse)
    if len(done) == len(patches):
        return Refused(
            f"the series is {already}; nothing was changed",
            hint="`fork apply` puts it on" if reverse else "`fork revert` takes it off",
        )
    for rejected in rejections:
        if rejected.patch.name in done:
            rejected.message, rejected.line, rejected.already = already, None, True
    first = rejections[0]
    hint = f"`--without {first.patch.name}` leaves that patch out"
    return Refused(
        f"the series cannot be {'reverted' if reverse else 'applied'}; nothing was changed",
        details=map(str, rejections),
        hint=hint if first.already else f"check that the folder holds the pinned release; {hint}",
    )
