"""`fork branch`: the pin and a commit a patch, as a branch of the user's repository."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fork.context import Context
from fork.errors import BadInput, Refused, Undetermined
from fork.git.commits import Commit
from fork.git.runner import complaint
from fork.git.user.patch_branch import import_commits
from fork.git.user.repo import DEEPEN
from fork.git.user.runner import UserGit
from fork.ledger.branches import taken_branches
from fork.ledger.patch_log import patch_logs
from fork.patching.header import names_in
from fork.patching.model import Patch
from fork.series.branch.clone import ForkClone, built_on, listed
from fork.series.branch.pin import fetch_pin
from fork.series.branch.written import sealed_among, sealed_commits
from fork.series.patches import patches_of

_KEPT = "refs/fork/kept"


class PushTarget(NamedTuple):
    remote: str
    commit: str | None  # as last fetched
    is_rewritten: bool


class WrittenBranch(NamedTuple):
    tag: str
    pin: str
    head: str
    previous: str | None
    commits: list[tuple[Patch, str]]
    retiring: list[str]
    kept: str | None  # a ref to the replaced commits, unless the overlay can write them again
    strangers: list[str]  # patches that the branch had, and this overlay never did
    push: PushTarget | None
    regressed: list[str]  # retired patches that the ledger knows to be needed again


def write_branch(context: Context, name: str, folder: Path) -> WrittenBranch:
    overlay, pin, ref = context.overlay, context.pin, f"refs/heads/{name}"
    tag = overlay.config.upstream.tag
    clone = ForkClone(
        folder, context.upstream, pin, offline=context.offline, progress=context.progress
    )
    git, branches = clone.git, clone.git.branches()
    _require_free_name(git, name, branches)
    if clone.repository.is_shallow:
        problem = f"{folder} is shallow, so it can neither show nor push a branch's history"
        raise Undetermined(problem, hint=DEEPEN)
    patches = patches_of(overlay, overlay.series.carried)
    commits = sealed_commits(patches, context.upstream, pin)
    oids = import_commits(context.upstream.sandbox.run, pin, commits)
    head, previous, tracking = [pin, *oids][-1], branches.get(ref), git.tracking(name)

    taken = [record.head for record in taken_branches(overlay)]
    at_stake = list(_at_stake(clone, name, tracking, branches, taken))
    for each in at_stake:
        if lost := _by_people(context, clone, branches[each], taken):
            raise _would_lose(each, folder, lost)
    strangers = _strangers(context, clone, [branches[each] for each in at_stake])
    kept = None
    if head != previous:
        if use := git.use_of(name):
            hint = "finish there and run `git switch --detach`, or name another branch"
            raise Refused(f"{name} is {use}, and no work tree is ever touched", hint=hint)
        fetch_pin(context, git)
        if import_commits(git.run, pin, commits) != oids:
            hint = "look for a setting of `git fast-import` in your git configuration"
            raise Undetermined(f"git made other commits in {folder} than it should", hint=hint)
        if previous and (strangers or _by_people(context, clone, previous, [])):
            kept = f"{_KEPT}/{previous[:12]}"
        _move(git, ref, head, previous, kept, f"fork branch: the series on {tag}")
    retiring = [entry.name for entry in overlay.series.retiring]
    push = _push_target(clone, name, head, tracking, branches)
    pairs = list(zip(patches, oids, strict=True))
    logs = patch_logs(overlay, context.ledger.events).values()
    regressed = [log.name for log in logs if log.regression and log.kind == "patch"]
    return WrittenBranch(
        tag, pin, head, previous, pairs, retiring, kept, strangers, push, regressed
    )


def _require_free_name(git: UserGit, name: str, branches: dict[str, str]) -> None:
    ref = f"refs/heads/{name}"
    if git.text("check-ref-format", "--branch", name) != name or not name:
        raise BadInput(f"'{name}' cannot be a branch's name", hint="choose one like acme/v1")
    for other in branches:
        if other.startswith(f"{ref}/") or ref.startswith(f"{other}/"):
            problem = f"git cannot have both {name} and {other.removeprefix('refs/heads/')}"
            raise BadInput(problem, hint="choose another name")


def _at_stake(
    clone: ForkClone,
    name: str,
    tracking: dict[str, str],
    branches: dict[str, str],
    taken: list[str],
) -> Iterator[str]:
    """The branch, and what a push of it would replace. Upstream's own branch of that name, or
    another that it only started from, counts if the series has been there."""
    yield from {f"refs/heads/{name}"} & branches.keys()
    for ref, remote in (pair for pair in tracking.items() if pair[0] in branches):
        is_beside_the_fork = len(set(tracking.values())) > 1 and clone.is_upstreams(remote)
        if is_beside_the_fork or ref != f"refs/remotes/{remote}/{name}":
            oids = {commit.oid for commit in clone.commits_since([branches[ref]], [clone.pin])}
            if oids.isdisjoint(taken) and not sealed_among(clone.repository, oids):
                continue
        yield ref


def _by_people(context: Context, clone: ForkClone, tip: str, taken: list[str]) -> list[Commit]:
    """The commits of `tip` that are not upstream's, not ours, and not below any of `taken`."""
    tag = context.overlay.config.upstream.tag
    pins = [event.before.commit for event in context.ledger.events if event.before]
    commits = clone.commits_since([tip], [clone.pin, *pins, *taken])
    ours = sealed_among(clone.repository, [commit.oid for commit in commits])
    others = [commit for commit in commits if commit.oid not in ours]
    upstreams = clone.upstreams(others, tip, tag)
    if clone.may_be_upstream:  # then it also has the fork's commits and tags
        upstreams -= built_on(commits, {*ours, *taken} - {clone.pin, *pins})
    return [commit for commit in others if commit.oid not in upstreams]


