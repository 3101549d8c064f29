"""Which security ids a commit names, and which commits upstream ties an id to."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from fork.errors import Undetermined
from fork.git.commits import Commit, CommitChanges, read_changes, read_history
from fork.git.objects import ObjectReader
from fork.git.repository import Repository
from fork.history.content.file_versions import Versions, differences, telling
from fork.history.content.fix import blobs_of, is_note, rank
from fork.history.index import messages
from fork.history.index.graph import Graph
from fork.history.model import short
from fork.overlay.security_ids import claimed_ids, ids_in

_MORE_NOTES = r"(?i)(?:^|/)(?:\d+-release-?notes|history|security)(?:\.md|\.rst|\.txt)?$"
_VERSION_LINE = rb"(?i)version|[0-9]\.[0-9]"
_STATEMENT = rb"\W*(?:if|elif|else|while|return|raise|throw|assert)"  # lines have no spaces
_BLAMED = r"(?i)\b(?:introduced|added|caused|broken|since)(?:\s+(?:in|by|with|commit|PR))*\s+\S+"
_ENTRY_START = r"\n\s*\n|\n(?=[ \t]*[-*+o] )"
_CITED = r"(?:#|/pull/|:pr:`)([0-9]+)\b|\b((?=[0-9]*[a-f])[0-9a-f]{7,64})\b"
_YEARS_EARLY = 2  # a fix may be committed that long before the year in its CVE id
_MOST_LISTED = 5


def notes_of(changes: CommitChanges) -> CommitChanges:
    return {p: c for p, c in changes.items() if is_note(p) or re.search(_MORE_NOTES, p)}


def code_of(changes: CommitChanges) -> CommitChanges:
    return {path: change for path, change in changes.items() if is_shipped_code(path)}


def is_shipped_code(path: str) -> bool:
    """Neither tests, docs nor notes."""
    return not rank(path) and not re.search(_MORE_NOTES, path)


def named_ids(commit: Commit, changes: CommitChanges, versions: Versions) -> list[str]:
    """The ids in its message, and those that it brings to the release notes."""
    entries = _new_entries(changes, versions) if len(commit.parents) < 2 else ()
    said = ids_in(f"{commit.subject}\n{commit.body}")
    return list(dict.fromkeys([*said, *(each for each, _ in entries)]))


def fixed_ids(commit: Commit, changes: CommitChanges, versions: Versions) -> list[str]:
    """The ids that a commit says it fixes: by its message, or by one entry in the notes. Several
    entries are a release's, and its other changes may be about any of them."""
    if not changes_code(changes, versions) or messages.has_revert_title(commit):
        return []
    entries = dict(_new_entries(changes, versions))
    noted = entries if len(set(entries.values())) == 1 else {}
    own = [each for each, text in noted.items() if each in claimed_ids(text, "")]
    return list(dict.fromkeys([*claimed_ids(messages.title_of(commit), commit.body), *own]))


def changes_code(changes: CommitChanges, versions: Versions) -> bool:
    """False for docs and tests, and for a release: notes, and a new version number."""
    code = code_of(changes)
    if not code or not notes_of(changes):
        return bool(code)
    lines = (line for c in code.values() for _, line in telling(versions.changed_lines(c)))
    return any(re.match(_STATEMENT, line) or not re.search(_VERSION_LINE, line) for line in lines)


def ids_fixed_by(repository: Repository, commits: Sequence[Commit]) -> list[str]:
    changes = read_changes(repository, commits)
    with ObjectReader(repository) as objects:
        versions = Versions(objects)
        _fetch(versions, map(notes_of, changes.values()), repository)
        return [each for c in commits for each in fixed_ids(c, changes[c.oid], versions)]


