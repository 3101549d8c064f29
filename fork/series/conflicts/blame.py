"""Names the upstream commits behind a conflict, and those that a backport needs."""

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from fork.git.files import File, Tree
from fork.git.repository import Repository
from fork.history.model import short
from fork.patching.model import Patch
from fork.patching.rebase.close.names import LostNames
from fork.patching.rebase.series import RebaseResult
from fork.series.backports.file_roles import role_of

_REGION = rb"(?ms)^<{7} upstream\r?\n(.*?)^={7}\r?\n(.*?)^>{7} "
_PROSE = re.compile(rb'""".*?"""|/\*.*?\*/|(?://|#(?![a-z]))[^\n]*|"[^"\n]*"', re.DOTALL)
_MOST_NAMED = 8  # the newest; a longer list would bury the conflict itself


class BlamedCommit(NamedTuple):
    commit: str
    subject: str

    def __str__(self) -> str:
        return f"{short(self.commit)} {self.subject}"


class _Touch(NamedTuple):
    """One commit's change to one file."""

    by: BlamedCommit
    path: str
    before: bytes
    after: bytes


def blame_conflicts(
    repository: Repository, outcomes: Sequence[RebaseResult], span: str, *, exact: bool = False
) -> dict[str, list[BlamedCommit]]:
    """For each conflicting patch, the commits in the range `span` that changed the contested
    lines; failing that, and unless `exact`, those that changed the contested files."""
    conflicting = [outcome for outcome in outcomes if outcome.how == "conflict"]
    touches = _touches(repository, span, {p for outcome in conflicting for p in outcome.conflicts})
    found = {}
    for outcome in conflicting:
        contested = {path: _contested_lines(outcome, path) for path in outcome.conflicts}
        nearby = [touch for touch in touches if touch.path in contested]
        causes = [touch for touch in nearby if _changed_lines(touch) & contested[touch.path]]
        causes = causes if causes or exact else nearby
        found[outcome.patch.name] = list(dict.fromkeys(touch.by for touch in causes))
    return found


def blame_lines(lead: str, found: Sequence[BlamedCommit]) -> list[str]:
    older = [f"and {len(found) - _MOST_NAMED} older commits"] if len(found) > _MOST_NAMED else []
    return [f"{lead} {blamed}" for blamed in found[-_MOST_NAMED:]] + older


def regions_of(conflict: RebaseResult, path: str) -> list[tuple[bytes, bytes]]:
    """Upstream's side and the patch's, for each marked region of the file."""
    file = conflict.conflicts[path]
    return re.findall(_REGION, file.data) if file else []


def worded(text: bytes) -> set[bytes]:
    """The lines that have a word, without their indentation."""
    return {line.strip() for line in text.split(b"\n") if re.search(rb"\w", line)}


def needed_by_conflict(
    repository: Repository, conflict: RebaseResult, pin: str, base: str, renames: Mapping[str, str]
) -> list[BlamedCommit]:
    """The commits up to `base` that wrote what a backport's code changes or uses, and `pin` lacks.
    `renames` lead from the one to the other."""
    later_names = {ours: theirs for theirs, ours in renames.items()}
    absent: dict[str, set[bytes]] = {}
    for path, file in conflict.conflicts.items():
        if role_of(path, file.data if file else b"") == "code":
            absent[later_names.get(path, path)] = _absent_lines(conflict, path)
            for home in LostNames(repository, base, pin).homes(path, conflict.lacking):
                absent.setdefault(home, set())
    touches = _touches(repository, f"{pin}..{base}", absent)
    authors: dict[tuple[str, bytes], BlamedCommit] = {}
    for touch in touches:
        written = absent[touch.path] & (worded(touch.after) - worded(touch.before))
        brought = set(conflict.lacking) & (_words(touch.after) - _words(touch.before))
        # A line is its last writer's, and a name its first's.
        authors |= {(touch.path, line): touch.by for line in written}
        authors = {("", name): touch.by for name in brought} | authors
    return [by for by in dict.fromkeys(touch.by for touch in touches) if by in authors.values()]


def _absent_lines(conflict: RebaseResult, path: str) -> set[bytes]:
    """Of the lines that the patch changes, those that are not there. If it only adds lines, and
    the pin has nothing in that place: the lines among which they go."""
    base, ours, _ = conflict.sides[path]
    absent = worded(base.data if base else b"") - worded(ours.data if ours else b"")
    hunks = [hunk for diff in conflict.patch.diffs for hunk in diff.hunks]
    if changed := absent & worded(b"".join(line for hunk in hunks for line in hunk.removed)):
        return changed
    context = absent & worded(b"".join(line for hunk in hunks for line in hunk.old))
    places = (theirs for side, theirs in regions_of(conflict, path) if not worded(side))
    return context & worded(b"".join(places)) if ours else context


def prerequisites(
    repository: Repository, patch: Patch, written_for: Tree, applied_to: Tree, span: str
) -> dict[BlamedCommit, list[str]]:
    """A backport may merge cleanly, yet use names that its files lack here. Who brought them?"""
    lacking = {}
    for path, (added, _) in patch.edits().items():
        is_code = role_of(path, written_for.get(path, File(b"")).data) == "code"
        if path in written_for and path in applied_to and is_code:
            used = _names(b"".join(added)) & _names(written_for[path].data)
            if names := used - _names(applied_to[path].data):
                lacking[path] = names
    found: dict[BlamedCommit, list[str]] = {}
    for touch in _touches(repository, span, lacking):
        if brought := lacking[touch.path] & (_names(touch.after) - _names(touch.before)):
            found.setdefault(touch.by, []).extend(sorted(name.decode() for name in brought))
    return found


def _touches(repository: Repository, span: str, paths: Collection[str]) -> list[_Touch]:
    if not paths:
        return []
    options = ("--reverse", "--no-merges", "--raw", "--no-abbrev", "--no-renames", "-z")
    log = repository.run("log", *options, "--format=%H %s", span, "--", *sorted(paths))
    fields, rows = iter(log.split(b"\0")[:-1]), []
    by = BlamedCommit("", "")
    for field in fields:
        if field.lstrip(b"\n").startswith(b":"):
            rows.append((by, os.fsdecode(next(fields)), field.decode().split()[2:4]))
        else:
            by = BlamedCommit(*field.decode(errors="replace").strip().partition(" ")[::2])
    oids = [oid for _, _, sides in rows for oid in sides if oid.strip("0")]
    blobs: Mapping[str, bytes] = repository.read_blobs(oids, missing_ok=True)
    return [_Touch(by, path, *(blobs.get(oid, b"") for oid in sides)) for by, path, sides in rows]


def _changed_lines(touch: _Touch) -> set[bytes]:
    before, after = Counter(touch.before.split(b"\n")), Counter(touch.after.split(b"\n"))
    return set((before - after) + (after - before))


def _contested_lines(outcome: RebaseResult, path: str) -> set[bytes]:
    """Upstream's side of each conflict, and the lines that the patch meant to replace."""
    sides = [ours for ours, _ in regions_of(outcome, path)]
    removed = outcome.patch.edits().get(path, ([], []))[1]
    lines = b"".join([*sides, *removed]).split(b"\n") if sides else []
    return {line for line in lines if re.search(rb"\w", line)}


def _words(source: bytes) -> set[bytes]:
    return set(re.findall(rb"\w+", source))


def _names(source: bytes) -> set[bytes]:
    """Identifiers that could not be keywords or plain words."""
    words = re.findall(rb"[A-Za-z_]\w{2,}", _PROSE.sub(b" ", source))
    return {word for word in words if re.search(rb"_|.[A-Z]", word)}
