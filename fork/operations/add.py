"""`fork add`: backports an upstream commit or pull request onto the pin, as a new patch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from fork.context import Context
from fork.errors import BadInput, Conflict, ForkError, Refused
from fork.git.commits import Commit, read_changes, read_commits
from fork.git.files import Tree, is_under
from fork.git.objects import ObjectReader
from fork.git.repository import Repository
from fork.history.audit.release_line import lines_of
from fork.history.content.file_versions import Versions
from fork.history.find import find_fixes
from fork.history.model import Finding, Question
from fork.history.refs.resolve import Resolved, resolve
from fork.history.refs.security import ids_fixed_by, is_shipped_code, tied_commits
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import EVENTS_FOLDER, Overlay
from fork.overlay.series import SeriesEntry, check_name
from fork.overlay.upstream_map import Ref, parse_ref
from fork.patching.apply.in_memory import Rejected, apply_series
from fork.patching.model import Patch, paths_of
from fork.patching.parse.patch import read_patch, reread
from fork.patching.rebase.close import CloseMerger
from fork.patching.rebase.renames import read_move
from fork.patching.rebase.series import PatchWithBase, RebaseResult, steps_on
from fork.series.audit import audit_series
from fork.series.backports.carried import (
    NothingToAdd,
    already_carried,
    closest_patch,
    mapped_carrier,
)
from fork.series.backports.cut import Extract, extract, mail_header
from fork.series.backports.file_roles import FileRole
from fork.series.backports.set_aside import files_to_set_aside, set_aside_detail
from fork.series.backports.update import (
    LEFT_OUT_NAMED,
    left_out_by_add,
    left_out_detail,
    left_out_of,
    note_in,
    require_nothing_lost,
    source_of,
    split_series,
)
from fork.series.conflicts import ConflictSession
from fork.series.conflicts.blame import (
    BlamedCommit,
    blame_conflicts,
    blame_lines,
    needed_by_conflict,
    prerequisites,
)
from fork.series.fixes import edits_of, entry_for
from fork.series.guards.lookup import Guards, guards_of
from fork.series.guards.runners import SuiteRunner, find_runner
from fork.series.own_changes.rule import adaptation_detail
from fork.series.patches import next_name
from fork.series.rewrite import (
    RebasedSeries,
    carry_all,
    merges_detail,
    sharing_files,
    write_patches,
)
from fork.series.shipping_warnings import conversion_warnings, ignore_warnings


class AddOptions(msgspec.Struct, frozen=True):
    ref: str
    reason: str | None = None
    paths: Sequence[str] = ()
    name: str | None = None
    exclude: Sequence[str] = ()
    fixes: Sequence[str] = ()  # security ids
    update: str | None = None  # the patch to cut again; `ref` may then be empty
    with_followups: bool = False
    then: Sequence[str] = ()  # commits to add after this one, which a conflict must not lose
    discard_edits: bool = False


@dataclass(frozen=True)
class Added:
    event: Event
    change: Resolved
    finding: Finding
    carried: RebasedSeries
    left_out: list[str]  # whether asked to or not
    set_aside: dict[str, FileRole]  # those that were left out because they conflict
    prerequisites: dict[BlamedCommit, list[str]]
    guards: Guards
    runner: SuiteRunner | None  # upstream's, if the fix brings tests that the gate does not run
    has_server: bool
    warnings: list[Refused]
    options: AddOptions
    old_text: str | None  # where the ledger keeps the patch that was cut again


class AddedAll(NamedTuple):
    added: list[Added]
    patches: list[str]  # theirs, and any that carried the change already


def add_all(context: Context, options: AddOptions, *, resume: bool = False) -> AddedAll:
    """A patch for each commit that a security id stands for, and for each follow-up if asked.
    They are published one by one, so a conflict keeps those before it."""
    done = AddedAll([], [])
    if options.ref and not resume and _ref(options.ref).kind == "security":
        options = _for_security_id(context, options)
    while True:
        try:
            done.added.append(added := add(context, options, resume=resume))
            done.patches.append(str(added.event.patch))
            options = added.options
        except NothingToAdd as error:
            done.patches.extend(filter(None, [error.patch]))
            if not (done.added or options.then or (options.with_followups and error.patch)):
                raise
        except ForkError as error:
            error.details += tuple(f"added before it: {each.event.patch}" for each in done.added)
            if done.patches and isinstance(error, Conflict):
                error.details += (
                    f"{done.patches[0]} stays even after --abort, and is incomplete without this",
                )
            raise
        resume, options = False, replace(options, name=None, update=None)
        if not options.then and options.with_followups:
            then = _followups(context, done.patches, options.paths)
            options = AddOptions("", paths=options.paths, exclude=options.exclude, then=then)
        if not options.then:
            return done
        options = replace(options, ref=options.then[0], then=options.then[1:])


def _for_security_id(context: Context, options: AddOptions) -> AddOptions:
    repository, pin, security_id = context.upstream, context.pin, _ref(options.ref).value
    with ObjectReader(repository) as objects:
        tips = [pin, *lines_of(repository, pin)]
        tied = tied_commits(repository, security_id, Versions(objects), tips)
    if security_id not in options.fixes and (lost := _code_left_out(context, options, tied)):
        raise Refused(
            f"--path or --exclude would leave out code of the fix for {security_id}",
            details=lost,
            hint=f"if the rest is enough for your fork, say so with `--fixes {security_id}`",
        )
    first, *then = (commit.oid for commit in tied)
    return replace(options, ref=first, then=then, fixes=[security_id, *options.fixes])


def _code_left_out(context: Context, options: AddOptions, commits: list[Commit]) -> list[str]:
    def is_in(path: str, places: Sequence[str]) -> bool:
        return any(is_under(path, place) for place in places)

    changed = {path for each in read_changes(context.upstream, commits).values() for path in each}
    return [
        path
        for path in sorted(filter(is_shipped_code, changed))
        if is_in(path, context.overlay.config.include or ["."])
        and (is_in(path, options.exclude) or not is_in(path, options.paths or ["."]))
    ]


def _followups(context: Context, patches: list[str], paths: Sequence[str]) -> list[str]:
    """The follow-ups that touch `paths`, unless their patch should be dropped or cut again."""
    findings = audit_series(context, only=patches, security=False).findings
    moot = {each.patch for each in findings if each.remedy != "add"}
    oids = [each.commit for each in findings if each.patch not in moot]
    changes = read_changes(context.upstream, read_commits(context.upstream, oids).values())
    return [
        oid
        for oid in dict.fromkeys(oids)
        if any(is_under(path, prefix) for path in changes[oid] for prefix in paths or ["."])
    ]


def add(context: Context, options: AddOptions, *, resume: bool = False) -> Added:
    with context.editing() as context:
        overlay = context.overlay
        session = ConflictSession.open(context, "add", msgspec.to_builtins(options), resume=resume)
        options = msgspec.convert(session.arguments, AddOptions)
        ledger, repository = context.ledger, context.upstream
        series, old, above = split_series(overlay, options.update)
        options = _as_before(context, options, old) if old else options
        ref = _ref(options.ref)
        pin, tag = context.pin, overlay.config.upstream.tag
        change = resolve(repository, ref)
        if ref.kind == "commit":
            ref = parse_ref(change.head)
        part = extract(repository, change, options.paths or overlay.config.include, options.exclude)
        name = old.name if old else _name(overlay, ledger, options.name, change.title)
        patch = read_patch(part.diff, name=name, file=overlay.patch_path(name))
        track = context.overlay.config.upstream.track
        [finding] = find_fixes(repository, [Question([ref], edits_of(patch))], pin, track=track)
        if finding.history.landed:
            message = f"{options.ref} is already in {tag}: {finding.history}"
            raise NothingToAdd(
                message, details=finding.evidence, hint="there is nothing to backport"
            )
        if carrier := mapped_carrier(overlay, repository, [*series, *above], change, patch):
            raise already_carried(overlay, carrier, options.ref, options.fixes)
        if old and not options.discard_edits:
            require_nothing_lost(context, old, patch, change)
        old_text = f"{EVENTS_FOLDER}/patches/{ledger.keep(old.data)}" if old else None

        base, gate = change.base or pin, overlay.config.gate
        renames = read_move(repository, [patch], base, pin).renames
        paths = patch.paths.union(renames.values(), session.edited_paths)
        stacked = sharing_files([old, *above], paths | old.paths) if old else []
        tree = _top_of_series(series, repository, pin, paths | paths_of(stacked))
        # The patches above one that is cut again were written on top of its old version.
        later = [step for step in steps_on(stacked, tree) if step.patch != old]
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
        patch = reread(patch, mail_header(repository, change, notes) + part.diff)
        outcomes = carry_all(
            session,
            [PatchWithBase(patch, part.before), *later],
            tree,
            renames=renames,
            explain=partial(_explain, context, base, renames, set_aside),
            merger=CloseMerger(repository, pin, lambda each: base if each == name else pin, series),
        )
        if outcomes[0].how == "empty":
            if carrier := closest_patch(series, patch):
                raise already_carried(overlay, carrier, options.ref, options.fixes)
            message = f"the change of {options.ref} is already in {tag} or in the series"
            raise NothingToAdd(message, hint="there is nothing to backport; see `fork status`")
        carried = write_patches(overlay, ledger, outcomes, tree)
        _list(overlay, name, ref, [*options.fixes, *_ids_fixed(repository, change, part)])
        patch_entry = entry_for(overlay, name, finding)
        reason = options.reason or change.title
        detail = adaptation_detail(repository, reread(patch, outcomes[0].data), finding.commits)
        detail |= (
            merges_detail(outcomes) | set_aside_detail(set_aside) | left_out_detail(part.left_out)
        )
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
        warnings += map(_submodule_warning, part.submodules)
        return Added(
            event,
            change,
            finding,
            carried,
            *files,
            needed,
            guards,
            runner,
            serves,
            warnings,
            options,
            old_text,
        )


def _as_before(context: Context, options: AddOptions, old: Patch) -> AddOptions:
    """The options for --update: what is not given anew stays as when the patch was cut."""
    is_chosen = options.paths or options.exclude
    left_out = [] if is_chosen else left_out_of(old, context.ledger, context.upstream)
    if context.overlay.map.fixes(old.name):  # a security fix gets back the code that it has lost
        meant = left_out_by_add(old, context.ledger)
        left_out = [path for path in left_out if path in meant or not is_shipped_code(path)]
    return replace(
        options,
        ref=options.ref or source_of(context.overlay, old.name).text,
        reason=options.reason or note_in(old, "Why-we-carry-it"),
        exclude=options.exclude or left_out,
    )


def _list(overlay: Overlay, name: str, ref: Ref, fixes: Sequence[str]) -> None:
    if entry := overlay.series.entries.get(name):
        overlay.series.replace(entry._replace(strip=1, reverse=False))
    else:
        overlay.series.insert(SeriesEntry(name))
    fixes = [*overlay.map.fixes(name), *fixes]  # one may have been its REF
    overlay.map.set(name, [ref, *(each for each in overlay.map.refs(name) if each.watch)])
    overlay.map.add_fixes(name, fixes)


def _ids_fixed(repository: Repository, change: Resolved, part: Extract) -> list[str]:
    """The security ids that upstream says the change fixes; none if code was left out."""
    is_whole = not any(map(is_shipped_code, part.left_out))
    return ids_fixed_by(repository, change.commits) if is_whole else []


def _submodule_warning(path: str) -> Refused:
    message = f"the fix also moves the submodule {path}, which no patch can do"
    return Refused(message, hint="the fix may be incomplete: update the submodule in your build")


def _explain(
    context: Context,
    base: str,
    renames: Mapping[str, str],
    set_aside: Collection[str],
    conflict: RebaseResult,
) -> list[str]:
    """Lines for a conflict's error: the files set aside, and the commits that the fix needs."""
    overlay, repository, pin = context.overlay, context.upstream, context.pin
    lines = [f"set aside, since it conflicts too: {path}" for path in set_aside]
    earlier = needed_by_conflict(repository, conflict, pin, base, renames)
    if needed := _not_carried(overlay, earlier):
        lines += blame_lines("it needs the earlier commit", needed)
        return [
            *lines,
            "resolve it here, or run `fork add --abort`, add those, and repeat this `add`",
        ]
    [causes] = blame_conflicts(repository, [conflict], f"{pin}..{base}", exact=True).values()
    return lines + blame_lines("the lines there differ since", _not_carried(overlay, causes))


def _ref(word: str) -> Ref:
    ref = parse_ref(word)
    if not ref.must_land:
        hint = "give a commit id, pr:123, a URL or a CVE id; `fork checkout` is for your own patch"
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
        "Left-out": ", ".join(
            left_out[:LEFT_OUT_NAMED] + ["..."] * (len(left_out) > LEFT_OUT_NAMED)
        ),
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
