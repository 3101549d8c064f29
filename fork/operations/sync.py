"""`fork sync`: merges the pinned tag into a fork that holds upstream's tree, and commits."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from fork.context import Context
from fork.errors import BadInput, ForkError, Refused, Undetermined
from fork.formats.fork_md import PAGE_NAME
from fork.git.commits import common_ancestor
from fork.git.files import TreeEntry
from fork.git.repository import Repository
from fork.git.user.commit import AS_CHECKED_IN, Staging, edits_between, move_branch
from fork.git.user.patch_branch import unfinished_operation
from fork.git.user.repo import DEEPEN, UserRepo
from fork.overlay import transaction
from fork.overlay.alignment import Alignment
from fork.overlay.config.file import ConfigFile
from fork.overlay.overlay import CONFIG_NAME, EVENTS_FOLDER, Overlay
from fork.patching.apply.in_memory import FileEdits
from fork.patching.rebase.merge import Merge, merge_file
from fork.series.alignment import TreeListing, read_alignment, stale, undeclared, violations
from fork.series.branch.pin import fetch_pin
from fork.series.conflicts import ConflictSession

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_PINS_TRIED = 20  # each costs a listing of the whole tree
_CONFIGS_READ = 5  # the newest commits of fork.yaml; a pin not yet synced is a recent one


@dataclass(frozen=True)
class Sync:
    tag: str
    pin: str
    commit: str | None = None  # None if there was nothing to do
    incoming: Sequence[str] = ()  # the files that the merge changed
    deleted: Sequence[str] = ()
    overlay_files: Sequence[str] = ()  # uncommitted until now
    workflows: Sequence[str] = ()  # new upstream, whether deleted or not
    misaligned: Sequence[ForkError] = ()


def sync(context: Context, *, resume: bool = False) -> Sync:
    with context.editing() as context, _scratch(context.root) as scratch:
        overlay = context.overlay
        session = ConflictSession.open(context, "sync", {}, resume=resume)
        alignment, user_repo = read_alignment(overlay), UserRepo(context.root)
        repository, head, tag = user_repo.repository, user_repo.head(), overlay.config.upstream.tag
        if operation := unfinished_operation(repository.git_dir):
            raise Refused(f"a git {operation} is under way", hint="finish it or abort it first")
        pin = context.pin
        fetch_pin(context, user_repo.git)

        former = _former_pin(context, user_repo, alignment)
        base, committed, theirs = map(repository.list_tree, (former, head, pin))
        staging = Staging(user_repo, scratch)
        merged = _merge_trees(alignment, base, committed, theirs)
        sides = [
            {path: side[path] for path in merged.contested if path in side}
            for side in (base, theirs, committed)
        ]
        files = merged.files | _settle(session, user_repo, staging, sides)
        incoming = edits_between(committed, files)
        parents = [head] if user_repo.repository.reaches(head, pin) else [head, pin]
        commit, own = None, dict[str, TreeEntry | None]()
        if incoming or pin in parents:
            # What the merge also changes is not taken, so `move_branch` refuses to overwrite it.
            edited = [p for p in _edited_overlay_files(overlay, user_repo) if p not in incoming]
            own = dict(staging.store_files(edited, committed))
            files = {path: entry for path, entry in (files | own).items() if entry}
            subject = f"Merge upstream {tag}" if pin in parents else f"Align with upstream {tag}"
            with context.progress(f"merging {tag}"):
                commit = staging.commit(staging.write_tree(pin, files), parents, f"{subject}\n")
                move_branch(
                    user_repo, staging, head, commit, taken=own, why=f"fork sync: {subject}"
                )
        session.close()
        return Sync(
            tag,
            pin,
            commit,
            [path for path in incoming if path not in merged.deleted],
            [p for p in merged.deleted if p in committed or base.get(p) != theirs[p]],
            [path for path, entry in own.items() if entry != committed.get(path)],
            [path for path in theirs if path not in base and _WORKFLOW.fullmatch(path)],
            [*violations(alignment, theirs, files, tag), *stale(alignment, theirs, files, tag)],
        )


@contextmanager
def _scratch(root: Path) -> Iterator[Path]:
    """A temporary folder beside the work tree, so that its files can be renamed into that."""
    folder = transaction.work_folder(root).absolute() / "sync"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _settle(
    session: ConflictSession,
    user_repo: UserRepo,
    staging: Staging,
    sides: list[dict[str, TreeEntry]],
) -> dict[str, TreeEntry]:
    """Merge the files that both sides changed, or stop for a person to."""
    base, upstream, fork = user_repo.repository.read_entries(sides)
    merged = Merge()
    for path in sorted(upstream.keys() | fork.keys()):
        merge_file(merged, path, "fork", base.get(path), upstream.get(path), fork.get(path))
    notes = [note.replace("the patch", "the fork") for note in merged.notes]
    files: FileEdits = dict(merged.result)
    if merged.conflicts:
        files |= session.resolve("the fork", merged, notes)
    return {path: staging.store(file) for path, file in files.items() if file}


def _edited_overlay_files(overlay: Overlay, user_repo: UserRepo) -> list[str]:
    """The overlay's uncommitted files. They join the merge, so that it names its own pin."""
    config, paths = overlay.config, overlay.paths
    names = [CONFIG_NAME, PAGE_NAME, EVENTS_FOLDER, paths.series, paths.map, config.alignment]
    names += [*(pin.file for pin in config.pins), *map(overlay.patch_path, overlay.series.entries)]
    wanted = {posixpath.normpath(user_repo.prefix + name) for name in names if name}
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules")
    rows = os.fsdecode(user_repo.git.run(*AS_CHECKED_IN, "status", *options).stdout).split("\0")[
        :-1
    ]
    events = f"{user_repo.prefix}{EVENTS_FOLDER}/"
    patches = PurePosixPath(user_repo.prefix, paths.patches)
    return sorted(
        {
            path
            for state, path in ((row[:2], row[3:]) for row in rows)
            if path in wanted
            or path.startswith(events)
            or ("D" in state and patches.parts and PurePosixPath(path).is_relative_to(patches))
        }
    )


