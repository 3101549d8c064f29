"""The user's own repository, which holds the overlay."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from fork.errors import BadInput
from fork.git.repository import Repository
from fork.git.runner import Result, complaint, run_git

DEEPEN = "fetch the whole history: `git fetch --unshallow`, or `fetch-depth: 0` in actions/checkout"


class UserRepo:
    """`prefix` leads from `top` to the folder that it was opened from: "" or "fork/"."""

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
        self.repository = Repository(Path(git_dir), url=top, object_format=object_format)

    def head(self) -> str:
        if commit := self.repository.resolve("HEAD"):
            return commit
        raise BadInput(f"{self.top} has no commit yet", hint="check out the fork's branch")

    def reaches(self, commit: str, ancestor: str) -> bool:
        question = ("merge-base", "--is-ancestor", ancestor, commit)
        return self.repository.sandbox.run(*question, ok=None).status == 0

    def run(
        self,
        *arguments: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        ok: Collection[int] | None = (0,),
    ) -> Result:
        """With the user's identity, credentials and filters, and as ever without hooks."""
        return run_git(*arguments, cwd=self.top, stdin=stdin, env=env, ok=ok, user_config=True)
