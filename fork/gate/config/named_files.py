"""Digests of the overlay's files that a probe, a launch or a Dockerfile names."""

import hashlib
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from fork.errors import BadInput
from fork.gate.config.launch import Launch
from fork.gate.images import copied_files
from fork.gate.runtimes.compose.files import compose_file
from fork.git.user.repo import ignored
from fork.limits import PATCH_BYTES
from fork.overlay.overlay import CONFIG_NAME, EVENTS_FOLDER, Overlay
from fork.overlay.textfile import read_limited

_LITTER = re.compile(r"\..*|__pycache__|node_modules")
# These change when a patch retires, so a receipt is bound to what they mean, not to their bytes.
OWN_FILES = (CONFIG_NAME, EVENTS_FOLDER, "FORK.md")
# A file may be named inside a word: `--data=@body.json`, `test.py::case`, `sh -c "./a.sh {url}"`.
WITHIN_A_WORD = re.compile(r"""[^\s=@:;|&<()'"]+""")
# What a hook clears or fills is the state that it resets, and no part of the question.
_WRITTEN = re.compile(
    r"(?<![\w.-])(?:rm|rmdir|mkdir|touch|truncate|tee|find)\s[^;|&\n]*|>\s*\S+|"
    r"(?<![\w.-])(?:cp|mv|rsync)\s[^;|&>\n]*[ \t](?P<target>[^;|&\s]+)"
)


Unpublished = Callable[[str], bytes | None]  # the contents that stand in for a file's, if any


class NamedFiles:
    def __init__(self, root: Path, unpublished: Unpublished | None = None) -> None:
        self._unpublished = unpublished or (lambda _: None)
        self.root = root.absolute()
        self.digests: dict[str, str] = {}

    def read(self, name: str, limit: int) -> bytes:
        inside = self._existing(name)
        data = self._unpublished(inside) or read_limited(self.root / inside, limit, inside) or b""
        self.digests[inside] = hashlib.sha256(data).hexdigest()
        return data

    def find(self, name: str) -> Path:
        """Like `read`, but gives the path: the file may be too large for memory."""
        self.note(inside := self._existing(name))
        return self.root / inside

    def _existing(self, name: str) -> str:
        inside = self._inside(name.removeprefix("{overlay}/"))
        if inside is None:
            raise BadInput(
                f"'{name}' is not inside the overlay", hint="keep the file beside fork.yaml"
            )
        if not (self.root / inside).exists():
            raise BadInput(f"'{name}' does not exist", hint="name it relative to fork.yaml")
        if not (self.root / inside).is_file():
            raise BadInput("is not a regular file", hint="put a file there", file=inside)
        return inside

    def note(self, word: str) -> None:
        """Take the digest of what a word of a command names, if it is a file in the overlay."""
        inside = self._inside(word)
        if inside is not None and (data := self._unpublished(inside)) is not None:
            self.digests[inside] = hashlib.sha256(data).hexdigest()
        # Unlike Path.is_file, this takes a word too long to be a name for no file.
        elif inside is not None and os.path.isfile(self.root / inside):  # noqa: PTH113
            with (self.root / inside).open("rb") as file:
                self.digests[inside] = hashlib.file_digest(file, "sha256").hexdigest()

    def note_folder(self, word: str) -> None:
        """Like `note`, for each file in a folder, as in `pytest tests/`. Caches are left out."""
        inside = self._inside(word)
        if inside is None or inside == "." or inside.split("/")[0] in (".fork", ".git", "ledger"):
            return
        for folder, folders, names in os.walk(self.root / inside):
            folders[:] = sorted(name for name in folders if not _LITTER.fullmatch(name))
            for name in sorted(name for name in names if not _LITTER.fullmatch(name)):
                self.note(f"{folder}/{name}")

    def forget_ignored(self) -> None:
        """Drops the files that git ignores, such as a report: other machines lack them."""
        for path in ignored(self.root, self.digests):
            del self.digests[path]

    def _inside(self, name: str) -> str | None:
        path = Path(os.path.normpath(self.root / name))
        if "\0" in name or not path.is_relative_to(self.root):
            return None
        return path.relative_to(self.root).as_posix()


