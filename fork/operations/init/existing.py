"""What a fork has before it becomes an overlay: its Dockerfile and its page."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from fork.formats.fork_md import PAGE_NAME
from fork.git.user.repo import top_folder
from fork.limits import CONFIG_BYTES
from fork.overlay.config.model import Pin
from fork.overlay.overlay import CONFIG_NAME
from fork.overlay.pins import disagreements, version_of

_DOCKERFILE = re.compile(r"(.+\.)?(Docker|Container)file([._-].+)?", re.IGNORECASE)
_NO_DOCKERFILE = (".dockerignore", ".md", ".patch", ".diff", ".py", ".j2", ".orig")
_NOT_SEARCHED = re.compile(r"\..*|node_modules|venv")
_DEEPEST = 3


class OwnDockerfile(NamedTuple):
    """Paths are relative to the overlay."""

    path: str
    context: str = "."
    pin: Pin | None = None


def find_page(root: Path) -> str | None:
    pages = (folder / PAGE_NAME for folder in _up_to_the_top(root.resolve()))
    return next((os.path.relpath(page, root.resolve()) for page in pages if page.exists()), None)


def find_dockerfile(
    root: Path, patches: str, tag: str, upstreams: Collection[str]
) -> OwnDockerfile | None:
    """One in the overlay's folder, or one elsewhere in its repository that takes its patches.
    `upstreams` are upstream's own files, which a fork that holds its tree has too."""
    root = root.resolve()
    folders = _up_to_the_top(root)
    top, found = folders[-1], []
    for file in dict.fromkeys([*_dockerfiles(root), *_dockerfiles(top)]):
        text, path = file.read_bytes(), os.path.relpath(file, root)
        contexts = [up for up in folders[1:] if _names(text, (root / patches).relative_to(up))]
        takes_patches = contexts or (root in file.parents and _names(text, Path(patches)))
        is_ours = root in file.parents and str(file.relative_to(top)) not in upstreams
        if takes_patches or is_ours or path == "Dockerfile":
            context = os.path.relpath(contexts[-1], root) if contexts else "."
            found.append((not takes_patches, OwnDockerfile(path, context, _pin(path, text, tag))))
    return min(found, key=lambda each: each[0])[1] if found else None


def _up_to_the_top(root: Path) -> list[Path]:
    top = top_folder(root) or root
    return [folder for folder in (root, *root.parents) if folder.is_relative_to(top)]


def _dockerfiles(start: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(start):
        here = Path(parent)
        is_deepest = len(here.relative_to(start).parts) == _DEEPEST
        folders[:] = sorted(n for n in folders if not (is_deepest or _NOT_SEARCHED.fullmatch(n)))
        if CONFIG_NAME in names:  # another overlay's
            folders.clear()
            continue
        for file in (here / name for name in sorted(names) if _DOCKERFILE.fullmatch(name)):
            is_readable = file.is_file() and os.access(file, os.R_OK)
            if is_readable and file.suffix not in _NO_DOCKERFILE:
                yield from [file] if file.stat().st_size <= CONFIG_BYTES else []


def _names(text: bytes, folder: Path) -> bool:
    return bool(re.search(rb"[\s\"=](\./)?%s(?![\w.-])" % re.escape(os.fsencode(folder)), text))


def _pin(path: str, text: bytes, tag: str) -> Pin | None:
    """A `pins` entry for the first ARG or FROM that names the tag."""
    for placeholder, value in (("{tag}", tag), ("{version}", version_of(tag))):
        line = rf"(?im)^\ufeff?[ \t]*(ARG[ \t]+\w+=\S*?|FROM[ \t].*?:){re.escape(value)}(?![\w.])"
        if found := re.search(line, text.decode(errors="replace")):
            pin = Pin(path, found[1] + placeholder)
            return None if disagreements(pin, text, [tag]) else pin
    return None
