"""Answers, for many fixes at once: is this fix in this release?"""

from collections.abc import Sequence

from msgspec.structs import replace

from fork.errors import Undetermined
from fork.git.commits import CommitChanges, read_changes
from fork.git.objects import ObjectReader
from fork.git.repository import Repository
from fork.history.content.file_versions import Versions
from fork.history.content.fix import Fix, blobs_of, is_same_kind
from fork.history.decide.finding import FixCheck, commits_to_find
from fork.history.index.commits import CommitIndex, graph_around
from fork.history.index.tags import TagsByDate
from fork.history.model import Finding, History, Question
from fork.history.refs.resolve import Resolved, Resolver
from fork.history.tag_names import is_on_track

# For refs and file contents together. The first fetch of contents gets every version of the fixes'
# files, the next the files that code moved to, and the last every file that it could have moved to.
_MOST_FETCHES = 3
_FEW_FIXES = 3  # for so few, searching the messages is quicker than indexing them all
_UNMAPPED = ("no upstream commit is mapped to it", "name one with `fork map PATCH REF`")


def find_fixes(
    repository: Repository,
    questions: Sequence[Question],
    target: str,
    *,
    brief: bool = False,
    fetches: int = _MOST_FETCHES,
    track: str | None = None,
) -> list[Finding]:
    """One finding for each question, at the commit `target`.

    `brief` leaves out the first tag, watched changes and notices. Allowing more `fetches` puts off
    the last one, which can be large. The first tag is one of `track`, unless `target` is off it.
    """
    names = [name for name, oid in repository.tags.items() if oid == target] if track else []
    if names and not any(is_on_track(name, track) for name in names):
        track = None
    own = [Question([r for r in q.refs if not r.watch], q.carried) for q in questions]
    watched = list({r: None for q in questions for r in q.refs if r.watch and not brief})
    asked = own + [Question([ref]) for ref in watched]
    findings = _find_with_fetches(repository, asked, target, brief, fetches, track)
    notices = {
        ref: f"{ref} is {finding.history}: {finding.evidence[0]}"
        for ref, finding in zip(watched, findings[len(own) :], strict=True)
    }
    return [
        replace(finding, notices=(*(notices[r] for r in q.refs if r in notices), *finding.notices))
        for q, finding in zip(questions, findings, strict=False)
    ]


def _find_with_fetches(
    repository: Repository,
    questions: list[Question],
    target: str,
    brief: bool,
    fetches: int,
    track: str | None,
) -> list[Finding]:
    """Answer with the blobs that are here; if some were missing, fetch them and answer again."""
    remote = repository.remote
    limit = remote.fetches + fetches if remote else 0
    refs = (ref for question in questions for ref in question.refs)
    resolver = Resolver(repository, refs, max_fetches=_MOST_FETCHES - 1)
    fetches_left = limit - remote.fetches if remote else 0
    with ObjectReader(repository) as objects:
        batch = _Batch(repository, resolver, Versions(objects), target, brief, track)
        findings = batch.run(questions)
        while objects.missed and fetches_left:
            fetches_left -= 1
            objects.fetch(batch.blobs_to_fetch(everywhere=not fetches_left))
            findings = batch.run(questions)
    return findings


