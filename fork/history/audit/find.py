"""Audits many patches at once, in a few fetches."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from fork.errors import GET_CONTENTS_HINT, Undetermined
from fork.git.commits import Commit, read_changes, read_commits
from fork.git.objects import ObjectReader
from fork.git.repository import Repository
from fork.history.audit.edits import EditReader
from fork.history.audit.followups import FollowUp, FollowUpFinder
from fork.history.audit.holdings import Holdings
from fork.history.audit.model import Audit, AuditDoubt, AuditFinding, AuditKind, Backport
from fork.history.audit.outdated import outdated
from fork.history.audit.release_line import lines_of
from fork.history.content.file_versions import Versions
from fork.history.content.fix import Fix, blobs_of
from fork.history.decide.finding import FixCheck, commits_to_find
from fork.history.index.commits import CommitIndex, graph_around
from fork.history.index.messages import title_of
from fork.history.refs.resolve import Resolved, resolve_all
from fork.history.refs.security import changes_code, fixed_ids, named_ids, notes_of
from fork.overlay.upstream_map import Ref

# Each gets every version of the files that the pass before it asked for. A follow-up may bring new
# files, so the last gets every file of their kinds.
_BLOB_FETCHES = 4
_MISSING = "the file contents that would tell are missing"

_Resolutions = Mapping[Ref, Resolved | Undetermined]


def audit_fixes(
    repository: Repository,
    backports: Sequence[Backport],
    pin: str,
    *,
    include: Sequence[str] = (),
    only: Collection[str] | None = None,
    security: bool = True,
) -> Audit:
    """What a fork of `backports` on the commit `pin` lacks. `only` names the patches to judge."""
    if repository.is_shallow:
        hint = "run `git fetch --unshallow --tags` in it"
        return Audit(doubts=[AuditDoubt(None, f"{repository.url} is a shallow clone", hint)])
    refs = {ref: None for each in backports for ref in each.refs if ref.kind != "none"}
    resolutions = resolve_all(
        repository, [r for r in refs if not (r.watch and r.kind == "security")]
    )
    lines = lines_of(repository, pin)
    with ObjectReader(repository) as objects:
        index = _read_history(repository, Versions(objects), resolutions, [pin, *lines])
        edits = EditReader(index.versions)
        for fetches_left in range(_BLOB_FETCHES, -1, -1):
            auditor = _Auditor(index, edits, pin, lines, backports, resolutions, include)
            audit = auditor.run(only, security=security)
            if not (objects.missed and fetches_left and repository.remote):
                break
            objects.fetch(auditor.blobs_to_fetch(everywhere=fetches_left == 1))
    if repository.default_branch not in repository.branches.values():
        hint = "name a clone that has upstream's branches, or upstream's URL"
        audit.doubts.append(AuditDoubt(None, f"{repository.url} has no main branch", hint))
    return audit


def _read_history(
    repository: Repository, versions: Versions, resolutions: _Resolutions, tips: list[str]
) -> CommitIndex:
    fixes = [found for found in resolutions.values() if isinstance(found, Resolved)]
    commits = [commit for fix in fixes if not fix.ref.watch for commit in commits_to_find(fix)]
    graph = graph_around(repository, [*commits, *read_commits(repository, tips).values()], tips)
    index = CommitIndex(repository, graph, versions)
    index.load([*graph.between(None, *tips), *(graph.commits[commit.oid] for commit in commits)])
    return index


class _Auditor:
    """One pass, with the blobs that are here."""

    def __init__(
        self,
        index: CommitIndex,
        edits: EditReader,
        pin: str,
        lines: Mapping[str, str],
        backports: Sequence[Backport],
        resolutions: _Resolutions,
        include: Sequence[str],
    ) -> None:
        self._index, self._edits, self._pin, self._lines = index, edits, pin, lines
        self._backports, self._resolutions = backports, resolutions
        open_pulls = (r for r in resolutions.values() if isinstance(r, Resolved) and r.is_open)
        net = read_changes(index.repository, [c for r in open_pulls for c in commits_to_find(r)])
        self._fixes = {
            each.name: FixCheck(index, self._resolved(each), each.edits, net).fixes
            for each in backports
        }
        mapped = (fix for fixes in self._fixes.values() for fix in fixes)
        self._holdings = Holdings(index, edits, pin, backports, mapped, include)
        self._finder = FollowUpFinder(index, edits, self._holdings, lines)
        self._files = self._finder.trail.files_read

    def run(self, only: Collection[str] | None, *, security: bool) -> Audit:
        audit, versions = Audit(lines=list(self._lines.values())), self._index.versions
        for backport in (each for each in self._backports if only is None or each.name in only):
            misses = versions.misses
            found = list(self._judge(backport))
            audit.doubts += self._unresolved(backport)
            if versions.misses > misses:  # a missing file reads as empty, so these are guesses
                audit.doubts.append(AuditDoubt(backport.name, _MISSING, GET_CONTENTS_HINT))
            else:
                audit.found += found
        misses = versions.misses
        found = list(self._security({each.commit for each in audit.found})) if security else []
        if versions.misses > misses:
            audit.doubts.append(
                AuditDoubt(None, f"for security ids, {_MISSING}", GET_CONTENTS_HINT)
            )
        else:
            audit.found += found
        return audit

    def blobs_to_fetch(self, *, everywhere: bool) -> set[str]:
        index = self._index
        paths = self._files | (index.files_like(self._files) if everywhere else set())
        at_pin = index.repository.list_tree(self._pin, paths).values()
        fixes = (fix for each in self._fixes.values() for fix in each)
        own = blobs_of(change for fix in fixes for change in fix.changes.values())
        return own | index.every_version(paths) | {each.oid for each in at_pin if each.is_blob}

    def _resolved(self, backport: Backport, *, watched: bool = False) -> list[Resolved]:
        found = (self._resolutions.get(ref) for ref in backport.refs if ref.watch == watched)
        return [each for each in found if isinstance(each, Resolved)]

    def _unresolved(self, backport: Backport) -> Iterator[AuditDoubt]:
        own = [ref for ref in backport.refs if not ref.watch]
        if not own:
            hint = f"run `fork map {backport.name} REF`, with `none` for a patch of your own"
            yield AuditDoubt(backport.name, "no upstream commit is mapped to it", hint, True)
        for ref in own:
            if isinstance(error := self._resolutions.get(ref), Undetermined):
                yield AuditDoubt(backport.name, error.message, error.hint, True)

    def _judge(self, backport: Backport) -> Iterator[AuditFinding]:
        fixes, resolved = self._fixes[backport.name], self._resolved(backport)
        if not fixes:
            return
        stale = outdated(self._index, self._edits, self._holdings, backport, resolved, self._lines)
        watched = self._watched([backport])
        for each in [*stale, *self._finder.find(fixes, self._same_id(backport, fixes), watched)]:
            yield self._finding(each, backport.name, [backport], watched)

    def _same_id(self, backport: Backport, fixes: list[Fix]) -> list[FollowUp]:
        """A fix for a hole may take several commits, in any order and in any files."""
        index = self._index
        claimed = (fixed_ids(f.commit, index.changes[f.commit.oid], index.versions) for f in fixes)
        if not (ours := set(backport.fixes).union(*claimed)):
            return []
        return [
            FollowUp(AuditKind.FOLLOWUP, commit, f"names {min(ours.intersection(ids))} too")
            for commit, ids in self._naming_ids()
            if ours.intersection(ids) and self._has_code(commit)
        ]

    def _security(self, reported: set[str]) -> Iterator[AuditFinding]:
        holdings, watched = self._holdings, self._watched(self._backports)
        naming = sorted(self._naming_ids(), key=lambda pair: pair[0].oid not in reported)
        known: list[tuple[Fix, list[str]]] = []
        accounted_for = {each for backport in self._backports for each in backport.fixes}
        for commit, ids in (pair for pair in naming if self._has_code(pair[0])):
            fix = holdings.as_fix(commit)
            self._files.update(fix.changes)
            accounted_for.update(ids)
            if any(set(ids) & set(theirs) and holdings.is_copy(fix, e) for e, theirs in known):
                continue
            known.append((fix, ids))
            if not (commit.oid in reported or holdings.series_has(fix) or holdings.pin_has(fix)):
                lead = FollowUp(AuditKind.SECURITY, commit, f"names {', '.join(ids)}")
                yield self._finding(lead, None, self._backports, watched)
        for commit, ids in naming:
            is_news = notes_of(self._index.changes[commit.oid]) and set(ids) - accounted_for
            if is_news and not holdings.pin_has(holdings.as_fix(commit)):
                accounted_for.update(ids)
                why = f"announces {', '.join(ids)}, but has no code to backport"
                lead = FollowUp(AuditKind.SECURITY, commit, why, "bump")
                yield self._finding(lead, None, self._backports, watched)

    def _has_code(self, commit: Commit) -> bool:
        changes = self._index.changes[commit.oid]
        self._files.update(code := self._holdings.concerning(commit))
        return bool(code) and changes_code(changes, self._index.versions)

    def _naming_ids(self) -> list[tuple[Commit, list[str]]]:
        """The commits beyond the pin that name security ids, those of its own line first."""
        found, misses = self._ids_beyond_the_pin
        self._index.versions.misses += misses  # so that each answer built on it is in doubt
        return found

    @cached_property
    def _ids_beyond_the_pin(self) -> tuple[list[tuple[Commit, list[str]]], int]:
        graph, misses = self._index.graph, self._index.versions.misses
        commits = {c.oid: c for tip in self._lines for c in graph.between(self._pin, tip)}
        naming = {oid: ids for oid, commit in commits.items() if (ids := self._ids_of(commit))}
        for merge in [commits[oid] for oid in naming if len(commits[oid].parents) > 1]:
            merged = graph.merged_by(merge)
            if {each for c in merged for each in naming.get(c.oid, ())} >= set(naming[merge.oid]):
                del naming[merge.oid]
        found = [(commits[oid], ids) for oid, ids in naming.items()]
        return found, self._index.versions.misses - misses

    def _ids_of(self, commit: Commit) -> list[str]:
        changes = self._index.changes[commit.oid]
        self._files.update(notes_of(changes))
        return named_ids(commit, changes, self._index.versions)

    def _watched(self, backports: Sequence[Backport]) -> list[str]:
        """The commits that `watch=` names, with all that they merge."""
        found = (each for backport in backports for each in self._resolved(backport, watched=True))
        commits = [commit for each in found for commit in each.commits]
        return [each.oid for c in commits for each in (c, *self._index.graph.merged_by(c))]

    def _finding(
        self, lead: FollowUp, patch: str | None, backports: Sequence[Backport], watched: list[str]
    ) -> AuditFinding:
        kind, commit, why, remedy = lead[:4]
        ids, index, holdings = self._ids_of(commit), self._index, self._holdings
        by_id = {ref.value for each in backports for ref in each.refs if ref.watch}
        # Dismissing a commit dismisses its picks.
        copies = (holdings.as_fix(index.graph.commits[o]) for o in watched if o in index.changes)
        is_dismissed = (
            commit.oid in watched
            or bool(ids and by_id.issuperset(ids))
            or any(holdings.is_copy(holdings.as_fix(commit), copy) for copy in copies)
        )
        is_in_pin = kind is AuditKind.REVERTED and index.graph.contains(self._pin, commit.oid)
        facts = ids, why, remedy, is_dismissed, is_in_pin
        return AuditFinding(kind, patch, commit.oid, title_of(commit), *facts)
