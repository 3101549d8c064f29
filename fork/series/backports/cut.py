"""Cuts the text of a patch from an upstream change: its diff, and its header."""

import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fork.errors import Refused
from fork.git.files import SUBMODULE, Tree, is_under
from fork.git.repository import Repository
from fork.history.refs.resolve import Resolved
from fork.patching.apply.in_memory import part_of
from fork.patching.header import reworded
from fork.patching.write import diff_trees

_MAIL = (
    "--format=From %H Mon Sep 17 00:00:00 2001%nFrom: %an <%ae>%nDate: %aD%n"
    "Subject: [PATCH] %n%n---%n"
)


class Extract(NamedTuple):
    before: Tree
    after: Tree
    diff: bytes
    left_out: list[str]
    submodules: list[str]  # those of them that were wanted, but that no patch can change

    def without(self, paths: Collection[str]) -> "Extract":
        if not paths:
            return self
        sides = self.before, self.after
        before, after = (part_of(side, side.keys() - set(paths)) for side in sides)
        left_out = sorted([*self.left_out, *paths])
        return Extract(before, after, diff_trees(before, after), left_out, self.submodules)


def extract(
    repository: Repository, change: Resolved, include: Sequence[str], exclude: Sequence[str]
) -> Extract:
    """The part of the change under `include`, and not under `exclude`: folders, files or globs.
    An empty `include` takes it all."""
    sides = [change.base, change.head] if change.base else ["--root", change.head]
    options = ("-r", "-z", "--name-only", "--no-renames", "--no-commit-id")
    touched = os.fsdecode(repository.run("diff-tree", *options, *sides)).split("\0")[:-1]
    wanted = [path for path in touched if not include or any(is_under(path, i) for i in include)]
    wanted = [path for path in wanted if not any(is_under(path, text) for text in exclude)]
    listings = [repository.list_tree(c, wanted) if c else {} for c in (change.base, change.head)]
    submodules = {path for side in listings for path in side if side[path].mode == SUBMODULE}
    before, after = repository.read_entries(
        [{path: side[path] for path in side.keys() - submodules} for side in listings]
    )
    if not (diff := diff_trees(before, after)):
        where = f" under {', '.join(include)}" if include else ""
        where += f" outside {', '.join(exclude)}" if exclude else ""
        raise Refused(
            f"{change.ref.text} changes no file{where} that a patch can carry",
            details=[f"it changes {path}" for path in touched[:10]],
            hint="choose what to keep with --path and --exclude, or correct `include` in fork.yaml",
        )
    left_out = [path for path in touched if path not in before | after]
    return Extract(before, after, diff, left_out, sorted(submodules))


def mail_header(repository: Repository, change: Resolved, notes: dict[str, str]) -> bytes:
    """A mail, so that `git am` takes it too. `notes` are ours, and go above upstream's words."""
    first = change.commits[0]
    blank = repository.run("log", "-1", _MAIL, first.oid).decode(errors="replace")
    ours = "\n".join(f"{label}: {' '.join(text.split())}" for label, text in notes.items())
    listed = "\n".join(f"* {commit.oid[:12]} {commit.subject}" for commit in change.commits)
    theirs = first.body if len(change.commits) == 1 else listed
    # A bare "---" would end the message early for `git am`.
    theirs = "\n".join("> ---" if line.strip() == "---" else line for line in theirs.split("\n"))
    return reworded(blank, f"{change.title}\n\n{ours}\n\n{theirs}").encode(errors="replace")
