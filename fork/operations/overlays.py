"""`fork overlays`: the overlays below a folder, with what a workflow has to know of each."""

import hashlib
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fork.errors import BadInput
from fork.limits import CONFIG_BYTES
from fork.overlay.config.file import ConfigFile
from fork.overlay.discovery import find_overlays
from fork.overlay.overlay import CONFIG_NAME, has_lost_config, no_overlay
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


def list_overlays(
    top: Path, wanted: Sequence[str] = (), one: str | None = None
) -> list[ListedOverlay]:
    """The `wanted` folders, or else all. One that cannot be read is listed like the rest.
    With `one`, a branch: the only one of those, or the one that is bumped there."""
    found = find_overlays(top)
    paths = list(dict.fromkeys(map(posixpath.normpath, wanted))) or found
    for path in paths:
        if not (os.path.lexists(top / path / CONFIG_NAME) or has_lost_config(top / path)):
            hint = f"name a folder that holds a {CONFIG_NAME}; `fork overlays` lists them"
            raise BadInput(f"{path} is no overlay", hint=hint)
    known = {path: _read(top, path, name) for path, name in _names({*found, *paths}).items()}
    if one is not None:
        paths = [_choose(paths, known.values(), one)]
    return [_without_a_shared_branch(known[path], known.values()) for path in paths]


def _choose(paths: Sequence[str], known: Iterable[ListedOverlay], branch: str) -> str:
    """The branch's own overlay, or else the only one. Another's would get the wrong verdict."""
    owner = next((each.path for each in known if each.bump_branch == branch), None)
    if owner and owner not in paths:
        problem = f"{branch} is the branch of {owner}, which was not named"
        raise BadInput(problem, details=paths, hint=f"name {owner}, or use another branch")
    if not owner and len(paths) != 1:
        problem = f"there are {len(paths)} overlays, and this is for one"
        raise BadInput(problem, details=paths, hint="name its folder")
    return owner or paths[0]


def _without_a_shared_branch(own: ListedOverlay, known: Iterable[ListedOverlay]) -> ListedOverlay:
    """A copied overlay keeps its `branch`, and the watch would let each overwrite the other."""
    sharing = sorted(each.path for each in known if own.branch and each.branch == own.branch)
    if len(sharing) < 2:
        return own
    error = BadInput(
        f"several overlays have `branch: {own.branch}`, so the watch does not write it",
        details=sharing,
        hint="give each a branch of its own",
        file=posixpath.normpath(f"{own.path}/{CONFIG_NAME}"),
    )
    return own._replace(branch=None, damage=error)


def _read(top: Path, path: str, name: str) -> ListedOverlay:
    label = posixpath.normpath(f"{path}/{CONFIG_NAME}")
    if not os.path.lexists(top / label) and has_lost_config(top / path):
        return ListedOverlay(path, name, damage=no_overlay(top / path))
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
