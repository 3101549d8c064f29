"""An arm's build context: the overlay, as it would be if it carried just that arm's series."""

import os
import posixpath
import shutil
from collections.abc import Iterable, Iterator, Mapping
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


def write_context(
    overlay: Overlay, spec: BuildSpec, folder: Path, extra: Mapping[str, bytes]
) -> None:
    """Patches that the arm lacks are taken out too, for a Dockerfile that applies `patches/*`."""

    at_top = [*_LEFT_OUT, *_surely_ignored(overlay, extra)]

    def left_out(parent: str, names: list[str]) -> list[str]:
        closed = [name for name in names if not os.access(Path(parent, name), os.R_OK)]
        return closed + (at_top if Path(parent) == overlay.root else [])

    shutil.copytree(overlay.root, folder, symlinks=True, ignore=left_out, copy_function=_share)
    entries = [SeriesEntry(patch.name, patch.strip, patch.reverse) for patch in spec.patches]
    changes: dict[str, bytes | None] = {overlay.patch_path(n): None for n in overlay.series.entries}
    changes |= {overlay.patch_path(patch.name): patch.data for patch in spec.patches}
    changes |= dict.fromkeys(_asked_for_by_name(overlay, changes, extra.values()), b"")
    changes[overlay.paths.series] = os.fsencode("".join(f"{e.render()}\n" for e in entries))
    for path, data in {**changes, **spec.files, **extra}.items():
        _replace(folder, path, data, overlay.root / path)
    (folder / overlay.paths.patches).mkdir(parents=True, exist_ok=True)


def _asked_for_by_name(
    overlay: Overlay, patches: Mapping[str, bytes | None], dockerfiles: Iterable[bytes]
) -> Iterator[str]:
    """Lacking patches without which a COPY would find nothing, and fail. They stay, empty."""
    for pattern in (each for text in dockerfiles for each in copied_files.patterns(overlay, text)):
        named = [path for path in patches if copied_files.matches(pattern, path)]
        if all(patches[path] is None for path in named):
            yield from named


def _surely_ignored(overlay: Overlay, dockerfiles: Iterable[str]) -> list[str]:
    """Top folders that docker would skip anyway, and that may be huge: models, a virtual env."""
    if any((overlay.root / f"{path}.dockerignore").exists() for path in dockerfiles):
        return []
    lines = os.fsdecode(overlay.read(".dockerignore") or b"").splitlines()
    rules = [line.strip().strip("/") for line in lines]
    spared = {
        posixpath.normpath(r[1:].strip().lstrip("/")).split("/")[0] for r in rules if r[:1] == "!"
    }
    if any(set(top) & set("*?[\\") or top == "." for top in spared):
        return []
    folders = (path.name for path in overlay.root.iterdir() if path.is_dir())
    return [name for name in folders if name not in spared and (name in rules or "*" in rules)]


def _share(source: str, target: str) -> None:
    if not Path(source).is_file():
        return  # a socket or a pipe, which no build can use
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _replace(folder: Path, path: str, data: bytes | None, original: Path) -> None:
    """Never in place: the file may be the user's own, under a second name."""
    if link := obstacle_above(folder, path):
        hint = "make it a real folder: a build context cannot follow links"
        raise BadInput("is not a folder", hint=hint, file=link)
    target = folder / path
    target.unlink(missing_ok=True)
    if data is not None:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
        target.chmod(original.stat().st_mode & 0o777 if original.is_file() else 0o644)
