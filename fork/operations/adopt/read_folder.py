"""Works out what someone's patch folder holds, and in which order."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fork.errors import BadInput
from fork.limits import CONFIG_BYTES, PATCH_BYTES
from fork.operations.adopt.recipe import Recipe, SourceUri, read_recipes
from fork.overlay.pins import number_in, version_of
from fork.overlay.series import Series, SeriesEntry, check_name
from fork.overlay.textfile import read_limited

NO_PATCH = "not a patch"
_LISTS = {"series": "its series", ".patches": "its .patches"}
_USUAL_PLACES = ("patches", "debian/patches", "fork/patches")
_PATCH_NAME = re.compile(r".*\.(patch|diff)(\.(gz|bz2|xz|zst|zip|z))?", re.IGNORECASE)
_DIFF = re.compile(rb"^(?:@@ -\d|diff --git |\*{15}\r?$)", re.MULTILINE)
_DOWNLOAD = re.compile(rb"^[ \t]*[A-Z0-9_]+_PATCH[ \t]*[+:?]?=", re.MULTILINE)  # Buildroot's
_CONDITIONS = {"minver", "maxver", "minrev", "maxrev", "mindate", "maxdate", "rev", "notrev"}
_NEVER_APPLIED = re.compile(r"\..*|(v\d+-)?0000-cover-letter\.patch")
_TOOL_FOLDERS = (".git", ".fork", ".pc")


@dataclass
class PatchFolder:
    folder: Path
    series: Series
    order: str  # where the order came from
    series_file: Path | None = None
    map_file: Path | None = None
    skipped: dict[str, str] = field(default_factory=dict)  # files left behind, and why
    doubts: list[str] = field(default_factory=list)  # what its build does that could not be read
    stated_levels: set[str] = field(default_factory=set)  # the patches whose -pN is given


def read_folder(start: Path, tag: str) -> PatchFolder:
    if not start.is_dir():
        raise BadInput(f"{start} is not a folder", hint="name the folder that holds the patches")
    versions = list(dict.fromkeys([tag, version_of(tag), number_in(tag)]))
    found = (
        _listed(start)
        or _listed_above(start)
        or _from_recipes(start, versions)
        or _by_name(start, versions)
    )
    beside = [found.folder, *([found.series_file.parent] if found.series_file else []), start]
    found.map_file = next((p for f in beside if (p := f / "upstream.map").is_file()), None)
    _account_for_the_rest(found, start)
    return found


def _listed(start: Path) -> PatchFolder | None:
    for place in (start, *(start / usual for usual in _USUAL_PLACES)):
        for list_name, order in _LISTS.items():
            file = place / list_name
            if file.is_file():
                series = Series(read_limited(file, PATCH_BYTES, str(file)) or b"", str(file))
                # forkgate's own layout has the series beside the folder; quilt's has it inside.
                is_beside = any((place / "patches" / name).is_file() for name in series.entries)
                folder = place / "patches" if is_beside else place
                return PatchFolder(folder, series, order, file, stated_levels={*series.entries})
    return None


def _listed_above(start: Path) -> PatchFolder | None:
    """The user named the patches' own folder, and the series lies beside it."""
    file = start.parent / "series"
    if not file.is_file():
        return None
    series = Series(read_limited(file, PATCH_BYTES, str(file)) or b"", str(file))
    if any((start / name).is_file() for name in series.entries):
        folder = start
    elif any(start in (start.parent / name).parents for name in series.entries):
        folder = start.parent
    else:
        return None
    return PatchFolder(folder, series, "../series", file, stated_levels={*series.entries})


def _from_recipes(start: Path, versions: list[str]) -> PatchFolder | None:
    """They are in the folder or, if that is their `files`, just above. Of several, such as a tool's
    and its -native, the one with the most patches is taken."""
    recipes = read_recipes(start, versions) or read_recipes(start.parent, versions)
    folders = [found for recipe in recipes if (found := _from_recipe(start, recipe))]
    best = max(folders, key=lambda found: len(found.series.entries), default=None)
    for other in folders:
        if best and list(other.series.entries) != list(best.series.entries):
            best.doubts.append(f"another series is built from {other.order}")
    return best


def _from_recipe(start: Path, recipe: Recipe) -> PatchFolder | None:
    places = (
        [start, *recipe.folders] if recipe.files[0].parent != start else [*recipe.folders, start]
    )
    places += sorted(start.glob("*/"))  # BitBake may be told of more than we could read

    def find(url: str) -> Path | None:
        paths = (Path(os.path.normpath(place / url.removeprefix("file://"))) for place in places)
        return next((path for path in paths if url.startswith("file://") and path.is_file()), None)

    patches = {path: s for s in recipe.sources if _is_patch(s) and (path := find(s.url))}
    removed = {path: place for url, place in recipe.removed.items() if (path := find(url))}
    if not any(start in path.parents for path in (*patches, *removed)):
        return None
    folder = Path(os.path.commonpath([path.parent for path in patches or removed]))
    order = " and ".join(file.name for file in recipe.files)
    found = PatchFolder(folder, Series(b""), order)
    found.doubts = [*recipe.doubts, *_unfound(recipe, patches.values())]
    for path, place in removed.items():
        found.skipped[os.path.relpath(path, folder)] = f"removed from SRC_URI at {place}"
    entries = []
    for path, (_, options) in patches.items():
        name = path.relative_to(folder).as_posix()
        level = options.get("striplevel", options.get("pnum", ""))
        if options.get("apply", "yes").lower() in ("no", "n", "0", "false"):
            found.skipped[name] = "the recipe does not apply it"
        elif (below := options.get("patchdir", ".")).rstrip("/") not in (".", "${S}"):
            found.skipped[name] = f"the recipe applies it in {below}, not at the top of the tree"
        else:
            if conditions := sorted(options.keys() & _CONDITIONS):
                found.doubts.append(f"{name} was taken whatever its {conditions[0]} says")
            entries.append(SeriesEntry(name, int(level) if level.isdecimal() else 1))
            found.stated_levels |= {name} if level.isdecimal() else set()
    found.series = _series_of(entries, folder)
    return found


