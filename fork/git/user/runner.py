"""git in the user's own repository, through GitPython and with the user's configuration.

Only GitPython's command layer is used: its own readers miss reftable and SHA-256.
"""

import os
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from fork.git.runner import Result, no_git, run_git

# The files in which git notes the branches that an operation will come back to.
_RETURNS_TO = {
    "rebase-merge/head-name": "being rebased",
    "rebase-merge/update-refs": "being rebased",
    "rebase-apply/head-name": "being rebased",
    "BISECT_START": "being bisected",
}


class UserGit:
    """`folder` is the top of a work tree, or a bare repository."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def run(
        self,
        *arguments: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        ok: Collection[int] | None = (0,),
    ) -> Result:
        """With the user's identity, credentials and filters, and as ever without hooks."""
        return run_git(
            *("-c", "safe.bareRepository=all", *arguments),
            cwd=self.folder,
            stdin=stdin,
            env=env,
            ok=ok,
            user_config=True,
            launch=_through_gitpython,
        )

    def text(self, *arguments: str) -> str:
        """The answer to a question, or an empty string if git has none."""
        answer = self.run(*arguments, ok=None)
        return os.fsdecode(answer.stdout).removesuffix("\n") if answer.status == 0 else ""

    def branches(self) -> dict[str, str]:
        """Local and remote-tracking branches, by full name."""
        listing = self.run(
            "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes"
        )
        return dict(row.split(" ") for row in os.fsdecode(listing.stdout).split("\n")[:-1])

    def tracking(self, name: str) -> dict[str, str]:
        """The remote-tracking branches that may stand for this one, each with its remote."""
        found = {f"refs/remotes/{remote}/{name}": remote for remote in self.text("remote").split()}
        if remote := self.text("config", f"branch.{name}.remote"):
            followed = self.text("rev-parse", "--symbolic-full-name", f"{name}@{{upstream}}")
            found |= {followed: remote} if followed.startswith("refs/remotes/") else {}
        return found

    def use_of(self, name: str) -> str | None:
        """How a work tree depends on this branch, as in "checked out in /src"."""
        ref = f"refs/heads/{name}"
        listing = os.fsdecode(self.run("worktree", "list", "--porcelain", "-z").stdout)
        for facts in (entry.split("\0") for entry in listing.split("\0\0")):
            if f"branch {ref}" in facts:
                return f"checked out in {facts[0].removeprefix('worktree ')}"
        common = self.folder / self.text("rev-parse", "--git-common-dir")
        for git_dir in (common, *common.glob("worktrees/*")):
            for file, use in _RETURNS_TO.items():
                with suppress(FileNotFoundError, NotADirectoryError):
                    if {ref, name} & set(os.fsdecode((git_dir / file).read_bytes()).split()):
                        return use + (f" in the work tree {git_dir.name}" * (git_dir != common))
        return None


def _through_gitpython(
    command: list[str], cwd: Path | None, stdin: bytes, env: dict[str, str]
) -> Result:
    try:
        from git import Git  # slow to load, and it fails where there is no git
    except ImportError as error:
        if error.name:
            raise
        raise no_git() from None
    # GitPython can only add variables, and a hook's GIT_DIR would lead to another repository.
    unset = [word for name in sorted(os.environ.keys() - env.keys()) for word in ("-u", name)]
    with tempfile.TemporaryFile() as file:
        file.write(stdin)
        file.seek(0)
        status, stdout, stderr = Git(cwd).execute(
            ["env", *unset, *command] if unset else command,
            istream=file,
            env=env,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
    return Result(status, stdout, os.fsencode(stderr))
