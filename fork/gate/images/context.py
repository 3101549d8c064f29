"""An arm's build context: the overlay, as it would be if it carried just that arm's series."""

import os
import posixpath
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from fork.errors import BadInput
from fork.gate.images import copied_files
from fork.gate.plan.arms import BuildSpec
from fork.overlay.overlay import EVENTS_FOLDER, Overlay
from fork.overlay.series import SeriesEntry
from fork.overlay.transaction import WORK
from fork.patching.apply.on_disk import obstacle_above

# These change with every gate, and would give the same build a new id.
_LEFT_OUT = (WORK, ".git", EVENTS_FOLDER)


def write_context(overlay: Overlay, spec: BuildSpec, folder: Path, dockerfile: bytes) -> Path:
    """Returns the Dockerfile's place. Patches that the arm lacks are taken out too, for a
    Dockerfile that applies `patches/*`."""
    image = overlay.config.image
    named = posixpath.normpath(image.dockerfile) if image else "Dockerfile"
    _copy(overlay, folder, has_own_rules=(overlay.root / f"{named}.dockerignore").exists())
    entries = [SeriesEntry(patch.name, patch.strip, patch.reverse) for patch in spec.patches]
    changes: dict[str, bytes | None] = {overlay.patch_path(n): None for n in overlay.series.entries}
    changes |= {overlay.patch_path(patch.name): patch.data for patch in spec.patches}
    changes |= dict.fromkeys(_asked_for_by_name(overlay, changes, dockerfile), b"")
    changes[overlay.paths.series] = os.fsencode("".join(f"{e.render()}\n" for e in entries))
    for path, data in {**changes, **spec.edited, **spec.files, named: dockerfile}.items():
        if inside := copied_files.in_context(overlay, path):
            replace_file(folder, inside, data, overlay.root / path)
    if patches := copied_files.in_context(overlay, overlay.paths.patches):
        (folder / patches).mkdir(parents=True, exist_ok=True)
    if inside := copied_files.in_context(overlay, named):
        return folder / inside
    (beside := folder.with_name("Dockerfile")).write_bytes(dockerfile)
    if (rules := overlay.read(f"{named}.dockerignore")) is not None:
        folder.with_name("Dockerfile.dockerignore").write_bytes(rules)
    return beside


def _copy(overlay: Overlay, folder: Path, *, has_own_rules: bool) -> None:
    root = overlay.root.resolve()
    top = (root / copied_files.context_of(overlay)).resolve()
    at_top = [".git", *([] if has_own_rules else _surely_ignored(overlay, top))]

    def left_out(parent: str, names: list[str]) -> list[str]:
        closed = [name for name in names if not os.access(Path(parent, name), os.R_OK)]
        ours = _LEFT_OUT if Path(parent) == root else (WORK,)
        return [*closed, *ours, *(at_top if Path(parent) == top else ())]

    shutil.copytree(top, folder, symlinks=True, ignore=left_out, copy_function=share_file)


def _asked_for_by_name(
    overlay: Overlay, patches: Mapping[str, bytes | None], dockerfile: bytes
) -> Iterator[str]:
    """Lacking patches without which a COPY would find nothing, and fail. They stay, empty."""
    inside = {path: each for path in patches if (each := copied_files.in_context(overlay, path))}
    for pattern in copied_files.patterns(overlay, dockerfile):
        named = [path for path in inside if copied_files.matches(pattern, inside[path])]
        if all(patches[path] is None for path in named):
            yield from named


def _surely_ignored(overlay: Overlay, context: Path) -> list[str]:
    """Top folders that docker would skip anyway, and that may be huge: models, a virtual env."""
    lines = os.fsdecode(overlay.read(copied_files.ignore_file(overlay)) or b"").splitlines()
    rules = [line.strip().strip("/") for line in lines]
    spared = {
        posixpath.normpath(r[1:].strip().lstrip("/")).split("/")[0] for r in rules if r[:1] == "!"
    }
    if any(set(top) & set("*?[\\") or top == "." for top in spared):
        return []
    folders = (path.name for path in context.iterdir() if path.is_dir())
    return [name for name in folders if name not in spared and (name in rules or "*" in rules)]


def share_file(source: str, target: str) -> None:
    if not Path(source).is_file():
        return  # a socket or a pipe, which no build can use
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def replace_file(folder: Path, path: str, data: bytes | None, original: Path) -> None:
    """Unlinks the file before writing, since it may be a hard link to the user's own."""
    if link := obstacle_above(folder, path):
        hint = "make it a real folder: a build context cannot follow links"
        raise BadInput("is not a folder", hint=hint, file=link)
    target = folder / path
    target.unlink(missing_ok=True)
    if data is not None:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
        target.chmod(original.stat().st_mode & 0o777 if original.is_file() else 0o644)