def tied_commits(
    repository: Repository, security_id: str, versions: Versions, tips: Sequence[str] = ()
) -> list[Commit]:
    """The commits that fix an id, oldest first. Of a commit and its picks, it gives the one on the
    first of `tips`, or else on main. Raises if upstream ties none to it."""
    preferred = [*tips, *filter(None, [repository.default_branch])]
    graph = Graph(read_history(repository, [*preferred, *repository.tags.values()]))
    commits = graph.commits.values()
    naming = [c for c in commits if security_id in ids_in(f"{c.subject}\n{c.body}")]
    # A merge that repeats the id of a commit within it is no second fix.
    naming = [c for c in naming if not any(_merges(graph, c, other) for other in naming)]
    tied = _fixing(repository, security_id, naming, versions)
    if not tied:
        noting, cited = _from_notes(repository, graph, security_id, versions)
        naming += noting
        tied = _fixing(repository, security_id, noting, versions) or cited
    if not tied:
        raise Undetermined(
            f"upstream ties {security_id} to no commit, in its messages or its release notes",
            details=[
                f"{short(c.oid)} only mentions it: {c.subject}" for c in naming[-_MOST_LISTED:]
            ],
            hint=f"find the commit in the advisory, then `fork add COMMIT --fixes {security_id}`",
        )
    return _one_copy_of_each(graph, tied, preferred)


def _merges(graph: Graph, merge: Commit, commit: Commit) -> bool:
    sides = [graph.contains(parent, commit.oid) for parent in merge.parents]
    return any(sides[1:]) and not sides[0]


def _fixing(
    repository: Repository, security_id: str, commits: list[Commit], versions: Versions
) -> list[Commit]:
    changes = read_changes(repository, commits)
    _fetch(versions, (each for each in changes.values() if notes_of(each)), repository)
    return [c for c in commits if security_id in fixed_ids(c, changes[c.oid], versions)]


def _from_notes(
    repository: Repository, graph: Graph, security_id: str, versions: Versions
) -> tuple[list[Commit], list[Commit]]:
    """The commits that write the id into the notes, and the commit that its entry there cites."""
    year = int(security_id[4:8]) - _YEARS_EARLY if security_id.startswith("CVE") else 1
    since = datetime(max(year, 1970), 1, 1, tzinfo=UTC).timestamp()
    recent = [c for c in graph.commits.values() if c.time >= since and len(c.parents) < 2]
    notes = {oid: notes_of(each) for oid, each in read_changes(repository, recent).items()}
    _fetch(versions, notes.values(), repository)
    noting, words = [], set()
    for commit in recent:
        for found, entry in _new_entries(notes[commit.oid], versions):
            if found == security_id:
                noting.append(commit)
                if claimed_ids(entry, "") == [security_id]:
                    words.update(re.findall(_CITED, re.sub(_BLAMED, "", entry)))
    numbers, ids = ({word[side] for word in words} - {""} for side in (0, 1))
    named = set(repository.find_commits(ids).values())
    cited = [
        c for c in graph.commits.values() if c.oid in named or messages.own_number(c) in numbers
    ]
    is_one_change = len({_title(commit) for commit in cited}) == 1
    return noting, cited if is_one_change else []


def _fetch(versions: Versions, changes: Iterable[CommitChanges], repository: Repository) -> None:
    blobs = {blob for each in changes for blob in blobs_of(each.values())}
    if repository.remote and repository.lacking(blobs):
        versions.objects.fetch(blobs)


def _new_entries(changes: CommitChanges, versions: Versions) -> Iterator[tuple[str, str]]:
    """Each id that a commit brings to the notes, with the text of its entry."""
    sides = [versions.of(change) for change in notes_of(changes).values()]
    for before, after in sides:
        for _, (data, start, end) in differences(before.data, after.data):
            text = data[start:end].decode(errors="replace")
            for entry in re.split(_ENTRY_START, text) if ids_in(text) else ():
                for found in ids_in(entry):
                    digits = found.partition("-")[2].encode()
                    if not any(digits in old.data.lower() for old, _ in sides):
                        yield found, entry


def _one_copy_of_each(graph: Graph, commits: list[Commit], tips: list[str]) -> list[Commit]:
    """Each line has its own copies, perhaps under other titles. So this takes those of the first
    line that has any, and of the later `tips` only what was written after them."""
    chosen: list[Commit] = []
    for tip in tips:
        titles, newest = set(map(_title, chosen)), max((c.author_time for c in chosen), default=0)
        on_line = [commit for commit in commits if graph.contains(tip, commit.oid)]
        later = [c for c in on_line[len(chosen) :] if c.author_time > newest]
        chosen += [c for c in later if _title(c) not in titles]
    last = commits[-1].oid
    return chosen or [commit for commit in commits if graph.contains(last, commit.oid)]


def _title(commit: Commit) -> str:
    return messages.plain_title(messages.title_of(commit))
