"""Where an image's server looks for code, so that a file added there could change what it does."""

import glob
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from fork.gate.images.stamp import Stamp

USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PACKAGES = re.compile(r".*?/((site|dist)-packages|node_modules)(?=/)")
_STANDARD_LIBRARY = re.compile(r"((.*)/lib(?:64)?/(python3\.\d+))/os\.pyc?")
_MODULES = ("*.py", "*.pyc", "*.so", "*/__init__.py")
_RUN_AT_START = ("sitecustomize", "usercustomize")


class SearchPaths:
    """Paths are absolute within the box, whose top is `root`. `real` follows their links."""

    def __init__(
        self, stamp: Stamp, installed: Iterable[str], root: Path, real: Callable[[str], str]
    ) -> None:
        self._stamp, self._installed, self._root, self._real = stamp, [*installed], root, real
        pythons = [found for path in stamp.files if (found := _STANDARD_LIBRARY.fullmatch(path))]
        self._standard = [found[1] for found in pythons]
        self._packages = {found[0] for path in stamp.files if (found := PACKAGES.match(path))}
        for found in pythons:
            self._packages |= {*map(real, self._where_pip_installs(found[2], found[3]))}
        self._python_path, self._path = self._listed("PYTHONPATH"), self._listed("PATH", USUAL_PATH)
        tops = "|".join(map(re.escape, (*self._packages, *self._standard, *self._python_path)))
        module = re.compile(rf"(?:{tops or '$'})/(\w+)[./]")
        self._modules = {found[1] for path in stamp.files if (found := module.match(path))}
        self._modules |= {*map(posixpath.basename, self._installed), *_RUN_AT_START}

    def loadable(self) -> set[str]:
        """The files in the server's folders, beside them, and in all folders of packages. Also the
        modules on its PYTHONPATH, and any that would be found ahead of one of the image's."""
        found, start = set(), len(str(self._root).rstrip("/"))
        for top in {*self._installed, *self._packages}:
            for parent, _, names in os.walk(self._root / top[1:]):
                found |= {f"{parent[start:]}/{name}" for name in names}
        for above in {*map(posixpath.dirname, self._installed)} - {"/"}:
            found |= {*self._files_in(above, "*", "__pycache__/*")}
        for folder in self._python_path:
            found |= {*self._files_in(folder, *_MODULES)}
        for folder in (self._real(self._stamp.workdir), *self._standard):
            for path in self._files_in(folder, *_MODULES):
                if re.split(r"[./]", posixpath.relpath(path, folder))[0] in self._modules:
                    found.add(path)
        return found

    def shadowing_programs(self) -> Iterator[str]:
        """The programs that PATH finds ahead of the image's own of the same name."""
        for place, folder in enumerate(self._path):
            for path in self._files_in(folder, "*"):
                later = (f"{each}/{posixpath.basename(path)}" for each in self._path[place + 1 :])
                if any(each in self._stamp.files for each in later):
                    yield path

    def programs_and_libraries(self) -> Iterator[str]:
        system = {posixpath.dirname(p) for p in self._stamp.files if p.endswith("/libc.so.6")}
        for folder in self._path:
            yield from self._files_in(folder, "*")
        for folder in {*system, *self._listed("LD_LIBRARY_PATH")}:
            yield from self._files_in(folder, "*.so*")

    def _where_pip_installs(self, prefix: str, python: str) -> Iterator[str]:
        """The image may have left these empty."""
        yield f"{prefix}/lib/{python}/site-packages"
        if prefix == "/usr":
            yield from (f"/usr/local/lib/{python}/{kind}-packages" for kind in ("site", "dist"))
            yield "/usr/lib/python3/dist-packages"
        homes = ["/root", *(f"/home/{each.name}" for each in self._root.glob("home/*"))]
        bases = [f"{home}/.local" for home in (*homes, *self._listed("HOME"))]
        for base in (*bases, *self._listed("PYTHONUSERBASE")):
            yield f"{base}/lib/{python}/site-packages"

    def _listed(self, variable: str, default: str = "") -> list[str]:
        value = self._stamp.env.get(variable, default)
        folders = (posixpath.join(self._stamp.workdir, each) for each in value.split(":") if each)
        return [*dict.fromkeys(map(self._real, folders))]

    def _files_in(self, folder: str, *patterns: str) -> Iterator[str]:
        """Unlike pathlib, this passes over what we may not read."""
        on_disk = self._root / folder[1:]
        for pattern in patterns:
            for name in glob.iglob(pattern, root_dir=on_disk):  # noqa: PTH207
                if not os.path.isdir(on_disk / name):  # noqa: PTH112
                    yield posixpath.join(folder, name)