def _strangers(context: Context, clone: ForkClone, tips: list[str]) -> list[str]:
    """The patches that `fork branch` wrote there from another overlay, or a newer copy of this."""
    commits = clone.commits_since(tips, [clone.pin]) if tips else []
    ours = sealed_among(clone.repository, [commit.oid for commit in commits])
    known = {*context.overlay.series.entries, *context.ledger.removed_patches()}
    names = (name for c in commits if c.oid in ours for name in names_in(c.body)[-1:])
    return sorted(set(names) - known)


def _would_lose(ref: str, folder: Path, lost: list[Commit]) -> Refused:
    name = ref.split("/", 2)[2]
    command = shlex.join(["fork", "export", str(folder), "--branch", name])
    error = Refused(
        f"{name} has commits that forkgate did not make, and that the series lacks",
        details=listed(lost),
        hint=f"nothing was changed; take them in with `{command}`, or name another branch",
    )
    error.fields = {"commits": [commit.oid for commit in lost]}
    return error


def _move(git: UserGit, ref: str, new: str, old: str | None, kept: str | None, why: str) -> None:
    """Moves the branch from `old` to `new`, unless someone has moved it meanwhile."""
    updates = f"update {ref} {new} {old}\n" if old else f"create {ref} {new}\n"
    updates += f"update {kept} {old}\n" if kept else ""
    command = ("update-ref", "--no-deref", "-m", why, "--stdin")
    if (done := git.run(*command, stdin=os.fsencode(updates), ok=None)).status != 0:
        hint = "put right what git reports, then run the command again"
        raise Refused(f"could not move {ref}", details=complaint(done), hint=hint)


def _push_target(
    clone: ForkClone, name: str, head: str, tracking: dict[str, str], branches: dict[str, str]
) -> PushTarget | None:
    """The remote to suggest pushing to, which is never upstream itself."""
    chosen = [clone.git.text("config", f"branch.{name}.remote"), "origin", *tracking.values()]
    for remote in (remote for remote in chosen if remote in tracking.values()):
        if not clone.is_upstreams(remote):
            there = branches.get(f"refs/remotes/{remote}/{name}")
            return PushTarget(
                remote, there, bool(there and not clone.repository.reaches(head, there))
            )
    return None
