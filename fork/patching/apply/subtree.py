"""For a folder that holds only a part of upstream's tree, as site-packages holds its src/."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fork.errors import BadInput, Refused
from fork.patching.model import Patch, paths_of
from fork.patching.paths import parents

_SOURCE_FOLDERS = ("src/", "lib/", "python/")


def prefix_of(root: str) -> str:
    """The folder as the start of a path: "src/", or nothing for the top."""
    parts = [part for part in root.replace("\\", "/").split("/") if part not in ("", ".")]
    if root.startswith("/") or ".." in parts:
        hint = "name it from the top of upstream's tree, as in `--root src/`"
        raise BadInput(f"--root {root} is no folder of upstream's", hint=hint)
    return "".join(f"{part}/" for part in parts)


def within(patches: Sequence[Patch], prefix: str) -> list[Patch]:
    """The patches with only their diffs under `prefix`. One may be left with none."""
    if not prefix:
        return list(patches)
    narrowed = []
    for patch in patches:
        diffs = [diff for diff in patch.diffs if any(p.startswith(prefix) for p in diff.paths)]
        for diff in diffs:
            moves = diff.is_rename or diff.is_copy
            if moves and not all(path.startswith(prefix) for path in diff.paths):
                raise Refused(
                    f"{diff.old.path} becomes {diff.new.path}, and only one is under {prefix}",
                    hint="make the patch again with `git diff --no-renames`",
                    file=patch.file,
                    line=diff.line,
                )
        narrowed.append(replace(patch, diffs=diffs))
    return narrowed


def likely_prefix(folder: Path, patches: Sequence[Patch]) -> str | None:
    """The part of upstream's tree that `folder` seems to hold, if that is not the top."""
    diffs = [diff for patch in patches for diff in patch.diffs]
    new = {d.paths[0] for d in diffs if d.old.path is None or d.old.may_be_absent}
    # What must be there already: the files that change, and the folders that gain one.
    expected = (paths_of(patches) - new) | {up for path in new for up in parents(path)}

    def evidence(prefix: str) -> int:
        inside = [path.removeprefix(prefix) for path in expected if path.startswith(prefix)]
        is_named_so = f"/{prefix}".endswith(f"/{folder.resolve().name}/")
        return 2 * sum((folder / path).exists() for path in inside) + is_named_so

    prefixes = sorted({f"{up}/" for path in paths_of(patches) for up in parents(path)})
    return max(["", *prefixes], key=evidence) or None


def is_plainly(folder: Path, prefix: str, patches: Sequence[Patch]) -> bool:
    """For patches that only add files, and so apply at any level: can `folder` only be upstream's
    `prefix`? They may as well bring a new app/ to /app, or tests/pkg/ beside pkg/."""
    is_named_so = f"/{prefix}".endswith(f"/{folder.resolve().name}/")
    if (folder / prefix).exists() or not (is_named_so or prefix.endswith(_SOURCE_FOLDERS)):
        return False
    inside = [path.removeprefix(prefix) for path in paths_of(patches) if path.startswith(prefix)]
    has_their_folders = any((folder / up).is_dir() for path in inside for up in parents(path))
    return has_their_folders or (folder / "__init__.py").exists()