class _Batch:
    """Answers questions without fetching. The index that it builds is kept from run to run."""

    def __init__(
        self,
        repository: Repository,
        resolver: Resolver,
        versions: Versions,
        target: str,
        brief: bool,
        track: str | None,
    ) -> None:
        self._repository = repository
        self._resolver = resolver
        self._versions = versions
        self._target = target
        self._brief = brief
        self._track = track
        self._index: CommitIndex | None = None
        self._fixes_missing_blobs: list[Fix] = []

    def run(self, questions: list[Question]) -> list[Finding]:
        self._fixes_missing_blobs = []
        answers = [self._resolve(question) for question in questions]
        resolved = {at: a for at, a in enumerate(answers) if not isinstance(a, Finding)}
        findings = {at: a for at, a in enumerate(answers) if isinstance(a, Finding)}
        if resolved:
            index, net_changes = self._read_history([r for rs, _ in resolved.values() for r in rs])
            checks = {
                at: FixCheck(index, found, questions[at].carried, net_changes)
                for at, (found, _) in resolved.items()
            }
            tags_by_date = None if self._brief else TagsByDate(index, self._track)
            if tags_by_date:
                tags_by_date.prepare_for([fix for each in checks.values() for fix in each.fixes])
            for at in resolved:  # popped, so that each check's hunks are freed when it is done
                findings[at] = self._find(checks.pop(at), tags_by_date, is_guess=resolved[at][1])
        return [findings[at] for at in range(len(questions))]

    def blobs_to_fetch(self, *, everywhere: bool) -> set[str]:
        """What the last run's unsettled fixes are likely to need, to be fetched in one go.
        `everywhere` adds every changed file of the same kind as theirs."""
        if (index := self._index) is None:
            return set()
        blobs, paths = set(), set()
        for fix in self._fixes_missing_blobs:
            blobs |= blobs_of(fix.changes.values())
            for path in fix.changes:
                entry = index.entry(self._target, path)
                blobs |= {entry.oid} if entry and entry.is_blob else set()
                paths |= {path} if entry else {path, *index.same_basename(path)}
            paths.update(fix.carried or ())  # a bump reads these as they were when the fix landed
            for commit in index.citing(fix.names):
                changes = index.changes.get(commit.oid, {})
                alike = (p for p in changes if any(is_same_kind(p, ours) for ours in fix.changes))
                blobs |= blobs_of(changes[path] for path in alike)
        if everywhere:
            paths |= index.files_like(paths)
        return blobs | index.every_version(paths)

    def _resolve(self, question: Question) -> Finding | tuple[list[Resolved], bool]:
        """The refs' commits, and whether missing blobs made them a guess. Or, where there are no
        commits to look for, the finding itself."""
        if not question.refs:
            return Finding(History.UNKNOWN, _UNMAPPED)
        refs = [ref for ref in question.refs if ref.kind != "none"]
        if not refs:
            return Finding(History.LOCAL, ("the fork's own, so it waits for nothing upstream",))
        misses = self._versions.misses
        try:
            resolved = [self._resolver.resolve(ref, self._versions) for ref in refs]
        except Undetermined as error:
            return Finding(History.UNKNOWN, (error.message, error.hint))
        return resolved, self._versions.misses > misses

    def _read_history(
        self, resolved: list[Resolved]
    ) -> tuple[CommitIndex, dict[str, CommitChanges]]:
        """The index round these commits, and what each open pull request changes as a whole."""
        repository, index = self._repository, self._index
        commits = [commit for found in resolved for commit in commits_to_find(found)]
        if index is None or any(commit.oid not in index.changes for commit in commits):
            others = (
                [] if self._brief else [*repository.tags.values(), *repository.branches.values()]
            )
            graph = graph_around(repository, commits, [self._target, *others])
            index = self._index = CommitIndex(
                repository, graph, self._versions, has_few_fixes=len(commits) <= _FEW_FIXES
            )
            index.load(
                [*graph.between(None, self._target), *(graph.commits[c.oid] for c in commits)]
            )
        open_pulls = [
            commit for found in resolved if found.is_open for commit in commits_to_find(found)
        ]
        return index, read_changes(repository, open_pulls)

    def _find(self, check: FixCheck, tags_by_date: TagsByDate | None, *, is_guess: bool) -> Finding:
        misses = self._versions.misses
        finding = check.finding(self._target, is_guess=is_guess)
        if tags_by_date:
            finding = check.with_details(finding, self._target, tags_by_date)
        if is_guess or self._versions.misses > misses:
            self._fixes_missing_blobs += check.fixes
        return finding
