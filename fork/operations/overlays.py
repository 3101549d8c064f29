"""`fork overlays`: the overlays below a folder, with what a workflow has to know of each."""

import hashlib
import os
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fork.errors import BadInput
from fork.limits import CONFIG_BYTES
from fork.overlay.config.file import ConfigFile
from fork.overlay.discovery import find_overlays
from fork.overlay.overlay import CONFIG_NAME
from fork.overlay.textfile import read_limited

BUMP_BRANCH = "forkgate/bump"


class ListedOverlay(NamedTuple):
    path: str
    name: str  # for branches and tags; empty for the repository's main overlay
    sync: bool = False
    branch: str | None = None
    damage: BadInput | None = None

    @property
    def bump_branch(self) -> str:
        return f"{BUMP_BRANCH}-{self.name}" if self.name else BUMP_BRANCH


def list_overlays(top: Path, wanted: Sequence[str] = ()) -> list[ListedOverlay]:
    """The `wanted` folders, or else all. One that cannot be read is listed like the rest."""
    found = find_overlays(top)
    paths = list(dict.fromkeys(map(posixpath.normpath, wanted))) or found
    for path in paths:
        if not os.path.lexists(top / path / CONFIG_NAME):
            hint = f"name a folder that holds a {CONFIG_NAME}; `fork overlays` lists them"
            raise BadInput(f"{path} is no overlay", hint=hint)
    names = _names({*found, *paths})
    return [_read(top, path, names[path]) for path in paths]


def choose(overlays: Sequence[ListedOverlay], branch: str) -> ListedOverlay:
    """The only one, or the one that is bumped on this branch."""
    fitting = [each for each in overlays if len(overlays) == 1 or each.bump_branch == branch]
    if not fitting:
        problem = f"there are {len(overlays)} overlays, and this is for one"
        raise BadInput(problem, details=[each.path for each in overlays], hint="name its folder")
    return fitting[0]


def _read(top: Path, path: str, name: str) -> ListedOverlay:
    label = posixpath.normpath(f"{path}/{CONFIG_NAME}")
    try:
        config = ConfigFile(read_limited(top / label, CONFIG_BYTES, label) or b"", label).config
    except BadInput as error:
        return ListedOverlay(path, name, damage=error)
    return ListedOverlay(path, name, config.alignment is not None, config.branch)


def _names(paths: set[str]) -> dict[str, str]:
    """A digest is added wherever the words alone could be another folder's."""
    words = {path: "-".join(re.findall("[a-z0-9]+", path.lower())) for path in paths}
    if "fork" in paths and "." not in paths:
        words["fork"] = ""  # the usual home of a repository's only overlay
    plain = [path for path in paths if re.fullmatch(r"\.|[a-z0-9/-]+", path)]
    uses = Counter(words[path] for path in plain)
    return {
        path: name
        if path == "." or (path in plain and uses[name] == 1)
        else f"{name}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:6]}".lstrip("-")
        for path, name in words.items()
    }
