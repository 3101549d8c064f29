"""The user's own repository, which holds the overlay: its top, its HEAD, what it ignores."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from fork.errors import BadInput
from fork.git.repository import Repository
from fork.git.runner import Result, Sandbox, complaint, run_git
from fork.git.user.ignore_rules import ignored_without_git
from fork.git.user.runner import UserGit

DEEPEN = "fetch the whole history: `git fetch --unshallow`, or `fetch-depth: 0` in actions/checkout"


def top_folder(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


class UserRepo:
    """The repository that holds `folder`. `prefix` leads from `top` to it: "" or "fork/"."""

    def __init__(self, folder: Path) -> None:
        query = ("--show-object-format", "--absolute-git-dir", "--show-toplevel", "--show-prefix")
        # The user's configuration is read for safe.directory alone.
        found = run_git("rev-parse", *query, cwd=folder, ok=None, user_config=True)
        if found.status != 0:
            raise BadInput(
                f"{folder} is not in a git repository",
                details=complaint(found),
                hint="run this in a checkout of the fork's repository",
            )
        object_format, git_dir, top, self.prefix = os.fsdecode(found.stdout).split("\n")[:4]
        self.top = Path(top)
        self.git = UserGit(self.top)
        self.repository = Repository(Path(git_dir), url=top, object_format=object_format)

    def head(self) -> str:
        if commit := self.repository.resolve("HEAD"):
            return commit
        raise BadInput(f"{self.top} has no commit yet", hint="check out the fork's branch")

    def run(self, *arguments: str) -> Result:
        """For a look at the work tree, which is not worth loading GitPython for."""
        return run_git(*arguments, cwd=self.top, user_config=True)


def ignored(folder: Path, paths: Collection[str]) -> set[str]:
    """Those of `paths` that the folder's own .gitignore files ignore. Rules from above the folder
    count only for paths that lead there, and those of this machine's user for nothing."""
    above = [path.removeprefix("../") for path in paths if path.startswith("../")]
    found = {f"../{path}" for path in ignored(folder / "..", above)} if above else set()
    return found | _ignored_inside(folder, [path for path in paths if not path.startswith("..")])


def _ignored_inside(folder: Path, inside: Collection[str]) -> set[str]:
    holders = {parent for path in inside for parent in Path(path).parents}
    if not any((folder / holder / ".gitignore").is_file() for holder in holders):
        return set()
    if not shutil.which("git"):
        return ignored_without_git(folder, inside)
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
