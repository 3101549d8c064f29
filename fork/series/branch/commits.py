"""Reads a checkout's commits, makes a patch of each, and decides which patch it stands for."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fork.errors import Refused
from fork.git.commits import Commit, read_changes, read_history
from fork.git.files import Tree
from fork.git.repository import Repository
from fork.git.user.patch_branch import PIN_BRANCH
from fork.patching.apply.in_memory import part_of, try_patch, update, updated
from fork.patching.header import author_of, credited, names_in, reworded, says_the_same
from fork.patching.model import Patch
from fork.patching.parse.patch import read_patch, reread
from fork.patching.rebase.series import PatchWithBase
from fork.patching.write import diff_trees, regenerate, renumber, saved_as, suits_gnu_patch
from fork.series.branch.state import KnownPatch, message_in

_NEW_HEADER = "--format=From: %an <%ae>%nDate: %aD%nSubject: [PATCH] %n%n---%n"


class CommitFiles(NamedTuple):
    """A commit, and the files that it changes."""

    commit: Commit
    before: Tree
    after: Tree


def read_series(repository: Repository, pin: str, head: str, shown: Path) -> list[Commit]:
    """The commits from the pin to `head`, oldest first. Errors name the folder `shown`."""
    commits = read_history(repository, [head], excluding=[pin]) if head else []
    if [c.parents for c in commits] + [[head]] != [[pin]] + [[c.oid] for c in commits]:
        raise Refused(
            f"the commits in {shown} are not one straight line on the pin",
            hint=f"run `git rebase {PIN_BRANCH}` there: a series has no merges",
        )
    if waiting := [c.subject for c in commits if re.match(r"(fixup|squash|amend)! ", c.subject)]:
        raise Refused(
            f"{shown} has commits that wait to be squashed",
            details=waiting,
            hint="run `git rebase -i --autosquash` there",
        )
    return commits


def read_work(
    repository: Repository, pin: str, commits: list[Commit], paths: Collection[str]
) -> tuple[Tree, list[CommitFiles]]:
    """The pin's files, and what each commit changes. `paths` are read as well."""
    changes = read_changes(repository, commits)
    touched = {path for change in changes.values() for path in change}
    listings = [{p: c.new for p, c in changes[commit.oid].items() if c.new} for commit in commits]
    pin_files, *results = repository.read_entries(
        [repository.list_tree(pin, touched.union(paths)), *listings]
    )
    files, works = dict(pin_files), []
    for commit, after in zip(commits, results, strict=True):
        works.append(CommitFiles(commit, part_of(files, changes[commit.oid]), after))
        advance(files, works[-1])
    return pin_files, works


def advance(files: Tree, work: CommitFiles) -> None:
    """Apply the commit's change to `files`, in place."""
    update(files, {**dict.fromkeys(work.before), **work.after})


def new_patch(repository: Repository, work: CommitFiles, name: str, file: str) -> Patch:
    _require_change(work)
    blank = repository.run("log", "-1", _NEW_HEADER, work.commit.oid).decode(errors="replace")
    header = reworded(blank, message_in(work.commit))
    return read_patch(header.encode() + diff_trees(work.before, work.after), name=name, file=file)


def revised_patch(step: PatchWithBase, known: KnownPatch, work: CommitFiles, files: Tree) -> Patch:
    """The patch as the commit now has it; `files` is the tree below that commit."""
    patch = step.patch
    before = part_of(files, patch.paths) | work.before
    after = dict(before)
    advance(after, work)
    applied = try_patch(patch, before)
    is_same_change = applied and updated(before, applied.changes) == after
    if not (is_same_change and before == step.base):
        _require_change(work)
        pairs = zip(patch.diffs, applied.places if applied else [], strict=False)
        if applied and is_same_change and all(suits_gnu_patch(*pair, before) for pair in pairs):
            patch = reread(patch, renumber(patch, applied.places))
        else:
            patch = reread(patch, regenerate(patch, before, after))
    if says_the_same(known.message, message_in(work.commit)):
        return patch
    return _with_header(patch, lambda header: reworded(header, message_in(work.commit)))


def with_author(repository: Repository, patch: Patch, commit: Commit) -> Patch:
    """The patch, naming the commit's author if it names someone else."""
    shown = repository.run("log", "-1", "--format=%an <%ae>", commit.oid)
    author, (named, _) = shown.decode(errors="replace").strip(), author_of(patch.header)
    # git trims punctuation from the ends of a name.
    if not named or re.findall(r"\w+", named) == re.findall(r"\w+", author):
        return patch
    return _with_header(patch, lambda header: credited(header, author))


def _with_header(patch: Patch, rewrite: Callable[[str], str]) -> Patch:
    # The fields that stay keep their bytes, even an author's name in Latin-1.
    old_header = patch.raw_header.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
    header = rewrite(old_header)
    if b"\r\n" in patch.raw_header:
        header = header.replace("\n", "\r\n")
    text = header.encode(errors="surrogateescape") + patch.text[len(patch.raw_header) :]
    return reread(patch, saved_as(patch, text))


def _require_change(work: CommitFiles) -> None:
    if work.before == work.after:
        raise Refused(
            f"commit {work.commit.oid[:12]} ({work.commit.subject}) changes nothing",
            hint="drop it with `git rebase -i`",
        )


# What a change does: each path that it touches, and each line with its path and direction.
Footprint = frozenset[tuple[str, bytes]]


def footprint(edits: Mapping[str, tuple[Sequence[bytes], Sequence[bytes]]]) -> Footprint:
    marks = {(path, b"") for path in edits}
    for path, sides in edits.items():
        for sign, lines in zip((b"+", b"-"), sides, strict=True):
            marks.update((path, sign + line) for line in lines if re.search(rb"\w", line))
    return frozenset(marks)


def match_commits(
    commits: Sequence[Commit], known: Sequence[KnownPatch], marks: Callable[[str], Footprint]
) -> dict[str, str]:
    """For each commit that continues a patch, that patch's name. `marks` takes a commit's id or
    a patch's name. Surer clues are tried first, and each patch goes to its first claimant."""

    def shares_a_file(commit: Commit, patch: KnownPatch) -> bool:
        return bool(marks(commit.oid) & marks(patch.name))

    clues: list[Callable[[Commit, KnownPatch], bool]] = [
        lambda c, patch: c.oid == patch.commit,
        lambda c, patch: patch.name in names_in(c.body),
        lambda c, patch: c.subject == patch.message.partition("\n")[0] and shares_a_file(c, patch),
        lambda c, patch: holds_all(marks(c.oid), marks(patch.name)),
        # An amended commit keeps its date.
        lambda c, patch: c.author_time == patch.author_time and shares_a_file(c, patch),
        # The first piece of a patch that was split.
        lambda c, patch: holds_all(marks(patch.name), marks(c.oid)),
    ]
    names: dict[str, str] = {}
    free = list(known)
    for clue in clues:
        for commit in (commit for commit in commits if commit.oid not in names):
            if patch := next((patch for patch in free if clue(commit, patch)), None):
                names[commit.oid] = patch.name
                free.remove(patch)
    return names


def squashed_into(
    name: str, commits: Sequence[Commit], marks: Callable[[str], Footprint]
) -> str | None:
    """The commit that has taken in a patch which no commit continues."""
    hosts = (
        commit.oid
        for commit in commits
        if name in names_in(message_in(commit)) or holds_all(marks(commit.oid), marks(name))
    )
    return next(hosts, None)


def holds_all(whole: Footprint, part: Footprint) -> bool:
    """Whether `whole` makes every change of `part`, and at least one of those is a line."""
    return part <= whole and any(line for _, line in part)
