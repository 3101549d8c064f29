"""An overlay is whole when its series, its map and its patch files name the same patches, and
each workaround's lines stand once in their file.

A line that was commented out or lost in a merge takes a patch out of the image with no trace in
the ledger. Its file and its line in the map are what give that away.
"""

import posixpath
from collections.abc import Iterator

from fork.errors import Refused
from fork.overlay import workaround_lines
from fork.overlay.config.workarounds import Lines
from fork.overlay.overlay import CONFIG_NAME, EVENTS_FOLDER, Overlay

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
        if name in overlay.config.workarounds:
            problem, hint = f"{name} is a workaround", "remove the line: its `until` says this"
            yield Refused(problem, hint=hint, file=mapping.label, line=mapping.line(name))
        elif name not in series.entries:
            hint = (
                f"list the patch in {series.label} (`fork drop` gives one up), or remove the line"
            )
            problem = f"{name} is not in {series.label}"
            yield Refused(problem, hint=hint, file=mapping.label, line=mapping.line(name))
    for file in _unlisted_files(overlay):
        hint = f"list it in {series.label}, or delete it"
        yield Refused(f"is not in {series.label}", hint=hint, file=file)
    yield from line_problems(overlay).values()


def line_problems(overlay: Overlay) -> dict[str, Refused]:
    """For each workaround whose lines cannot be taken out of their file, why not."""
    found, config_file = {}, overlay.config_file
    claimed: dict[tuple[str, int], str] = {}
    for name, workaround in overlay.config.workarounds.items():
        if workaround.lines and (fault := _fault(overlay, name, workaround.lines, claimed)):
            line = config_file.line("workarounds", name, "lines")
            found[name] = Refused(fault[0], hint=fault[1], file=config_file.label, line=line)
    return found


def require_whole(overlay: Overlay) -> None:
    """Refuses with the first problem, and lists the others under it."""
    if found := list(problems(overlay)):
        first, *others = found
        first.details = tuple(f"also {other}" for other in others)
        raise first


def _fault(
    overlay: Overlay, name: str, lines: Lines, claimed: dict[tuple[str, int], str]
) -> tuple[str, str] | None:
    """The problem, and its way out. `claimed` has the lines of the workarounds before this one."""
    path, paths = overlay.shortest(lines.path), overlay.paths
    ours = [CONFIG_NAME, "FORK.md", EVENTS_FOLDER, paths.series, paths.map]
    ours += map(overlay.patch_path, overlay.series.entries)
    if any(f"{path}/".startswith(f"{posixpath.normpath(each)}/") for each in ours):
        return f"the lines of {name} cannot be in {path}", "name the Dockerfile, or what it copies"
    if path != lines.path:
        return f"{lines.file} is a roundabout path", f"write {path}"
    if (data := overlay.read(path)) is None:
        return f"{path}, which should hold the lines of {name}, does not exist", "correct `file`"
    if not (places := workaround_lines.find(data, lines)):
        hint = f"put them back, make `text` the whole lines as they now read, or `fork drop {name}`"
        return f"{path} does not hold the lines of {name}", hint
    if len(places) > 1:
        numbers = " and ".join(str(place.start + 1) for place in places)
        hint = "keep one, or add a neighbouring line to `text`"
        return f"{path} holds the lines of {name} more than once, at {numbers}", hint
    if workaround_lines.tears_a_command(data, lines):
        problem = f"the lines of {name} begin or end a longer command, at {path}:{places[0][0] + 1}"
        return problem, "move them to the middle of that command, or into one of their own"
    for index in places[0]:
        if (other := claimed.setdefault((path, index), name)) != name:
            hint = "make them one workaround, with both changes in `until`"
            return f"line {index + 1} of {path} belongs to both {other} and {name}", hint
    return None


def _unlisted_files(overlay: Overlay) -> Iterator[str]:
    folder = overlay.root / overlay.paths.patches
    listed = {overlay.root / overlay.patch_path(name) for name in overlay.series.entries}
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in _PATCH_SUFFIXES and path not in listed and not is_hidden:
            yield path.relative_to(overlay.root).as_posix()
