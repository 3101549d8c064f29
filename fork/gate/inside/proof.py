"""Compares a box's files with the stamp of the image that it claims to be.

No box is its image byte for byte: the engine writes /etc/hosts, and forkgate has to lie somewhere.
So every file of the image must be unchanged, but for what boxes are known to change, and new
files count only as code in a place where the server looks for code.
"""

import os
import re
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path

from fork.gate.images.stamp import Stamp, fingerprint, link_to
from fork.gate.inside.search_paths import PACKAGES, SearchPaths
from fork.git.files import is_under
from fork.ledger.events import as_unicode
from fork.series.guards.fix_tests import is_code

# What an engine, a scheduler, a GPU's driver or a login changes.
_OF_THE_BOX = re.compile(
    r"/(\.dockerenv|\.singularity\.d|dev|proc|sys|tmp|run|var/(cache|log|tmp|run|lib/(apt|dpkg))"
    r"|etc/(hosts|hostname|resolv\.conf|mtab|localtime|machine-id|ld\.so\.cache|environment|ssh)"
    r"|etc/(passwd|group|g?shadow)-?|(root|home/[^/]+)/\.(bash\w*|profile|ssh|cache))(/|$)"
    r"|.*/(libcuda(debugger)?\.|libnv(idia|cuvid|optix)|nvidia[-_])[^/]*$"
)
_LOADED = re.compile(r"\.(pth|pyc|so|node|jar)$")


class BoxCheck:
    """`installed` are the places of `image.installed`, and `patched` the files there that patches
    touch. `volumes` are the places of the gate's own. `root` is the top of the box."""

    def __init__(
        self,
        stamp: Stamp,
        installed: Iterable[str],
        patched: Iterable[str],
        may_differ: Sequence[str] = (),
        volumes: Iterable[str] = (),
        root: Path = Path("/"),
    ) -> None:
        self._files, self._may_differ, self._root = stamp.files, may_differ, root
        self._patched, self._volumes = {*map(self._real, patched)}, {*map(self._real, volumes)}
        self._installed = {*map(self._real, installed)} - {"/"}
        self._searched = SearchPaths(stamp, self._installed, root, self._real)
        self._mounts = _mount_points(root)
        self._counted = [path for path in stamp.files if self._counts(path)]
        self._found_right: dict[str, int] = {}  # each file's time of change, when it was read

    def differences(self) -> dict[str, str]:
        """Each file that is not as in the image, and how."""
        found = {path: how for path in self._counted if (how := self._difference(path))}
        return found | dict.fromkeys(self._added(), "is not in the image")

    def changed_code(self) -> list[str]:
        """The code that differs from the image's. Data is left out: a server may write to it."""
        code = (path for path in self._counted if _is_loaded(path) or path in self._patched)
        return [*filter(self._difference, code), *self._added()]

    def extras(self) -> list[str]:
        """Programs and libraries that the image lacks. Providers add some, so they are allowed."""
        new = (path for path in self._searched.programs_and_libraries() if self._is_new(path))
        return sorted({path for path in new if self._counts(path)})

    def foreign_caches(self) -> list[Path]:
        """Compiled modules that are not the image's. Python may run one in place of its source."""
        caches = filter(_is_cache, self._searched.loadable())
        return [self._on_disk(p) for p in caches if p not in self._files or self._difference(p)]

    def _counts(self, path: str) -> bool:
        if _is_cache(path) or "\\udc" in path:
            return False
        if self._is_vital(path):
            return True
        if any(is_under(path[1:], place) for place in self._may_differ):
            return False
        return self._is_the_servers(path) or not (
            _is_in(path, self._volumes) or _OF_THE_BOX.match(path)
        )

    def _is_vital(self, path: str) -> bool:
        is_upstreams = path in self._files and _is_in(path, self._installed) and _is_loaded(path)
        return is_upstreams or path in self._patched

    def _is_the_servers(self, path: str) -> bool:
        return _is_in(path, self._installed) or path in self._patched or bool(PACKAGES.match(path))

    def _is_new(self, path: str) -> bool:
        return as_unicode(path) not in self._files

    def _added(self) -> list[str]:
        code = filter(_is_loaded, filter(self._is_new, self._searched.loadable()))
        patched = (path for path in self._patched if os.path.lexists(self._on_disk(path)))
        found = {*code, *filter(self._is_new, (*patched, *self._searched.shadowing_programs()))}
        return sorted(filter(self._counts, found))

    def _difference(self, path: str) -> str | None:
        file = self._on_disk(path)
        try:
            facts = file.lstat()
            if self._found_right.get(path) == facts.st_ctime_ns:
                return None
            if stat.S_ISLNK(facts.st_mode):
                found = link_to(os.readlink(file))  # noqa: PTH115 (Path would tidy the target)
            elif stat.S_ISREG(facts.st_mode):
                with file.open("rb") as opened:
                    found = fingerprint(opened, facts.st_size, facts.st_mode)
            else:
                return "is no longer a file"
        except (FileNotFoundError, NotADirectoryError):
            is_hidden = _is_in(path, self._mounts) and not self._is_the_servers(path)
            return None if is_hidden else "is missing"
        except PermissionError:
            # The server has no more rights than we do, so it cannot depend on such a file.
            return "cannot be read" if self._is_vital(path) else None
        if found != self._files[path]:
            return "was changed"
        if not self._is_vital(path):  # those are always read: the clock may be coarse
            self._found_right[path] = facts.st_ctime_ns
        return None

    def _real(self, path: str) -> str:
        real = os.path.realpath(self._on_disk(path))
        return os.path.normpath(f"/{os.path.relpath(real, self._root)}")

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
