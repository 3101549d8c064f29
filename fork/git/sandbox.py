"""A throw-away git directory that borrows other repositories' objects."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from fork.git.runner import Result, run_git


class Sandbox:
    """git run here sees no refs, configuration, attributes or grafts of the user's, and whatever
    it writes is thrown away. So a clone is only ever read, and its settings change no result."""

    def __init__(self, object_format: str = "sha1", borrowed: Iterable[Path] = ()) -> None:
        self.git_dir = Path(tempfile.mkdtemp(prefix="forkgate-"))
        weakref.finalize(self, shutil.rmtree, self.git_dir, ignore_errors=True)
        # Written by hand, because `git init` would cost every command a process.
        (self.git_dir / "refs").mkdir()
        (self.git_dir / "objects" / "info").mkdir(parents=True)
        (self.git_dir / "HEAD").write_text("ref: refs/heads/none\n")
        (self.git_dir / "config").write_text(
            "[core]\nrepositoryformatversion = 1\nbare = true\n"
            f"[extensions]\nobjectformat = {object_format}\n"
        )
        for objects in borrowed:
            self.borrow(objects)

    def borrow(self, objects: Path) -> None:
        with (self.git_dir / "objects" / "info" / "alternates").open("ab") as alternates:
            alternates.write(os.fsencode(objects) + b"\n")

    def run(
        self,
        *arguments: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        ok: Collection[int] | None = (0,),
    ) -> Result:
        inside = f"--git-dir={self.git_dir}"
        return run_git(inside, *arguments, cwd=self.git_dir, stdin=stdin, env=env, ok=ok)
