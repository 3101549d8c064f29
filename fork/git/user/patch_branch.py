"""A git repository with a work tree, made for a person to edit commits in."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fork.errors import GET_CONTENTS_HINT, Refused
from fork.git.files import File
from fork.git.repository import MissingObjects, Repository, blob_ids
from fork.git.runner import Result, complaint, run_git

BRANCH = "patches"
PIN_BRANCH = "pin"
KEPT = "fork-kept"  # the branches below it hold what a later checkout would have cut loose
INCOMING = "refs/fork/incoming"  # the commits that a checkout made, until it has noted them
_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or am",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
# Files must stay byte for byte what upstream committed, whatever the user's configuration says.
AS_COMMITTED = "* -text -eol -filter -ident -working-tree-encoding\n"


class NewCommit(NamedTuple):
    author: str  # "Name <address>"
    time: int
    message: str
    changes: Mapping[str, File | None]
    zone: str = "+0000"
    committer: str | None = None  # with its time and zone; by default the author


class PatchBranch:
    """The repository that `fork checkout` makes: the pin, and on it one commit a patch."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.git_dir = folder.absolute() / ".git"

    def create(self, object_format: str, upstream_url: str) -> None:
        self._run("init", "-q", "--template=", f"--object-format={object_format}", "-b", BRANCH)
        (self.git_dir / "info").mkdir(exist_ok=True)
        (self.git_dir / "info" / "attributes").write_text(AS_COMMITTED)
        settings = {
            "core.autocrlf": "false",
            "remote.upstream.url": upstream_url,
            "remote.upstream.fetch": "+refs/heads/*:refs/remotes/upstream/*",
            # So that a bare `git rebase -i` takes exactly the series.
            f"branch.{BRANCH}.remote": ".",
            f"branch.{BRANCH}.merge": f"refs/heads/{PIN_BRANCH}",
        }
        for key, value in settings.items():
            self._run("config", "--", key, value)

    def copy_commit(self, source: Repository, commit: str) -> None:
        """Copy a commit without its history. Alternates would tie the user's work to a cache."""
        source.fetch_blobs(blob_ids([source.list_tree(commit)]))
        listing = source.run("rev-list", "--objects", "--no-walk", "--missing=print", commit)
        if lacking := listing.count(b"\n?"):
            raise MissingObjects(
                f"{source.url} lacks the contents of {lacking} of the pin's files",
                hint=GET_CONTENTS_HINT,
            )
        if self._run("cat-file", "-e", commit, ok=None).status != 0:
            with (self.git_dir / "shallow").open("a") as shallow:
                shallow.write(f"{commit}\n")
        objects = quoted(str(source.sandbox.git_dir / "objects"))
        self._run(
            *("pack-objects", "-q", "--window=0", str(self.git_dir / "objects" / "pack" / "pack")),
            stdin=listing,
            env={"GIT_ALTERNATE_OBJECT_DIRECTORIES": os.fsdecode(objects)},
        )

    def check_out(self, pin: str, tag: str | None, commits: Sequence[NewCommit]) -> list[str]:
        """Put the branch, with these commits on `pin`, in the work tree. Returns their ids."""
        stream = [f"reset {INCOMING}\nfrom {pin}\n\n".encode(), *map(import_text, commits)]
        self._run("fast-import", "--quiet", "--force", stdin=b"".join(stream))
        options = ("-q", "--no-overwrite-ignore", "--no-recurse-submodules")
        done = self._run("checkout", *options, "-B", BRANCH, INCOMING, ok=None)
        if done.status != 0:
            hint = "put right what git reports, then run the command again"
            raise Refused(f"could not fill {self.folder}", details=complaint(done), hint=hint)
        refs = [f"refs/heads/{PIN_BRANCH}", *([f"refs/tags/{tag}"] if tag else [])]
        updates = "".join(f"update {ref} {pin}\n" for ref in refs)
        self._run("update-ref", "--stdin", stdin=os.fsencode(updates))
        return self._run("rev-list", "--reverse", f"{pin}..HEAD").stdout.decode().split()

    def keep(self, commit: str) -> str:
        """Give the commit a branch of its own, and return its name."""
        branch = f"{KEPT}/{commit[:12]}"
        while self.commit_of(f"refs/heads/{branch}") not in ("", commit):  # someone built on it
            branch += "-again"
        self._run("update-ref", f"refs/heads/{branch}", commit)
        return branch

    def forget_incoming(self) -> None:
        self._run("update-ref", "-d", INCOMING)

    def commit_of(self, name: str) -> str:
        """The commit that `name` names, or an empty string."""
        found = self._run("rev-parse", "-q", "--verify", f"{name}^{{commit}}", ok=None)
        return found.stdout.decode().strip()

    def unfinished_operation(self) -> str | None:
        return unfinished_operation(self.git_dir)

    def loose_work(self) -> tuple[list[str], list[str]]:
        """The files with uncommitted changes, and those that git does not track."""
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=normal")
        rows = os.fsdecode(self._run("status", *options).stdout).split("\0")[:-1]
        return (
            [row[3:] for row in rows if not row.startswith("??")],
            [row[3:] for row in rows if row.startswith("??")],
        )

    def _run(
        self,
        *arguments: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        ok: Collection[int] | None = (0,),
    ) -> Result:
        place: tuple[str, ...] = (f"--git-dir={self.git_dir}", f"--work-tree={self.git_dir.parent}")
        # `init` would write a work tree named this way into the configuration.
        place = () if arguments[0] == "init" else place
        return run_git(*place, *arguments, cwd=self.folder, stdin=stdin, env=env, ok=ok)


def unfinished_operation(git_dir: Path) -> str | None:
    return next((name for marker, name in _UNFINISHED.items() if (git_dir / marker).exists()), None)


def import_commits(run: Callable[..., Result], pin: str, commits: Sequence[NewCommit]) -> list[str]:
    """Store these commits on `pin`, and return their ids. No ref changes."""
    stream = [f"reset {INCOMING}\nfrom {pin}\n\n".encode()]
    stream += (import_text(commit) + b"get-mark :1\n" for commit in commits)
    stream.append(f"reset {INCOMING}\n\n".encode())  # an empty branch is not written
    command = ("-c", "core.ignoreCase=false", "fast-import", "--quiet")
    return run(*command, stdin=b"".join(stream)).stdout.decode().split()


def import_text(commit: NewCommit) -> bytes:
    who = f"{commit.author} {commit.time} {commit.zone}"
    people = f"author {who}\ncommitter {commit.committer or who}\n"
    text = [f"commit {INCOMING}\nmark :1\n{people}".encode()]
    text.append(_data(commit.message.replace("\0", "").encode()))
    # Deletions first: a file may give way to a folder, or the reverse.
    text += [b"D %s\n" % quoted(path) for path, file in commit.changes.items() if file is None]
    for path, file in commit.changes.items():
        if file:
            text += [b"M %o inline %s\n" % (file.mode, quoted(path)), _data(file.data)]
    return b"".join([*text, b"\n"])


def _data(data: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(data), data)


def quoted(path: str) -> bytes:
    """A path in git's C-style quotes, every byte escaped."""
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