def _is_patch(source: SourceUri) -> bool:
    return "apply" in source.options or bool(_PATCH_NAME.fullmatch(source.url))


def _unfound(recipe: Recipe, found: Iterable[SourceUri]) -> Iterator[str]:
    urls = {source.url for source in found}
    for source in (source for source in recipe.sources if source.url not in urls):
        if "${" in source.url and (
            _is_patch(source) or re.match(r"file://|\$\{\w+\}$", source.url)
        ):
            yield f"{source.url} has a variable that the recipe does not set"
        elif _is_patch(source):
            state = "was not found" if source.url.startswith("file://") else "was not downloaded"
            yield f"{source.url} {state}"


def _by_name(start: Path, versions: list[str]) -> PatchFolder:
    folder = _only_folder(start, versions)
    entries = [SeriesEntry(name) for name in _patch_files(folder)]
    found = PatchFolder(folder, _series_of(entries, folder), "name")
    for recipe in read_recipes(start, versions):
        found.doubts += [f"{recipe.files[0].name} names none of these patches", *recipe.doubts]
    for makefile in sorted(start.glob("*.mk")):
        if _DOWNLOAD.search(_start_of(makefile)):
            found.doubts.append(f"{makefile.name} names patches to download, which were not")
    found.doubts += (f"{spec.name} was not read" for spec in sorted(start.glob("*.spec")))
    found.doubts += _other_orders(start, list(found.series.entries))
    return found


def _other_orders(start: Path, names: list[str]) -> Iterator[str]:
    """Signs that the old build does not go by name."""
    numbers = [int(found[0]) for name in names if (found := re.match(r"\d{1,9}", name))]
    if numbers != sorted(numbers):
        yield "by name, the patches are not in the order of their numbers"
    for file in sorted(start.iterdir()):
        if not _PATCH_NAME.fullmatch(file.name) and file.name != "upstream.map":
            words = re.findall(r"[\w.+@~-]+", os.fsdecode(_start_of(file)))
            listed = list(dict.fromkeys(filter(set(names).__contains__, words)))
            if listed != sorted(listed):
                yield f"{file.name} names the patches in another order"


def _series_of(entries: list[SeriesEntry], folder: Path) -> Series:
    for entry in entries:
        check_name(entry.name, str(folder / entry.name))
    return Series(os.fsencode("".join(f"{entry.render()}\n" for entry in entries)))


def _only_folder(start: Path, versions: list[str]) -> Path:
    """Buildroot prefers a folder named for the version; others keep patches one down."""
    for folder in (*(start / version for version in versions), start):
        if _patch_files(folder):
            return folder
    below = [*sorted(start.glob("*/")), *(start / usual for usual in _USUAL_PLACES)]
    holding = list(dict.fromkeys(folder for folder in below if _patch_files(folder)))
    if len(holding) != 1:
        problem = "patches in several folders" if holding else "no series and no .patch files"
        hint = "name the folder that holds the patches, or list them in a file named `series`"
        raise BadInput(f"{start} holds {problem}", details=map(str, holding), hint=hint)
    return holding[0]


def _patch_files(folder: Path) -> list[str]:
    files = (path for path in folder.glob("*") if _PATCH_NAME.fullmatch(path.name))
    return sorted(p.name for p in files if p.is_file() and not _NEVER_APPLIED.fullmatch(p.name))


def _account_for_the_rest(found: PatchFolder, start: Path) -> None:
    """Notes why each unused file is left out. In a source tree, only the patch folder counts."""
    used = {found.series_file, found.map_file, *(found.folder / n for n in found.series.entries)}
    is_source_tree = found.folder in (start / usual for usual in _USUAL_PLACES)
    for path in _files_under(found.folder if is_source_tree else start):
        name = os.path.relpath(path, found.folder)
        if path not in used and name not in found.skipped:
            found.skipped[name] = _why_left(found, path)


def _why_left(found: PatchFolder, path: Path) -> str:
    is_named_so = bool(_PATCH_NAME.fullmatch(path.name))
    if not (is_named_so or path.is_dir() or _DIFF.search(_start_of(path))):
        return NO_PATCH
    if path.is_dir() or not path.exists():
        return "a link, which was not followed"
    if _NEVER_APPLIED.fullmatch(path.name):
        return "a hidden file or a cover letter" if _DIFF.search(_start_of(path)) else NO_PATCH
    if found.order != "name":
        return f"not in {found.order}"
    return (
        "in another folder" if is_named_so else "it holds a diff, but is not named .patch or .diff"
    )


def _files_under(top: Path) -> Iterator[Path]:
    for path in sorted(top.iterdir()):
        if path.is_symlink() or not path.is_dir():
            yield path
        elif path.name not in _TOOL_FOLDERS:
            yield from _files_under(path)


def _start_of(path: Path) -> bytes:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:
        return file.read(CONFIG_BYTES)
