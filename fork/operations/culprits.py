"""Names the upstream commits behind a conflict."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fork.git.repository import Repository
from fork.patching.rebase import Outcome

_REGION = re.compile(rb"^<{7} upstream\r?\n(.*?)^={7}\r?$", re.MULTILINE | re.DOTALL)


class Culprit(NamedTuple):
    commit: str
    subject: str

    def __str__(self) -> str:
        return f"{self.commit[:9]} {self.subject}"


class _Touch(NamedTuple):
    by: Culprit
    path: str
    blobs: tuple[str, str]


def culprits(
    repository: Repository, outcomes: Sequence[Outcome], old: str, new: str
) -> dict[str, list[Culprit]]:
    """For each conflicting patch, the commits between the two that changed the contested lines;
    failing that, those that changed the contested files. Either may be the older, for a rollback.
    """
    conflicting = [outcome for outcome in outcomes if outcome.how == "conflict"]
    paths = sorted({path for outcome in conflicting for path in outcome.conflicts})
    touches = _touches(repository, old, new, paths) if paths and old != new else []
    oids = [oid for touch in touches for oid in touch.blobs if oid.strip("0")]
    blobs = repository.read_blobs(oids, missing_ok=True)
    found = {}
    for outcome in conflicting:
        nearby = [touch for touch in touches if touch.path in outcome.conflicts]
        exact = [t for t in nearby if _changed_lines(t, blobs) & _contested_lines(outcome, t.path)]
        found[outcome.patch.name] = list(dict.fromkeys(touch.by for touch in exact or nearby))
    return found


def _touches(repository: Repository, old: str, new: str, paths: list[str]) -> list[_Touch]:
    options = ("--reverse", "--no-merges", "--raw", "--no-abbrev", "--no-renames", "-z")
    log = repository.run("log", *options, "--format=%H %s", f"{old}...{new}", "--", *paths)
    fields, touches = iter(log.split(b"\0")[:-1]), []
    by = Culprit("", "")
    for field in fields:
        if field.lstrip(b"\n").startswith(b":"):
            before, after = field.decode().split()[2:4]
            touches.append(_Touch(by, os.fsdecode(next(fields)), (before, after)))
        else:
            by = Culprit(*field.decode(errors="replace").strip().partition(" ")[::2])
    return touches


def _changed_lines(touch: _Touch, blobs: Mapping[str, bytes]) -> set[bytes]:
    before, after = (Counter(blobs.get(oid, b"").split(b"\n")) for oid in touch.blobs)
    return set((before - after) + (after - before))


def _contested_lines(outcome: Outcome, path: str) -> set[bytes]:
    """Upstream's side of each conflict, and the lines that the patch meant to replace."""
    file = outcome.conflicts[path]
    sides = _REGION.findall(file.data) if file else []
    removed = outcome.patch.edits().get(path, ([], []))[1]
    lines = b"".join([*sides, *removed]).split(b"\n") if sides else []
    return {line for line in lines if re.search(rb"\w", line)}
