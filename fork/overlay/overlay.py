"""An overlay as one consistent snapshot, and the changes that a command wants to make to it."""

import copy
import os
import posixpath
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path

from fork import locks
from fork.errors import BadInput, Refused
from fork.git.user.repo import top_folder
from fork.limits import CONFIG_BYTES, PATCH_BYTES
from fork.overlay import transaction
from fork.overlay.config.file import ConfigFile
from fork.overlay.config.model import Config, Paths
from fork.overlay.inventory import Inventory
from fork.overlay.series import Series
from fork.overlay.textfile import read_limited
from fork.overlay.upstream_map import UpstreamMap
from fork.progress import Progress

CONFIG_NAME = "fork.yaml"
EVENTS_FOLDER = "ledger"
EVENT_FILES = f"{EVENTS_FOLDER}/????????T??????.??????Z-*.json"


class Overlay:
    """Paths are relative to `root`. Edits to `series`, `map` and `config_file`, and calls of
    `write`, stay in memory until `publish`; `read` sees them. Get one from `load` or `editing`."""

    def __init__(self, root: Path, new_files: dict[str, bytes] | None = None) -> None:
        self.root = root
        self._seen: dict[str, bytes | None] = {}
        self._changes: dict[str, bytes | None] = dict(new_files or {})
        config = self.read(CONFIG_NAME, CONFIG_BYTES)
        self._config_file = None if config is None else ConfigFile(config)
        self.paths = self._config_file.config.paths if self._config_file else _plain_paths(root)
        series = self.read(self.paths.series)
        if series is None and config is None:
            raise no_overlay(root)
        if series is None and not self._has_only_workarounds():
            hint = "create it (it may be empty), or correct `paths` in fork.yaml"
            raise BadInput("does not exist", hint=hint, file=self.paths.series)
        self.series = Series(series or b"", self.paths.series)
        self.map = UpstreamMap(self.read(self.paths.map) or b"", self.paths.map)
        for name in self.series.entries:
            self.read(self.patch_path(name))
        events = root / EVENTS_FOLDER
        self.event_files = sorted(path.name for path in events.glob("*.json"))
        if self._config_file:
            self.inventory.check_names()

    @property
    def config_file(self) -> ConfigFile:
        if self._config_file is None:
            raise no_overlay(self.root)
        return self._config_file

    @property
    def config(self) -> Config:
        return self.config_file.config

    @property
    def inventory(self) -> Inventory:
        return Inventory(self.series, self.map, self.config_file)

    def with_files(self, files: Mapping[str, bytes]) -> "Overlay":
        """To read from: the overlay as it would be if these files had those contents."""
        view = copy.copy(self)
        view._changes = self._changes | dict(files)
        return view

    def shortest(self, path: str) -> str:
        """One name for each file, even if the path leaves the overlay and comes back into it."""
        plain = posixpath.normpath(path)
        return posixpath.relpath(self.root / plain, self.root) if plain[:2] == ".." else plain

    def patch_path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.paths.patches, name))

    def patch_bytes(self, name: str) -> bytes:
        data = self.read(self.patch_path(name))
        if data is None:
            entry = self.series.entries.get(name)
            raise BadInput(
                f"{self.patch_path(name)} does not exist",
                hint="put the file back, or correct the name",
                file=self.series.label,
                line=entry.line if entry else None,
            )
        return data

    def read(self, path: str, limit: int = PATCH_BYTES) -> bytes | None:
        path = posixpath.normpath(path)
        return self._changes[path] if path in self._changes else self._on_disk(path, limit)

    def unpublished(self, path: str) -> bytes | None:
        return self._changes.get(path)

    def published(self, path: str) -> bytes | None:
        return self._on_disk(posixpath.normpath(path))

    def write(self, path: str, data: bytes | None) -> None:
        """None deletes the file."""
        path = posixpath.normpath(path)
        self._on_disk(path)
        self._changes[path] = data

    def edit(self, path: str, change: Callable[[bytes], bytes]) -> None:
        """Change a file as it now stands, even one that `series`, `map` or `config_file` holds."""
        path = posixpath.normpath(path)
        if path == CONFIG_NAME:
            self._config_file = ConfigFile(change(self.config_file.render()))
        elif path == posixpath.normpath(self.paths.series):
            self.series = Series(change(self.series.render()), self.series.label)
        elif path == posixpath.normpath(self.paths.map):
            self.map = UpstreamMap(change(self.map.render()), self.map.label)
        else:
            self.write(path, change(self.read(path) or b""))

    def publish(self) -> list[str]:
        """Make every change at once, inside `editing`. Returns the paths that changed.
        Operations call `series.publish.publish`, which keeps FORK.md in step."""
        if self.series.render() != (self.read(self.paths.series) or b""):
            self.write(self.paths.series, self.series.render())
        if self.map.render() != (self.read(self.paths.map) or b""):
            self.write(self.paths.map, self.map.render())
        if self._config_file:
            self.write(CONFIG_NAME, self._config_file.render())
        changes = {
            path: data for path, data in self._changes.items() if data != self._on_disk(path)
        }
        for path in changes:
            if read_limited(self.root / path, PATCH_BYTES, path) != self._seen[path]:
                hint = "nothing was changed; run the command again"
                raise Refused("was edited while the command ran", hint=hint, file=path)
        transaction.publish(self.root, changes)
        self._seen |= changes
        self._changes.clear()
        return list(changes)

    def _has_only_workarounds(self) -> bool:
        """Whether it may lack a series. Beside patch files, a missing series was lost."""
        has_key = self._config_file is not None and self._config_file.line("workarounds")
        files = (self.root / self.paths.patches).rglob("[!.]*")
        return bool(has_key) and next(files, None) is None

    def _on_disk(self, path: str, limit: int = PATCH_BYTES) -> bytes | None:
        if path not in self._seen:
            self._seen[path] = read_limited(self.root / path, limit, path)
        return self._seen[path]


