"""Finds each patch's -pN where no series or recipe states it."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from posixpath import dirname

from fork.errors import BadInput
from fork.git.repository import Repository
from fork.overlay.overlay import Overlay
from fork.overlay.series import SeriesEntry
from fork.patching.apply.in_memory import try_patch
from fork.patching.model import FileDiff, Patch, paths_of
from fork.patching.paths import parents
from fork.series.patches import patches_of

_DEEPEST = 32


def find_strip_levels(
    overlay: Overlay, repository: Repository, pin: str, stated: Collection[str]
) -> None:
    """Take the level at which a patch's files exist. One that only adds files goes by the folders
    that exist, and then by the other patches."""
    if all(entry.name in stated for entry in overlay.series.carried):
        return
    readings = {
        entry: [*_readings(overlay, entry, is_stated=entry.name in stated)]
        for entry in overlay.series.carried
    }
    files = set(repository.list_tree(pin))
    added = paths_of(patch for patches in readings.values() for patch in patches if _adds(patch))
    chosen: dict[SeriesEntry, int] = {}
    for entry, patches in readings.items():
        editing = [patch for patch in patches if not all(map(_creates, patch.diffs))]
        fitting = [p for p in editing if _sources_in(p, files)]
        fitting = fitting or [p for p in editing if _sources_in(p, files | added)]
        if len(fitting) > 1:  # as with src/Makefile and Makefile
            tree = repository.read_files(pin, paths_of(fitting))
            fitting.sort(key=lambda patch: (not try_patch(patch, tree), patch.strip != 1))
        if fitting:
            chosen[entry] = fitting[0].strip
    usual = Counter(chosen.values())
    folders = {"", *(folder for path in files for folder in parents(path))}
    for entry, patches in readings.items():
        if patches and entry not in chosen:
            chosen[entry] = max(
                patches, key=lambda p: _likelihood(p, patches, folders, usual)
            ).strip
    for entry, level in chosen.items():
        if level != entry.strip:
            overlay.series.replace(entry._replace(strip=level))


def _readings(overlay: Overlay, entry: SeriesEntry, *, is_stated: bool) -> Iterator[Patch]:
    """The patch at each level that leaves every path a name."""
    found = False
    for level in [entry.strip] if is_stated else range(_DEEPEST):
        with suppress(BadInput):
            yield from patches_of(overlay, [entry._replace(strip=level)])
            found = True
            continue
        if found:
            return


def _creates(diff: FileDiff) -> bool:
    return diff.old.path is None or diff.old.may_be_absent


def _adds(patch: Patch) -> bool:
    return any(_creates(diff) or diff.is_rename or diff.is_copy for diff in patch.diffs)


def _sources_in(patch: Patch, files: set[str]) -> bool:
    return all(_creates(diff) or files.intersection(diff.paths) for diff in patch.diffs)


def _likelihood(
    patch: Patch, readings: list[Patch], folders: set[str], usual: Counter[int]
) -> tuple[bool, int, int, bool]:
    """A sort key for a patch's -pN readings, where no existing file settles the level."""
    tops = {path.partition("/")[0] for path in readings[0].paths}
    has_git_prefix = readings[0].strip == 0 and tops <= {"a", "b"} and not tops & folders
    known = sum(folder in folders for path in patch.paths for folder in parents(path))
    is_beside_others = known and all(dirname(path) in folders for path in patch.paths)
    depth = known if is_beside_others or patch.strip <= 1 or usual[patch.strip] else 0
    return has_git_prefix and patch.strip == 1, depth, usual[patch.strip], patch.strip == 1
