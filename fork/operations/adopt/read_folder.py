"""Works out what someone's patch folder holds, and in which order."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from fork.errors import BadInput
from fork.limits import PATCH_BYTES
from fork.overlay.pins import version_of
from fork.overlay.series import Series, SeriesEntry, check_name
from fork.overlay.textfile import read_limited

_LISTS = {"series": "its series", ".patches": "its .patches"}
_USUAL_PLACES = ("patches", "debian/patches", "fork/patches")
_SUFFIXES = (".patch", ".diff")
_COMMENT = re.compile(r"(?m)^\s*#.*")
_RECIPE_PATCH = re.compile(r"""file://([^\s;"'\\]+)((?:;[^\s;"'\\]+)*)""")


@dataclass
class PatchFolder:
    folder: Path
    series: Series
    order: str  # where the order came from
    series_file: Path | None = None
    map_file: Path | None = None
    skipped: dict[str, str] = field(default_factory=dict)  # files left behind, and why


def read_folder(start: Path, tag: str) -> PatchFolder:
    if not start.is_dir():
        raise BadInput(f"{start} is not a folder", hint="name the folder that holds the patches")
    found = _listed(start) or _unlisted(start, tag)
    beside = [found.folder, *([found.series_file.parent] if found.series_file else []), start]
    found.map_file = next((p for f in beside if (p := f / "upstream.map").is_file()), None)
    for name in _patch_files(found.folder):
        if name not in found.series.entries:
            found.skipped.setdefault(name, f"not in {found.order}")
    return found


def _listed(start: Path) -> PatchFolder | None:
    for place in (start, *(start / usual for usual in _USUAL_PLACES)):
        for list_name, order in _LISTS.items():
            file = place / list_name
            if file.is_file():
                series = Series(read_limited(file, PATCH_BYTES, str(file)) or b"", str(file))
                # forkgate's own layout has the series beside the folder; quilt's has it inside.
                is_beside = any((place / "patches" / name).is_file() for name in series.entries)
                return PatchFolder(place / "patches" if is_beside else place, series, order, file)
    return None


def _unlisted(start: Path, tag: str) -> PatchFolder:
    found = PatchFolder(_only_folder(start, tag), Series(b""), "name")
    names = _patch_files(found.folder)
    recipes = [r for up in (found.folder, found.folder.parent) for r in _recipes(up, tag)]
    options = {
        name: dict(option.partition("=")[::2] for option in rest.split(";"))
        for recipe in recipes
        for name, rest in _RECIPE_PATCH.findall(
            _COMMENT.sub("", recipe.read_text(errors="replace"))
        )
        if name.endswith(_SUFFIXES) and (found.folder / name).is_file()
    }
    if options:
        found.order = " and ".join(recipe.name for recipe in recipes)
    entries = []
    for name in options or names:
        given = options.get(name, {})
        if given.get("apply") in ("no", "0", "false") or given.get("patchdir", ".") != ".":
            found.skipped[name] = "the recipe does not apply it to the top of the tree"
        else:
            check_name(name, str(found.folder / name))
            level = given.get("striplevel", "")
            entries.append(SeriesEntry(name, int(level) if level.isdecimal() else 1))
    found.series = Series(os.fsencode("".join(f"{entry.render()}\n" for entry in entries)))
    return found


def _only_folder(start: Path, tag: str) -> Path:
    """Buildroot prefers a folder named for the version; a Yocto recipe keeps patches one down."""
    for folder in (start / tag, start / version_of(tag), start):
        if _patch_files(folder):
            return folder
    below = [*sorted(start.glob("*/")), *(start / usual for usual in _USUAL_PLACES)]
    holding = list(dict.fromkeys(folder for folder in below if _patch_files(folder)))
    if len(holding) != 1:
        problem = "patches in several folders" if holding else "no series and no .patch files"
        hint = "name the folder that holds the patches"
        raise BadInput(f"{start} holds {problem}", details=map(str, holding), hint=hint)
    return holding[0]


def _patch_files(folder: Path) -> list[str]:
    files = (path for path in folder.glob("*") if path.suffix.lower() in _SUFFIXES)
    return sorted(path.name for path in files if path.is_file())


def _recipes(folder: Path, tag: str) -> list[Path]:
    """In the order in which BitBake usually reads them."""
    recipes = sorted(folder.glob("*.bb"))
    of_version = [recipe for recipe in recipes if recipe.stem.endswith(f"_{version_of(tag)}")]
    return [
        *sorted(folder.glob("*.inc")),
        *(of_version or recipes),
        *sorted(folder.glob("*.bbappend")),
    ]
