"""`fork add`: backports an upstream commit or pull request onto the pin, as a new patch."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import msgspec

from fork.context import Context
from fork.errors import BadInput, Refused
from fork.git.files import SUBMODULE, Tree, is_under
from fork.git.repository import Repository
from fork.history.find import find_fixes
from fork.history.model import Finding, Question
from fork.history.refs.resolve import Resolved, resolve
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay
from fork.overlay.series import SeriesEntry, check_name
from fork.overlay.upstream_map import Ref, parse_ref
from fork.patching.apply.in_memory import Rejected, apply_series, part_of
from fork.patching.header import reworded
from fork.patching.model import Patch, paths_of
from fork.patching.parse.patch import read_patch, reread
from fork.patching.rebase.close import CloseMerger
from fork.patching.rebase.renames import read_move
from fork.patching.rebase.series import PatchWithBase, RebaseResult
from fork.patching.write import diff_trees
from fork.series.blame import (
    BlamedCommit,
    blame_conflicts,
    blame_lines,
    needed_by_conflict,
    prerequisites,
)
from fork.series.cautions import conversion_warnings, ignore_warnings
from fork.series.conflicts import ConflictSession
from fork.series.file_roles import Role
from fork.series.fixes import edits_of, entry_for
from fork.series.guards import Guards, guards_of
from fork.series.own_changes.rule import adaptation_detail
from fork.series.patches import next_name, patches_of
from fork.series.rewrite import Carried, carry_all, merges_detail, sharing_files, write_patches
from fork.series.runners import SuiteRunner, find_runner
from fork.series.set_aside import files_to_set_aside, set_aside_detail

_MAIL = (
    "--format=From %H Mon Sep 17 00:00:00 2001%nFrom: %an <%ae>%nDate: %aD%n"
    "Subject: [PATCH] %n%n---%n"
)


class AddOptions(msgspec.Struct, frozen=True):
    ref: str
    reason: str | None = None
    paths: Sequence[str] = ()
    name: str | None = None
    exclude: Sequence[str] = ()


@dataclass(frozen=True)
class Added:
    event: Event
    change: Resolved
    finding: Finding
    carried: Carried
    left_out: list[str]  # whether asked to or not
    set_aside: dict[str, Role]  # those that were left out because they conflict
    prerequisites: dict[BlamedCommit, list[str]]
    guards: Guards
    runner: SuiteRunner | None  # upstream's, if the fix brings tests that the gate does not run
    has_server: bool
    warnings: list[Refused]


def add(context: Context, options: AddOptions, *, resume: bool = False) -> Added:
    with context.editing() as context:
        overlay = context.overlay
        session = ConflictSession.open(context, "add", msgspec.to_builtins(options), resume=resume)
        options = msgspec.convert(session.arguments, AddOptions)
        ledger, ref = context.ledger, _ref(options.ref)
        repository = context.upstream
        pin, tag = context.pin, overlay.config.upstream.tag
        change = resolve(repository, ref)
        if ref.kind == "commit":
            ref = parse_ref(change.head)
        part = _extract(
            repository, change, options.paths or overlay.config.include, options.exclude
        )
        name = _name(overlay, ledger, options.name, change.title)
        patch = read_patch(part.diff, name=name, file=overlay.patch_path(name))
        [finding] = find_fixes(repository, [Question([ref], edits_of(patch))], pin)
        if finding.history.landed:
            message = f"{options.ref} is already in {tag}: {finding.history}"
            raise Refused(message, details=finding.evidence, hint="there is nothing to backport")

        base, gate = change.base or pin, overlay.config.gate
        renames = read_move(repository, [patch], base, pin).renames
        paths = patch.paths.union(renames.values(), session.edited_paths)
        series = patches_of(overlay, overlay.series.carried)
        tree = _top_of_series(series, repository, pin, paths)
        set_aside = files_to_set_aside(
            PatchWithBase(patch, part.before),
            part.after,
            tree,
            renames,
            asked_for=options.paths,
            test_paths=gate.tests.paths if gate and gate.tests else (),
        )
        part = part.without(set_aside)
        notes = _notes(options, ref, finding, tag, part.left_out)
        patch = reread(patch, _header(repository, change, notes) + part.diff)
        outcomes = carry_all(
            session,
            [PatchWithBase(patch, part.before)],
            tree,
            renames=renames,
            explain=partial(_explain, context, base, renames, set_aside),
            merger=CloseMerger(repository, pin, lambda _: base, series),
        )
        if outcomes[0].how == "empty":
            message = f"the change of {options.ref} is already in {tag} or in the series"
            raise Refused(message, hint="there is nothing to backport; see `fork status`")
        carried = write_patches(overlay, ledger, outcomes, tree)
        overlay.series.insert(SeriesEntry(name))
        overlay.map.set(name, [ref])
        patch_entry = entry_for(overlay, name, finding)
        reason = options.reason or change.title
        detail = adaptation_detail(repository, reread(patch, outcomes[0].data), finding.commits)
        detail |= merges_detail(outcomes) | set_aside_detail(set_aside)
        event = ledger.append(
            Event("added", tag, pin, name, reason, patches=[patch_entry], detail=detail)
        )
        needed = prerequisites(repository, patch, part.before, tree, f"{pin}..{base}")
        guards = guards_of(context, {name: finding})[name]
        runner = find_runner(repository, pin) if guards.tests and not guards.runs_tests else None
        session.publish()
        serves = gate is None or gate.server
        files = part.left_out, set_aside
        added = reread(patch, outcomes[0].data)
        warnings = [*conversion_warnings(repository, pin, [added], tree), *ignore_warnings(overlay)]
        return Added(
            event, change, finding, carried, *files, needed, guards, runner, serves, warnings
        )


def _explain(
    context: Context,
    base: str,
    renames: Mapping[str, str],
    set_aside: Collection[str],
    conflict: RebaseResult,
) -> list[str]:
    """Only a commit that wrote what the fix's code changes or uses is one that it needs."""
    overlay, repository, pin = context.overlay, context.upstream, context.pin
    lines = [f"set aside, since it conflicts too: {path}" for path in set_aside]
    earlier = needed_by_conflict(repository, conflict, pin, base, renames)
    if needed := _not_carried(overlay, earlier):
        lines += blame_lines("it needs the earlier commit", needed)
        return [*lines, "to take those first: `fork add --abort`, then add each"]
    [causes] = blame_conflicts(repository, [conflict], f"{pin}..{base}", exact=True).values()
    return lines + blame_lines("the lines there differ since", _not_carried(overlay, causes))