def of_launch(overlay: Overlay, launch: Launch) -> dict[str, str]:
    text = " ".join(launch.words)
    paths = re.findall(r"\{overlay\}/([^\s:;,'\"]+)", text)
    paths += [word.removeprefix("{overlay}/") for word in launch.words if "{overlay}/" in word]
    if re.search(r"\{overlay\}/?(?![^\s:;,'\"])", text):
        # The folder itself, as in `--app-dir {overlay} app:main`: take the modules that are named.
        words = set(re.findall(r"[\w-]+", text))
        paths += [path.name for path in overlay.root.iterdir() if path.stem in words]
    for source, _, *options in (volume.split(":") for volume in launch.volumes):
        path = source.removeprefix("{overlay}/")
        # A folder that the server may write to, such as a cache, is no part of what is tested.
        if path != source or source.startswith("./"):
            paths += [path] if "ro" in "".join(options) or (overlay.root / path).is_file() else []
    files = _digests(overlay, paths) | of_hooks(overlay, launch)
    return files | (of_compose(overlay) if launch.compose else {})


def of_compose(overlay: Overlay) -> dict[str, str]:
    stack = compose_file(overlay)
    return _digests(overlay, stack.paths if stack else (), with_folders_above=True)


def of_hooks(overlay: Overlay, launch: Launch) -> dict[str, str]:
    """The files and folders that `before` and `after` name, less those that get written."""
    commands = [[w.replace("{overlay}", ".") for w in c] for c in (*launch.before, *launch.after)]
    text = "\n".join(map(" ".join, commands))
    words = [*WITHIN_A_WORD.findall(text), *(word for each in commands for word in each)]
    writing = (found["target"] or found[0].lstrip(">") for found in _WRITTEN.finditer(text))
    written = WITHIN_A_WORD.findall(" ".join(writing))
    mounts = (volume.replace("{overlay}", ".").split(":") for volume in launch.volumes)
    written += (source for source, _, *options in mounts if "ro" not in "".join(options))
    changing = [posixpath.normpath(path.rstrip("*")) for path in written]
    return {
        path: content
        for path, content in _digests(overlay, (word for word in words if "\0" not in word)).items()
        if not any(fnmatch(path, each) or path.startswith(f"{each}/") for each in changing)
    }


def of_dockerfile(overlay: Overlay, data: bytes) -> dict[str, str]:
    """`COPY .` names nothing; `overlay_files.copied` covers what it takes."""
    context = copied_files.context_of(overlay)
    paths = (path for path in copied_files.paths(overlay, data) if path != context)
    return _digests(overlay, paths, with_folders_above=True)


def own_files(overlay: Overlay) -> set[str]:
    lists = map(posixpath.normpath, (overlay.paths.series, overlay.paths.map))
    return {*OWN_FILES, *lists, *map(overlay.patch_path, overlay.series.entries)}


def _digests(
    overlay: Overlay, paths: Iterable[str], *, with_folders_above: bool = False
) -> dict[str, str]:
    skipped = {".", *own_files(overlay)}
    tops = [*map(posixpath.normpath, paths)]
    if not with_folders_above:
        tops = [p for p in tops if not (p.startswith("..") and (overlay.root / p).is_dir())]
    files = {file for top in tops for file in _walk(overlay, top, skipped)}
    # What git ignores, such as models or a log, is not there on the machine that retires.
    shared = files - ignored(overlay.root, files)
    return {path: file_digest(overlay, path) for path in sorted(shared)}


def _walk(overlay: Overlay, path: str, skipped: set[str]) -> Iterator[str]:
    root = overlay.root
    if path in skipped or path.startswith(("/", ".fork")):
        return
    if os.path.isfile(root / path):  # noqa: PTH113 (Path raises for a word too long to be a name)
        yield path
    elif os.path.isdir(root / path):  # noqa: PTH112
        for child in (root / path).iterdir():
            is_loop = child.is_symlink() and child.is_dir()
            if not child.name.startswith(".") and child.name != "__pycache__" and not is_loop:
                yield from _walk(overlay, overlay.shortest(f"{path}/{child.name}"), skipped)


def file_digest(overlay: Overlay, name: str) -> str:
    if (data := overlay.unpublished(name)) is not None:
        return hashlib.sha256(data).hexdigest()
    path = overlay.root / name
    if (size := path.stat().st_size) > PATCH_BYTES:
        return f"{size} bytes"  # a model's weights, say: reading them would hold up every command
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
