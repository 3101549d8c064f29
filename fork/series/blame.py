"""Names the upstream commits behind a conflict, and those that a backport needs."""

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from fork.git.files import Tree
from fork.git.repository import Repository
from fork.history.model import short
from fork.patching.model import Patch
from fork.patching.rebase.series import RebaseResult

_UPSTREAMS_SIDE = re.compile(rb"^<{7} upstream\r?\n(.*?)^={7}\r?$", re.MULTILINE | re.DOTALL)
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
    repository: Repository, outcomes: Sequence[RebaseResult], span: str
) -> dict[str, list[BlamedCommit]]:
    """For each conflicting patch, the commits in the range `span` that changed the contested
    lines; failing that, those that changed the contested files."""
    conflicting = [outcome for outcome in outcomes if outcome.how == "conflict"]
    touches = _touches(repository, span, {p for outcome in conflicting for p in outcome.conflicts})
    found = {}
    for outcome in conflicting:
        contested = {path: _contested_lines(outcome, path) for path in outcome.conflicts}
        nearby = [touch for touch in touches if touch.path in contested]
        exact = [touch for touch in nearby if _changed_lines(touch) & contested[touch.path]]
        found[outcome.patch.name] = list(dict.fromkeys(touch.by for touch in exact or nearby))
    return found


def blame_lines(lead: str, found: Sequence[BlamedCommit]) -> list[str]:
    older = [f"and {len(found) - _MOST_NAMED} older commits"] if len(found) > _MOST_NAMED else []
    return [f"{lead} {blamed}" for blamed in found[-_MOST_NAMED:]] + older


def prerequisites(
    repository: Repository, patch: Patch, written_for: Tree, applied_to: Tree, span: str
) -> dict[BlamedCommit, list[str]]:
    """A backport may merge cleanly, yet use names that its files lack here. Who brought them?"""
    lacking = {}
    for path, (added, _) in patch.edits().items():
        if path in written_for and path in applied_to:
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
    file = outcome.conflicts[path]
    sides = _UPSTREAMS_SIDE.findall(file.data) if file else []
    removed = outcome.patch.edits().get(path, ([], []))[1]
    lines = b"".join([*sides, *removed]).split(b"\n") if sides else []
    return {line for line in lines if re.search(rb"\w", line)}


def _names(source: bytes) -> set[bytes]:
    """Identifiers that could not be keywords or plain words."""
    words = re.findall(rb"[A-Za-z_]\w{2,}", _PROSE.sub(b" ", source))
    return {word for word in words if re.search(rb"_|.[A-Z]", word)}