def _ref(word: str) -> Ref:
    ref = parse_ref(word)
    if ref.watch or ref.kind == "none":
        hint = "give a commit id, pr:123 or a URL; write a patch of your own with `fork checkout`"
        raise BadInput(f"'{word}' is no change to backport", hint=hint)
    return ref


def _name(overlay: Overlay, ledger: Ledger, chosen: str | None, title: str) -> str:
    # The ledger and the probes know a patch by its name, so one that has left keeps it.
    taken = {*overlay.series.entries, *ledger.removed_patches()}
    if chosen is None:
        return next_name(overlay, title, taken)
    check_name(chosen)
    if chosen in taken or overlay.read(overlay.patch_path(chosen)) is not None:
        raise BadInput(f"the name {chosen} is taken", hint="give another --name")
    return chosen


def _notes(
    options: AddOptions, ref: Ref, finding: Finding, tag: str, left_out: list[str]
) -> dict[str, str]:
    first = f" (first in {finding.first_tag})" if finding.first_tag else ""
    notes = {
        "Upstream": ref.text,
        "Backported-to": tag,
        "Left-out": ", ".join(left_out[:5] + ["..."] * (len(left_out) > 5)),
        "Why-we-carry-it": options.reason or f"{tag} lacks it",
        "Can-go-when": f"the pin has this fix{first}, and the gate passes without this patch",
    }
    return {label: text for label, text in notes.items() if text}


def _top_of_series(
    series: Sequence[Patch], repository: Repository, pin: str, paths: frozenset[str]
) -> Tree:
    """These files as the series leaves them, which is what a new patch applies to."""
    below = sharing_files(series, paths)
    try:
        return apply_series(below, repository.read_files(pin, paths | paths_of(below)))
    except Rejected as rejected:
        rejected.hint = (
            "the new patch goes on top of this one: repair it first, with `fork refresh`"
        )
        raise


def _not_carried(overlay: Overlay, earlier: list[BlamedCommit]) -> list[BlamedCommit]:
    refs = (ref for name in overlay.series.entries for ref in overlay.map.refs(name))
    carried = tuple(ref.value for ref in refs if ref.kind == "commit" and not ref.watch)
    return [blamed for blamed in earlier if not blamed.commit.startswith(carried)]


class _Extract(NamedTuple):
    before: Tree
    after: Tree
    diff: bytes
    left_out: list[str]

    def without(self, paths: Collection[str]) -> "_Extract":
        if not paths:
            return self
        sides = self.before, self.after
        before, after = (part_of(side, side.keys() - set(paths)) for side in sides)
        return _Extract(before, after, diff_trees(before, after), sorted([*self.left_out, *paths]))


def _extract(
    repository: Repository, change: Resolved, include: Sequence[str], exclude: Sequence[str]
) -> _Extract:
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
    return _Extract(before, after, diff, [path for path in touched if path not in before | after])


def _header(repository: Repository, change: Resolved, notes: dict[str, str]) -> bytes:
    """A mail, so that `git am` takes it too. `notes` are ours, and go above upstream's words."""
    first = change.commits[0]
    blank = repository.run("log", "-1", _MAIL, first.oid).decode(errors="replace")
    ours = "\n".join(f"{label}: {' '.join(text.split())}" for label, text in notes.items())
    listed = "\n".join(f"* {commit.oid[:12]} {commit.subject}" for commit in change.commits)
    theirs = first.body if len(change.commits) == 1 else listed
    # A bare "---" would end the message early for `git am`.
    theirs = "\n".join("> ---" if line.strip() == "---" else line for line in theirs.split("\n"))
    return reworded(blank, f"{change.title}\n\n{ours}\n\n{theirs}").encode(errors="replace")
