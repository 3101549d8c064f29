"""An upstream change as a patch against its own parent, with a header that explains it."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from fork.errors import Refused
from fork.git.files import SUBMODULE, Tree
from fork.git.repository import Repository
from fork.history.refs.resolve import Resolved
from fork.patching.header import reworded
from fork.patching.write import diff_trees

_MAIL = (
    "--format=From %H Mon Sep 17 00:00:00 2001%nFrom: %an <%ae>%nDate: %aD%n"
    "Subject: [PATCH] %n%n---%n"
)


class Extract(NamedTuple):
    before: Tree
    diff: bytes
    left_out: list[str]


def extract(repository: Repository, change: Resolved, include: Sequence[str]) -> Extract:
    """The part of the change under `include`: folders, files or globs. Empty takes it all."""
    sides = [change.base, change.head] if change.base else ["--root", change.head]
    options = ("-r", "-z", "--name-only", "--no-renames", "--no-commit-id")
    touched = os.fsdecode(repository.run("diff-tree", *options, *sides)).split("\0")[:-1]
    wanted = [path for path in touched if not include or any(_is_under(path, i) for i in include)]
    listings = [repository.list_tree(c, wanted) if c else {} for c in (change.base, change.head)]
    submodules = {path for side in listings for path in side if side[path].mode == SUBMODULE}
    before, after = repository.read_entries(
        [{path: side[path] for path in side.keys() - submodules} for side in listings]
    )
    if not (diff := diff_trees(before, after)):
        where = f" under {', '.join(include)}" if include else ""
        raise Refused(
            f"{change.ref.text} changes no file{where} that a patch can carry",
            details=[f"it changes {path}" for path in touched[:10]],
            hint="choose what to keep with --path, or correct `include` in fork.yaml",
        )
    return Extract(before, diff, [path for path in touched if path not in before | after])


def header(repository: Repository, change: Resolved, notes: dict[str, str]) -> bytes:
    """A mail, so that `git am` takes it too. `notes` are ours, and go above upstream's words."""
    first = change.commits[0]
    blank = repository.run("log", "-1", _MAIL, first.oid).decode(errors="replace")
    ours = "\n".join(f"{label}: {' '.join(text.split())}" for label, text in notes.items())
    theirs = first.body if len(change.commits) == 1 else _listed(change)
    # A bare "---" would end the message early for `git am`.
    theirs = "\n".join("> ---" if line.strip() == "---" else line for line in theirs.split("\n"))
    return reworded(blank, f"{change.title}\n\n{ours}\n\n{theirs}").encode(errors="replace")


def _listed(change: Resolved) -> str:
    return "\n".join(f"* {commit.oid[:12]} {commit.subject}" for commit in change.commits)


def _is_under(path: str, prefix: str) -> bool:
    prefix = prefix.removeprefix("./").strip("/")
    return prefix in ("", ".", path) or path.startswith(f"{prefix}/") or fnmatchcase(path, prefix)
