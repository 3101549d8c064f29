"""Works out the series that a line of commits stands for, and writes it into the overlay."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple

from msgspec.structs import replace

from fork.context import Context
from fork.errors import Refused
from fork.git.commits import Commit
from fork.git.files import Tree
from fork.git.repository import Repository
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay
from fork.overlay.series import SeriesEntry
from fork.overlay.upstream_map import Ref, parse_ref
from fork.patching.model import Patch
from fork.patching.parse.patch import read_patch
from fork.patching.rebase.series import steps_on
from fork.patching.write import diff_trees
from fork.series.branch.commits import (
    CommitFiles,
    Footprint,
    advance,
    footprint,
    holds_all,
    match_commits,
    new_patch,
    revised_patch,
    squashed_into,
)
from fork.series.branch.state import (
    KnownPatch,
)
from fork.series.fixes import entry_for
from fork.series.patches import next_name, remove_patch

_PICKED_FROM = re.compile(r"^\(cherry picked from commit ([0-9a-f]{7,64})\)$", re.MULTILINE)
# Each patch whose commit is gone, and the patch that took it in, if any.
Leaving = Mapping[str, str | None]


class ExportRow(NamedTuple):
    name: str
    change: Literal["unchanged", "changed", "added", "dropped"]
    reason: str


class ExportedPatch(NamedTuple):
    """A patch of the new series."""

    patch: Patch
    commit: Commit
    old: Patch | None
    split_from: str | None = None


class Exported(NamedTuple):
    rows: list[ExportRow]
    files: list[str]
    untracked: Sequence[str] = ()
    left_out: Sequence[Commit] = ()  # they change nothing
    warnings: Sequence[Refused] = ()


def plan(
    context: Context,
    repository: Repository,
    files: Tree,
    works: Sequence[CommitFiles],
    old: Mapping[str, Patch],
    continued: Sequence[KnownPatch],
    stale: Callable[[list[str]], Refused],
) -> tuple[list[ExportedPatch], Leaving]:
    """The new series, and the patches that leave. `files` are the pin's, and `continued` the
    patches that a commit may stand for."""
    commits, marks = [work.commit for work in works], _footprints(old, works)
    names = match_commits(commits, continued, marks)
    if gone := [name for name in names.values() if name not in old]:
        raise stale([f"{name} is no longer carried" for name in gone])
    taken = {*context.overlay.series.entries, *context.ledger.removed_patches()}
    steps = {step.patch.name: step for step in steps_on(old.values(), files)}
    known = {each.name: each for each in continued}
    entries = {}
    for work in works:
        commit = work.commit
        if name := names.get(commit.oid):
            patch = revised_patch(steps[name], known[name], work, files)
            entries[commit.oid] = ExportedPatch(patch, commit, old[name])
        else:
            taken.add(name := next_name(context.overlay, commit.subject, taken))
            patch = new_patch(repository, work, name, context.overlay.patch_path(name))
            sources = (source for source in old if holds_all(marks(source), marks(commit.oid)))
            entries[commit.oid] = ExportedPatch(patch, commit, None, next(sources, None))
        advance(files, work)
    hosts = {
        name: squashed_into(name, commits, marks) for name in old if name not in names.values()
    }
    leaving = {name: oid and entries[oid].patch.name for name, oid in hosts.items()}
    return list(entries.values()), leaving


def record(
    overlay: Overlay,
    ledger: Ledger,
    pin: str,
    entries: Sequence[ExportedPatch],
    leaving: Leaving,
    reason: str | None,
) -> list[ExportRow]:
    refs = {name: overlay.map.refs(name) for name in overlay.series.entries}
    fixes = {name: overlay.map.fixes(name) for name in overlay.series.entries}
    dropped = _drop(overlay, ledger, pin, leaving, reason)
    old_order = [entry.name for entry in overlay.series.carried]
    kept_order = [entry.patch.name for entry in entries if entry.old]
    moved = {name for name, was in zip(kept_order, old_order, strict=True) if name != was}
    rows = []
    for entry in entries:
        overlay.write(overlay.patch_path(entry.patch.name), entry.patch.data)
        if entry.old:
            if entry.old.data != entry.patch.data:
                ledger.keep(entry.old.data)
            rows.append(_revised_row(entry.old, entry.patch, entry.patch.name in moved))
        else:
            whole = entry.split_from or ""
            rows.append(
                _add(overlay, ledger, pin, entry, refs.get(whole, []), fixes.get(whole, []))
            )
    overlay.series.reorder([entry.patch.name for entry in entries])
    for name, host in leaving.items():
        if host:
            _inherit(overlay, host, refs[name])
            overlay.map.add_fixes(host, fixes[name] if overlay.map.refs(host) else ())
    return rows + dropped


def _drop(
    overlay: Overlay, ledger: Ledger, pin: str, leaving: Leaving, reason: str | None
) -> list[ExportRow]:
    lost = [name for name, host in leaving.items() if host is None]
    if lost and not (reason and reason.strip()):
        raise Refused(
            f"no commit is left of {', '.join(lost)}, and a patch leaves only on the record",
            hint="add `--reason TEXT` to drop it, as `fork drop` would, or bring the commit back",
        )
    before = ledger.keep_snapshot(pin) if leaving else None
    rows = []
    for name, host in leaving.items():
        why = f"squashed into {host}" if host else str(reason)
        patch_entry = replace(entry_for(overlay, name), reason=why)
        remove_patch(overlay, ledger, "dropped", patch_entry, commit=pin, reason=why, before=before)
        rows.append(ExportRow(name, "dropped", why))
    return rows


def _add(
    overlay: Overlay,
    ledger: Ledger,
    pin: str,
    entry: ExportedPatch,
    inherited: list[Ref],
    fixes: list[str],
) -> ExportRow:
    name, commit = entry.patch.name, entry.commit
    picked = [parse_ref(oid) for oid in _PICKED_FROM.findall(commit.body)[-1:]]
    refs = overlay.map.refs(name) or picked or inherited or [parse_ref("none")]
    overlay.series.insert(SeriesEntry(name))
    overlay.map.set(name, refs)
    overlay.map.add_fixes(name, fixes)
    why = f"split from {entry.split_from}" if entry.split_from else commit.subject
    patch_entry = replace(entry_for(overlay, name), reason=why)
    tag = overlay.config.upstream.tag
    ledger.append(Event("added", tag, pin, patch=name, reason=why, patches=[patch_entry]))
    origin = why if entry.split_from else "a new commit"
    return ExportRow(name, "added", f"{origin}; mapped to {' '.join(patch_entry.refs)}")


def _inherit(overlay: Overlay, host: str, refs: list[Ref]) -> None:
    """A backport that took in another may go only when upstream has both."""
    own = overlay.map.refs(host)
    if any(ref.must_land for ref in own):
        more = [ref for ref in refs if ref.kind != "none" and ref not in own]
        overlay.map.set(host, own + more)


def _revised_row(old: Patch, new: Patch, moved: bool) -> ExportRow:
    same_diffs = old.text[len(old.raw_header) :] == new.text[len(new.raw_header) :]
    differences = {
        "edited": old.edits() != new.edits(),
        "refreshed": old.edits() == new.edits() and not same_diffs,
        "reworded": old.raw_header != new.raw_header,
        "reordered": moved,
    }
    changes = ", ".join(word for word, shown in differences.items() if shown)
    return ExportRow(new.name, "changed" if changes else "unchanged", changes or "the same bytes")


def _footprints(
    old: Mapping[str, Patch], works: Sequence[CommitFiles]
) -> Callable[[str], Footprint]:
    by_commit = {work.commit.oid: work for work in works}

    @cache
    def marks(key: str) -> Footprint:
        if work := by_commit.get(key):
            diff = diff_trees(work.before, work.after)
            return footprint(read_patch(diff, name=f"commit {key[:12]}").edits() if diff else {})
        return footprint(old[key].edits() if key in old else {})

    return marks
