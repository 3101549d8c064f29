"""Knows a patch's commit again after it has lost its Fork-Patch line, as by `git commit --amend -m`
or a fixup. The clone still has the commit as it was."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from fork.git.commits import Commit
from fork.git.repository import Repository
from fork.series.branch.commits import Footprint, holds_all


class FormerCommit(NamedTuple):
    """It stood for one version of a patch, and is on the branch no more."""

    commit: Commit
    patch: str
    digest: str


def rewritten_from(
    repository: Repository,
    commits: Sequence[Commit],
    former: Sequence[FormerCommit],
    named: Collection[str],
) -> dict[str, list[FormerCommit]]:
    """For each commit, those that were amended or squashed to make it; of one patch's versions,
    the nearest. `named` are the commits that still say which patch they continue."""
    if not (commits and former):
        return {}
    marks = _footprints(repository, [*commits, *(each.commit for each in former)])
    found = {}
    for commit in commits:
        own, is_named = marks[commit.oid], commit.oid in named
        sources = [] if is_named else [e for e in former if _is_amended(e.commit, commit, marks)]
        if is_named or sources:
            sources += [each for each in former if holds_all(own, marks[each.commit.oid])]
        distance = {each.commit.oid: len(own ^ marks[each.commit.oid]) for each in sources}
        found[commit.oid] = [
            each
            for each in sources
            if distance[each.commit.oid]
            == min(distance[other.commit.oid] for other in sources if other.patch == each.patch)
        ]
    return found


def _is_amended(old: Commit, new: Commit, marks: Mapping[str, Footprint]) -> bool:
    """An amend keeps the date. A commit that was undone and made again may keep its subject."""
    shared = marks[old.oid] & marks[new.oid]
    is_unread = not (marks[old.oid] and marks[new.oid])
    shares_a_line = is_unread or any(line for _, line in shared)
    if old.author_time == new.author_time:
        return shares_a_line or (bool(shared) and old.parents == new.parents)
    return shares_a_line and old.subject == new.subject


def _footprints(repository: Repository, commits: Sequence[Commit]) -> dict[str, Footprint]:
    """Empty for a commit whose files a partial clone lacks."""
    oids = dict.fromkeys(commit.oid for commit in commits)
    command = ("diff-tree", "--stdin", "-p", "-U0", "--no-renames")
    stdin = "".join(f"{oid}\n" for oid in oids).encode()
    marks: dict[str, set[tuple[str, bytes]]] = defaultdict(set)
    oid = path = ""
    for line in repository.sandbox.run(*command, stdin=stdin, ok=None).stdout.split(b"\n"):
        if (text := line.decode(errors="replace")) in oids:
            oid = text
        elif text.startswith("diff --git "):
            path = text
            marks[oid].add((path, b""))
        elif re.match(rb"(?!--- |\+\+\+ )[-+].*\w", line):
            marks[oid].add((path, line))
    return {oid: frozenset(marks[oid]) for oid in oids}
