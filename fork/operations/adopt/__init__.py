"""`fork adopt`: starts an overlay from someone's patch folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from fork.context import Context
from fork.errors import BadInput, ForkError, Refused
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.limits import PATCH_BYTES
from fork.operations.adopt.find_upstream import Provenance, trace
from fork.operations.adopt.read_folder import PatchFolder, read_folder
from fork.operations.adopt.strip_levels import find_strip_levels
from fork.operations.init import NewOverlay, starting
from fork.overlay.config.model import Paths
from fork.overlay.overlay import Overlay
from fork.overlay.security_ids import declared_ids
from fork.overlay.textfile import read_limited
from fork.overlay.upstream_map import parse_ref
from fork.patching.apply.round_trip import round_trip
from fork.patching.header import subject_of
from fork.patching.model import Patch, paths_of
from fork.series.fixes import entry_for
from fork.series.patches import patches_of
from fork.series.shipping_warnings import conversion_warnings, ignore_warnings, omission_warnings


@dataclass(frozen=True)
class Adopted:
    start: NewOverlay
    source: PatchFolder
    in_place: bool
    provenance: dict[str, Provenance]  # for every patch, in order
    fits: dict[str, tuple[str, ForkError]]  # for those that do not apply exactly: the kind, and why
    warnings: list[Refused]


def adopt(
    context: Context,
    folder: Path,
    url: str,
    tag: str,
    *,
    copy: bool = False,
    library: bool = False,
    unmapped_are_own: bool = False,
) -> Adopted:
    """A folder inside `context.root` is used where it lies, unless `copy`."""
    root, source = context.root, read_folder(folder.resolve(), tag)
    in_place = not copy and root.resolve() in source.folder.parents
    paths = _paths_in_place(root.resolve(), source) if in_place else Paths()
    files = _files(root, source, paths)
    with starting(context, url, tag, paths, brought=files, library=library) as start:
        overlay, repository = start.overlay, start.repository
        find_strip_levels(overlay, repository, start.commit, source.stated_levels)
        patches, fits = _read(overlay)
        not_applying, warnings = check_series(start, patches)
        unmapped = [patch for patch in patches if not overlay.map.refs(patch.name)]
        traced = trace(repository, unmapped, start.commit)
        provenance = record_provenance(start, traced, unmapped_are_own, patches)
        return Adopted(start, source, in_place, provenance, fits | not_applying, warnings)


def check_series(
    start: NewOverlay, patches: list[Patch]
) -> tuple[dict[str, tuple[str, ForkError]], list[Refused]]:
    """The patches that do not apply exactly, and the warnings."""
    tree = start.repository.read_files(start.commit, paths_of(patches))
    not_applying: dict[str, tuple[str, ForkError]] = {
        patch.name: (kind, Refused(message, hint=hint, file=patch.file, line=line))
        for patch, kind, message, hint, line in round_trip(patches, tree)
    }
    return not_applying, [
        *omission_warnings(patches),
        *conversion_warnings(start.repository, start.commit, patches, tree),
        *ignore_warnings(start.overlay),
    ]


def _paths_in_place(root: Path, source: PatchFolder) -> Paths:
    def relative(path: Path | None, default: str) -> str:
        return path.relative_to(root).as_posix() if path and root in path.parents else default

    # Electron's own tools would not know a `# retiring:` line in .patches.
    series = (
        source.series_file if source.series_file and source.series_file.name == "series" else None
    )
    usual = Paths()
    return Paths(
        relative(series, usual.series),
        relative(source.map_file, usual.map),
        relative(source.folder, usual.patches),
    )


def _files(root: Path, source: PatchFolder, paths: Paths) -> dict[str, bytes]:
    """What the overlay gets from the folder. Nothing that is already there is replaced."""
    originals = {f"{paths.patches}/{name}": source.folder / name for name in source.series.entries}
    originals |= {paths.map: source.map_file} if source.map_file else {}
    files = {paths.series: source.series.render()}
    for path, original in originals.items():
        if (data := read_limited(original, PATCH_BYTES, str(original))) is not None:
            files[path] = data
    for path, data in files.items():
        if os.path.lexists(root / path) and read_limited(root / path, PATCH_BYTES, path) != data:
            hint = "move it aside, or run `fork adopt` in an empty folder"
            raise BadInput("is in the way, with other contents", hint=hint, file=path)
    return files


def _read(overlay: Overlay) -> tuple[list[Patch], dict[str, tuple[str, ForkError]]]:
    patches, fits = [], dict[str, tuple[str, ForkError]]()
    for entry in overlay.series.carried:
        try:
            patches += patches_of(overlay, [entry])
        except BadInput as error:
            fits[entry.name] = "unreadable", error
    return patches, fits


def record_provenance(
    start: NewOverlay, traced: dict[str, Provenance], unmapped_are_own: bool, patches: list[Patch]
) -> dict[str, Provenance]:
    overlay, provenance = start.overlay, {}
    ledger, tag = Ledger(overlay), overlay.config.upstream.tag
    headers = {patch.name: patch.header for patch in patches}
    for name in overlay.series.entries:
        found = traced.get(name, Provenance([], "it could not be read"))
        if unmapped_are_own and not found.refs:
            found = Provenance([parse_ref("none")], f"by --unmapped none: {found.how}")
        if given := overlay.map.refs(name):
            found = Provenance(given, f"{overlay.map.label} says so")
        elif found.refs:
            overlay.map.set(name, found.refs, found.how)
        else:
            overlay.map.add_comment(f"{name}: {found.how}")
        if overlay.map.refs(name) and name in headers:
            overlay.map.add_fixes(name, declared_ids(subject_of(headers[name]), headers[name]))
        provenance[name] = found
        patch_entries = [entry_for(overlay, name)]
        ledger.append(
            Event("added", tag, start.commit, name, f"adopted; {found.how}", patches=patch_entries)
        )
    return provenance
