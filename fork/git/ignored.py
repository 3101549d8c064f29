"""Which files a folder's own .gitignore files keep out of its clones."""

import os
from collections.abc import Collection
from pathlib import Path

from fork.git.sandbox import Sandbox


def ignored(folder: Path, paths: Collection[str]) -> set[str]:
    """Rules from above the folder, or of this machine's user, count for nothing."""
    inside = [path for path in paths if not path.startswith("..")]
    holders = {parent for path in inside for parent in Path(path).parents}
    if not any((folder / holder / ".gitignore").is_file() for holder in holders):
        return set()
    found = Sandbox().run(
        *(f"--work-tree={folder.absolute()}", "check-ignore", "--no-index", "-z", "--stdin"),
        stdin=b"".join(os.fsencode(f"./{path}\0") for path in _up_to_a_link(folder, inside)),
        env={"GIT_LITERAL_PATHSPECS": "0"},
        ok=(0, 1),
    )
    hits = {path.removeprefix("./") for path in os.fsdecode(found.stdout).split("\0")}
    return {path for path in inside if hits & {path, *map(str, Path(path).parents)}}


def _up_to_a_link(folder: Path, paths: Collection[str]) -> set[str]:
    """git refuses a path that goes through a symbolic link."""
    links = {
        str(up) for path in paths for up in Path(path).parents[:-1] if (folder / up).is_symlink()
    }
    return {p for p in {*paths, *links} if links.isdisjoint(map(str, Path(p).parents))}
