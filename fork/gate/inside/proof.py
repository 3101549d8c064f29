"""Compares a box's files with the stamp of the image that it claims to be.

No box is its image byte for byte: the engine writes /etc/hosts, and forkgate has to lie somewhere.
So every file of the image must be unchanged, but for what boxes are known to change, and new
files count only as code in a folder that the server loads code from.
"""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fork.gate.images.stamp import Stamp, as_text, fingerprint, link_to
from fork.git.files import is_under
from fork.series.fix_tests import is_code

# What an engine, a scheduler, a GPU's driver or a login changes.
_OF_THE_BOX = re.compile(
    r"/(\.dockerenv|\.singularity\.d|dev|proc|sys|tmp|run|var/(cache|log|tmp|run|lib/(apt|dpkg))"
    r"|etc/(hosts|hostname|resolv\.conf|mtab|localtime|machine-id|ld\.so\.cache|environment|ssh)"
    r"|etc/(passwd|group|g?shadow)-?|(root|home/[^/]+)/\.(bash\w*|profile|ssh|cache))(/|$)"
)
_PACKAGES = re.compile(r".*?/((site|dist)-packages|node_modules)(?=/)")
_LOADED = re.compile(r"\.(pth|pyc|so|node|jar)$")


class Proof:
    """`installed` are the places of `image.installed`, and `patched` the files there that patches
    touch. `root` is the top of the box."""

    def __init__(
        self,
        stamp: Stamp,
        installed: Iterable[str],
        patched: Iterable[str],
        may_differ: Sequence[str] = (),
        root: Path = Path("/"),
    ) -> None:
        self._files, self._may_differ, self._root = stamp.files, may_differ, root
        self._patched = {*map(self._real, patched)}
        self._installed = {*map(self._real, installed)} - {"/"}
        self._packages = {found[0] for path in stamp.files if (found := _PACKAGES.match(path))}
        self._mounts = _mount_points(root)

    def differences(self) -> dict[str, str]:
        """Each file that is not as in the image, and how."""
        counted = (path for path in self._files if self._counts(path))
        found = {path: how for path in counted if (how := self._difference(path))}
        return found | dict.fromkeys(sorted(self._added()), "is not in the image")

    def changed_code(self) -> list[str]:
        """A quicker look, at upstream's code alone."""
        return [path for path in self._files if self._is_vital(path) and self._difference(path)]

    def foreign_caches(self) -> list[Path]:
        """Compiled modules that are not the image's. Python may run one in place of its source."""
        caches = filter(_is_cache, self._loadable())
        return [self._on_disk(p) for p in caches if p not in self._files or self._difference(p)]

    def _counts(self, path: str) -> bool:
        if _is_cache(path) or "\\udc" in path:
            return False
        if self._is_vital(path):
            return True
        if any(is_under(path[1:], place) for place in self._may_differ):
            return False
        is_hidden = _is_in(path, self._mounts) and not _PACKAGES.match(path)
        return _is_in(path, self._installed) or not (is_hidden or _OF_THE_BOX.match(path))

    def _is_vital(self, path: str) -> bool:
        is_upstreams = _is_in(path, self._installed) and _is_loaded(path) and not _is_cache(path)
        return is_upstreams or path in self._patched

    def _added(self) -> Iterator[str]:
        code = {path for path in self._loadable() if _is_loaded(path)}
        for path in code | {p for p in self._patched if os.path.lexists(self._on_disk(p))}:
            if as_text(path) not in self._files and self._counts(path):
                yield path

    def _loadable(self) -> set[str]:
        """The files in the server's folders and beside them, and those of all packages."""
        found: set[Path] = set()
        for top in map(self._on_disk, self._installed | self._packages):
            found |= {Path(up, name) for up, _, names in os.walk(top) for name in names}
        for above in {self._on_disk(place).parent for place in self._installed} - {self._root}:
            found |= {*above.glob("*"), *above.glob("__pycache__/*")}
        return {f"/{path.relative_to(self._root)}" for path in found if not os.path.isdir(path)}  # noqa: PTH112

    def _difference(self, path: str) -> str | None:
        file = self._on_disk(path)
        try:
            facts = file.lstat()
            if stat.S_ISLNK(facts.st_mode):
                found = link_to(os.readlink(file))  # noqa: PTH115 (Path would tidy the target)
            elif stat.S_ISREG(facts.st_mode):
                with file.open("rb") as opened:
                    found = fingerprint(opened, facts.st_size)
            else:
                return "is no longer a file"
        except (FileNotFoundError, NotADirectoryError):
            return "is missing"
        except PermissionError:
            # The server has no more rights than we do, so it cannot depend on such a file.
            return "cannot be read" if self._is_vital(path) else None
        return None if found == self._files[path] else "was changed"

    def _real(self, path: str) -> str:
        return os.path.normpath(f"/{os.path.relpath(self._on_disk(path).resolve(), self._root)}")

    def _on_disk(self, path: str) -> Path:
        return self._root / path.lstrip("/")


def _is_in(path: str, places: Iterable[str]) -> bool:
    return any(path == place or path.startswith(f"{place.rstrip('/')}/") for place in places)


def _is_cache(path: str) -> bool:
    return "/__pycache__/" in path


def _is_loaded(path: str) -> bool:
    return is_code(path) or bool(_LOADED.search(path))


def _mount_points(root: Path) -> list[str]:
    try:
        table = (root / "proc/self/mountinfo").read_text(errors="surrogateescape")
    except OSError:
        return []
    points = (line.split(" ")[4] for line in table.splitlines())
    return [re.sub(r"\\(\d{3})", lambda m: chr(int(m[1], 8)), p) for p in points if p != "/"]
