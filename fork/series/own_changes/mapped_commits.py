"""What a patch's mapped commits do to its files, under whatever names they know them by."""

import shlex
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from itertools import compress
from posixpath import basename
from typing import TypeVar

from fork.errors import BadInput, Refused
from fork.git.commits import Change, CommitChanges, read_changes, read_commits
from fork.git.files import File
from fork.git.objects import ObjectReader
from fork.git.repository import MissingObjects, Repository
from fork.history.content.file_versions import Version, Versions, code_lines
from fork.history.content.fix import is_note, is_same_kind, renames
from fork.history.model import short
from fork.history.refs.by_content import BY_CONTENT
from fork.history.refs.resolve import Resolved
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay
from fork.patching.apply.in_memory import try_patch, updated
from fork.patching.model import FileDiff, Patch
from fork.series.own_changes.parts import telling
from fork.series.patches import stored_patches

T = TypeVar("T")
Claim = tuple[Patch, Sequence[str]]  # a patch, and the commits that are said to be its fix

_SAME_CODE = 0.5  # of a section's lines; git asks as much of a rename
_MOST_CANDIDATES = 200  # of a commit's files, so that a sweeping commit costs no more than this
_MOST_FETCHES = 2  # the second is for the files that the first showed to be renamed


class MappedCommits:
    """Some upstream commits, read once, to be compared with the patches that are mapped to them."""

    def __init__(self, repository: Repository, versions: Versions, oids: Collection[str]) -> None:
        self.repository, self.versions = repository, versions
        self._commits = read_commits(repository, oids)
        self._changes = read_changes(repository, self._commits.values())

    def counterparts(
        self, patch: Patch, section: FileDiff, oid: str
    ) -> list[tuple[Version, Version]]:
        """The section's file, and the file that has its code there, before and after the commit."""
        changes, path = self._changes[oid], section.paths[0]
        found = [self._across_rename(changes, path, section)] if path in changes else []
        others = [
            other
            for other in changes
            if other not in patch.paths
            and (is_same_kind(other, path) or basename(other) == basename(path))
        ]
        others.sort(key=lambda other: basename(other) != basename(path))
        if others and (home := self._home(section, oid, others[:_MOST_CANDIDATES])):
            found.append(self._across_rename(changes, home, section))
        return [self.versions.of(change) for change in found]

    def is_exactly(self, patch: Patch, oid: str) -> bool:
        """Whether the patch turns its files before the commit into what they are after it."""
        changes = self._changes[oid]
        if not patch.paths <= changes.keys():
            return False
        before, after = (
            {p: File(self.versions[e].data, e.mode) for p in patch.paths if (e := changes[p][side])}
            for side in (0, 1)
        )
        applied = try_patch(patch, before)
        return applied is not None and updated(before, applied.changes) == after

    def has(self, oid: str, path: str) -> bool:
        return self.versions.objects.entry(oid, path) is not None

    def share_with(self, patch: Patch, oids: Iterable[str]) -> bool:
        """Whether any of the commits changes a file of the patch. Every commit may touch the
        release notes, so those count only for a patch that has nothing else."""
        sections = [s for s in patch.diffs if not is_note(s.paths[0])] or patch.diffs
        pairs = [(section, oid) for oid in oids for section in sections]
        return any(
            path in self._changes[oid] for section, oid in pairs for path in section.paths
        ) or any(self.counterparts(patch, *pair) for pair in pairs)

    def _across_rename(self, changes: CommitChanges, path: str, section: FileDiff) -> Change:
        old, new = changes[path]
        if (old and new) or section.old.path is None or section.new.path is None:
            return changes[path]
        for heir, source in renames(changes, self.versions).items():
            if path in (heir, source):
                return Change(changes[source].old, changes[heir].new)
        return changes[path]

    def _home(self, section: FileDiff, oid: str, others: Sequence[str]) -> str | None:
        """The one of `others` that has more of the section's code than its own file does."""
        path, is_new = section.paths[0], section.old.path is None
        text = b"".join(line for h in section.hunks for line in (h.new if is_new else h.old))
        lines = set(telling(code_lines(text)))
        at = oid if is_new else next(iter(self._commits[oid].parents), oid)
        entry = self.versions.objects.entry(at, path)
        if not lines:
            return others[0] if not entry and basename(others[0]) == basename(path) else None

        def likeness(version: Version) -> float:
            return len(lines & version.code.distinct) / len(lines)

        if (here := likeness(self.versions[entry])) == 1:
            return None
        changes = self._changes[oid]
        scores = {
            other: likeness(self.versions[changes[other].new if is_new else changes[other].old])
            for other in others
        }
        best = max(scores, key=scores.__getitem__)
        return best if scores[best] >= _SAME_CODE and scores[best] > here else None