@dataclass
class _TreeMerge:
    files: dict[str, TreeEntry] = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)  # upstream's files that a `del` keeps out
    contested: list[str] = field(default_factory=list)  # both sides changed them


def _merge_trees(
    alignment: Alignment, base: TreeListing, fork: TreeListing, pin: TreeListing
) -> _TreeMerge:
    """A three-way merge of whole files. Those that both sides changed are left for `_settle`."""
    merged = _TreeMerge()
    for path in sorted(fork.keys() | pin.keys()):
        old, ours, theirs = base.get(path), fork.get(path), pin.get(path)
        is_forks_own = ours not in (None, old, theirs)
        if theirs and not is_forks_own and alignment.declares("del", path):
            merged.deleted.append(path)
        elif ours != old and theirs not in (old, ours):
            merged.contested.append(path)
        elif entry := theirs if ours == old else ours:
            merged.files[path] = entry
    return merged


def _former_pin(context: Context, user_repo: UserRepo, alignment: Alignment) -> str:
    """Of the pins that the overlay has had, the one whose files HEAD holds."""
    repository, head = user_repo.repository, user_repo.head()
    pin, tag = context.pin, context.overlay.config.upstream.tag
    shared = common_ancestor(repository, [head, pin])
    if shared is None and repository.is_shallow:
        raise Undetermined(f"this shallow checkout has too little to merge {tag}", hint=DEEPEN)
    if shared is None:
        hint = "sync is for a clone of upstream; if this is only an overlay, remove `alignment`"
        raise Refused(f"HEAD and {tag} have no history in common", hint=hint)
    recorded = [event.before.commit for event in context.ledger.events[::-1] if event.before]
    named = [pin, *recorded, *_committed_pins(user_repo, context.upstream)]
    candidates = [*list(repository.find_commits(named).values())[:_PINS_TRIED], shared]
    fork, ranking = repository.list_tree(head), []
    for commit in dict.fromkeys(candidates):
        distance = len(undeclared(alignment, repository.list_tree(commit), fork))
        is_merged = user_repo.repository.reaches(head, commit)
        if is_merged and not distance:
            return commit
        if is_merged or not distance:  # a squashed sync leaves the files, but no parent
            ranking.append((distance, commit))
    return min(ranking, key=lambda ranked: ranked[0])[1]


def _committed_pins(user_repo: UserRepo, upstream: Repository) -> list[str]:
    """A pin that was moved by hand is in no event."""
    repository, path = user_repo.repository, posixpath.join(user_repo.prefix, CONFIG_NAME)
    versions = repository.run("rev-list", f"-n{_CONFIGS_READ}", user_repo.head(), "--", path)
    pins = []
    for version in versions.decode().split():
        with suppress(BadInput, KeyError):
            pin = ConfigFile(repository.read_files(version, [path])[path].data).config.upstream
            pins.append(pin.commit or upstream.tags.get(pin.tag, pin.tag))
    return pins