def find_root(start: Path, *, config_optional: bool = False) -> Path:
    """The nearest overlay at or above `start`. For `apply`, a series and patches make one."""
    for folder in (start, *start.parents):
        if (folder / CONFIG_NAME).exists() or transaction.is_unfinished(folder):
            return folder
        has_series = config_optional and (folder / _plain_paths(folder).series).is_file()
        if has_series and (folder / "patches").is_dir():
            return folder
        if has_lost_config(folder):  # or the command would act on an overlay further up
            raise no_overlay(folder)
    raise no_overlay(start)


def has_lost_config(folder: Path) -> bool:
    """Whether a folder without a fork.yaml still has an overlay's ledger, or a map of its own.

    A map counts only beside a series or patches, since other programs have files of that name.
    """
    if next(folder.glob(EVENT_FILES), None):
        return True
    file, usual = folder / Paths().map, (Paths().series, "patches")
    if not (os.path.lexists(file) and any(os.path.lexists(folder / name) for name in usual)):
        return False
    return not any(_may_name(above, file) for above in folder.parents)


def _may_name(root: Path, map_file: Path) -> bool:
    try:
        data = read_limited(root / CONFIG_NAME, CONFIG_BYTES, CONFIG_NAME)
        return data is not None and root / ConfigFile(data).config.paths.map == map_file
    except BadInput:
        return True


def load(root: Path, progress: Progress = nullcontext) -> Overlay:
    """For a command that only reads. It does not wait for a writer that is still computing."""
    while True:
        with locks.on_folder(root, shared=True):
            if not transaction.is_unfinished(root):
                return _within_its_repository(Overlay(root))
        with write_lock(root, progress):
            pass


@contextmanager
def editing(root: Path, progress: Progress = nullcontext) -> Iterator[Overlay]:
    """For a command that writes. Nothing changes unless it calls `publish`."""
    with write_lock(root, progress):
        yield _within_its_repository(Overlay(root))


@contextmanager
def write_lock(root: Path, progress: Progress = nullcontext) -> Iterator[None]:
    with locks.exclusive(transaction.work_folder(root) / "lock", "this overlay", progress):
        transaction.finish(root)
        yield


def _within_its_repository(overlay: Overlay) -> Overlay:
    """Refuses paths outside the overlay's git repository, which a clone would lack."""
    above = overlay.config.paths_above() if overlay.read(CONFIG_NAME) is not None else {}
    top = top_folder(overlay.root.resolve()) if above else None
    for where, path in above.items():
        if top is None or not (overlay.root / path).resolve().is_relative_to(top):
            place = "git repository" if top else "folder, which is in no git repository"
            hint = "keep it in the same git repository as fork.yaml"
            problem = f"'{path}' is outside the overlay's {place}"
            raise overlay.config_file.error(problem, *where, hint=hint)
    return overlay


def _plain_paths(root: Path) -> Paths:
    in_quilts_place = not (root / "series").exists() and (root / "patches" / "series").exists()
    return Paths(series="patches/series") if in_quilts_place else Paths()


def no_overlay(folder: Path) -> BadInput:
    if has_lost_config(folder):
        return BadInput(
            f"{folder} has an overlay's ledger or map, but no {CONFIG_NAME}",
            details=[
                f"it has {file.name}" for file in sorted(folder.glob("*[Ff][Oo][Rr][Kk]*.[Yy]*"))
            ],
            hint=f"correct its name, or get it back from git (`git log -- {CONFIG_NAME}`); "
            "if the overlay is given up, remove the rest of it",
        )
    return BadInput(
        f"there is no {CONFIG_NAME} in {folder} or above it",
        hint="name the overlay with `fork -C DIR`, or start one with `fork init URL TAG`",
    )
