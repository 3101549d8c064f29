"""An overlay is whole when its series, its map and its patch files name the same patches.

A line that was commented out or lost in a merge takes a patch out of the image with no trace in
the ledger. Its file and its line in the map are what give that away.
"""

from collections.abc import Iterator

from fork.errors import Refused
from fork.overlay.overlay import Overlay

_PATCH_SUFFIXES = (".patch", ".diff")


def problems(overlay: Overlay) -> Iterator[Refused]:
    """Each place where the series, the map and the patch files disagree."""
    series, mapping = overlay.series, overlay.map
    for name, entry in series.entries.items():
        if not mapping.refs(name):
            hint = f"run `fork map {name} REF`, with `none` for a patch of your own"
            problem = f"{name} has no line in {mapping.label}"
            yield Refused(problem, hint=hint, file=series.label, line=entry.line)
    for name in mapping.names:
        if name not in series.entries:
            hint = (
                f"list the patch in {series.label} (`fork drop` gives one up), or remove the line"
            )
            problem = f"{name} is not in {series.label}"
            yield Refused(problem, hint=hint, file=mapping.label, line=mapping.line(name))
    for file in _unlisted_files(overlay):
        hint = f"list it in {series.label}, or delete it"
        yield Refused(f"is not in {series.label}", hint=hint, file=file)


def require_whole(overlay: Overlay) -> None:
    """Refuses with the first problem, and lists the others under it."""
    if found := list(problems(overlay)):
        first, *others = found
        first.details = tuple(f"also {other}" for other in others)
        raise first


def _unlisted_files(overlay: Overlay) -> Iterator[str]:
    folder = overlay.root / overlay.paths.patches
    listed = {overlay.root / overlay.patch_path(name) for name in overlay.series.entries}
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in _PATCH_SUFFIXES and path not in listed and not is_hidden:
            yield path.relative_to(overlay.root).as_posix()