def ask_commits(
    repository: Repository,
    claims: Sequence[Claim],
    question: Callable[[MappedCommits, Patch, Sequence[str]], T],
) -> list[T | None]:
    """An answer for each claim; None where the file contents that it rests on cannot be had."""
    if not claims:
        return []
    answers: dict[int, T] = {}
    with ObjectReader(repository) as objects:
        versions = Versions(objects)
        commits = MappedCommits(repository, versions, {oid for _, oids in claims for oid in oids})
        for fetches_left in range(_MOST_FETCHES, -1, -1):
            for at in [at for at in range(len(claims)) if at not in answers]:
                misses = versions.misses
                with suppress(MissingObjects):
                    answer = question(commits, *claims[at])
                    if versions.misses == misses:
                        answers[at] = answer
            if not (fetches_left and objects.missed and objects.fetch()):
                break
    return [answers.get(at) for at in range(len(claims))]


def unrelated(
    overlay: Overlay, repository: Repository, claims: Sequence[Claim]
) -> list[bool | None]:
    """For each claim: do the commits share nothing with the patch, so that they are not its fix?

    A patch may have lost upstream's part in a bump, or been moved to other files in `add`, so the
    ledger is asked before the answer is yes.
    """

    def answer(commits: MappedCommits, patch: Patch, oids: Sequence[str]) -> bool:
        return not (commits.share_with(patch, oids) or _once_shared(overlay, commits, patch, oids))

    return ask_commits(repository, claims, answer)


def stray_refs(
    overlay: Overlay, repository: Repository, mapped: Sequence[tuple[Patch, Resolved]]
) -> list[tuple[Patch, Refused]]:
    """A complaint for each ref that is mapped to a patch with which it shares nothing."""
    claims = [(patch, [commit.oid for commit in found.commits]) for patch, found in mapped]
    answers, strays = unrelated(overlay, repository, claims), []
    for patch, found in compress(mapped, answers):
        complaint = Refused(
            f"{found.ref.text} shares no file with {patch.name}, so it is not its fix",
            details=[f'it is {short(found.head)} "{found.title}"'],
            hint=f"name the right commit with `fork map {shlex.quote(patch.name)} REF`; write "
            "watch=REF for a change that is only related, and `none` for a patch of your own",
            file=overlay.map.label,
            line=overlay.map.line(patch.name),
        )
        strays.append((patch, complaint))
    return strays


def addition_of(ledger: Ledger, name: str) -> Event | None:
    """The event in which `add` made the patch."""
    return next((e for e in reversed(ledger.events) if (e.kind, e.patch) == ("added", name)), None)


def is_mapped_by_content(overlay: Overlay, ledger: Ledger, name: str) -> bool:
    """Whether all that ties the patch to its commits is `adopt`'s match of their lines."""
    added = addition_of(ledger, name)
    if not (added and (added.reason or "").startswith(f"adopted; {BY_CONTENT}")):
        return False
    entry = added.entry_for(name)
    return bool(entry and set(entry.refs).intersection(map(str, overlay.map.refs(name))))


def _once_shared(
    overlay: Overlay, commits: MappedCommits, patch: Patch, oids: Sequence[str]
) -> bool:
    ledger = Ledger(overlay, tolerant=True)
    added = addition_of(ledger, patch.name)
    if added and (entry := added.entry_for(patch.name)) and set(entry.commits) & set(oids):
        return True
    series = (stored for event in ledger.events if event.before for stored in event.before.series)
    for stored in {stored for stored in series if stored.name == patch.name}:
        with suppress(BadInput):  # `check` reports what the ledger has lost
            if commits.share_with(stored_patches(ledger, [stored])[0], oids):
                return True
    return False
