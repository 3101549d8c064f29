"""Answers, for many fixes at once: is this fix in this release?"""

from collections.abc import Sequence
from dataclasses import replace

from fork.errors import Undetermined
from fork.git.commits import CommitChanges, read_changes
from fork.git.objects import ObjectReader
from fork.git.repository import Repository
from fork.history.content.file_versions import Versions
from fork.history.content.fix import Fix, blobs_of, is_same_kind
from fork.history.decide.finding import FixCheck, subjects
from fork.history.decide.state import expect_versions
from fork.history.index.commits import CommitIndex, graph_around
from fork.history.index.tags import TagsByDate
from fork.history.model import Finding, History, Question
from fork.history.refs.resolve import Resolved, Resolver

# For refs and contents together. The first for contents gets every version of the fixes' files,
# the next what those point to (code that moved), and the last wherever else the code could be.
_MOST_FETCHES = 3
_FEW_FIXES = 3
_LOOK_AHEAD = 3  # questions
_UNMAPPED = ("no upstream commit is mapped to it", "name one with `fork map PATCH REF`")


def find_fixes(
    repository: Repository,
    questions: Sequence[Question],
    target: str,
    *,
    brief: bool = False,
    fetches: int = _MOST_FETCHES,
) -> list[Finding]:
    """One finding a question. `brief` leaves out the first tag, watched changes and notices.

    More `fetches` put off the last, which can be large.
    """
    own = [Question([r for r in q.refs if not r.watch], q.carried) for q in questions]
    watched = list({r: None for q in questions for r in q.refs if r.watch and not brief})
    asked = own + [Question([ref]) for ref in watched]
    findings = _judge(repository, asked, target, brief, fetches)
    notices = {
        ref: f"{ref} is {finding.history}: {finding.evidence[0]}"
        for ref, finding in zip(watched, findings[len(own) :], strict=True)
    }
    return [
        replace(finding, notices=(*(notices[r] for r in q.refs if r in notices), *finding.notices))
        for q, finding in zip(questions, findings, strict=False)
    ]


def _judge(
    repository: Repository, questions: list[Question], target: str, brief: bool, fetches: int
) -> list[Finding]:
    remote = repository.remote
    limit = remote.fetches + fetches if remote else 0
    refs = (ref for question in questions for ref in question.refs)
    resolver = Resolver(repository, refs, is_thrifty=True)
    fetches_left = limit - remote.fetches if remote else 0
    with ObjectReader(repository) as objects:
        hearing = _Batch(repository, resolver, Versions(objects), target, brief)
        findings = hearing.hear(questions)
        while objects.missed and fetches_left:
            fetches_left -= 1
            objects.fetch(hearing.blobs_in_reach(everywhere=not fetches_left))
            findings = hearing.hear(questions)
    return findings


class _Batch:
    """Hears the questions with the file contents that are here. The survey outlasts a try."""

    def __init__(
        self,
        repository: Repository,
        resolver: Resolver,
        versions: Versions,
        target: str,
        brief: bool,
    ) -> None:
        self._repository = repository
        self._resolver = resolver
        self._versions = versions
        self._target = target
        self._brief = brief
        self._survey: CommitIndex | None = None
        self._starved: list[Fix] = []

    def hear(self, questions: list[Question]) -> list[Finding]:
        self._starved = []
        answers = [self._resolve(question) for question in questions]
        resolved = {at: a for at, a in enumerate(answers) if not isinstance(a, Finding)}
        findings = {at: a for at, a in enumerate(answers) if isinstance(a, Finding)}
        if resolved:
            survey, net_changes = self._look_around([r for rs, _ in resolved.values() for r in rs])
            inquiries = {
                at: FixCheck(survey, found, questions[at].carried, net_changes)
                for at, (found, _) in resolved.items()
            }
            releases = None if self._brief else TagsByDate(survey)
            if releases:
                releases.prepare_for([fix for each in inquiries.values() for fix in each.fixes])
            order = list(inquiries)
            for index, at in enumerate(order):  # each is let go when done, with its hunks
                for soon in order[index + _LOOK_AHEAD : index + _LOOK_AHEAD + 1]:
                    for fix in inquiries[soon].fixes:
                        expect_versions(survey, fix, self._target)
                findings[at] = self._find(inquiries.pop(at), releases, is_guess=resolved[at][1])
        return [findings[at] for at in range(len(questions))]

    def blobs_in_reach(self, *, everywhere: bool) -> set[str]:
        """All that the fixes that lacked contents are likely to need, to fetch in one go."""
        if (survey := self._survey) is None:
            return set()
        blobs, paths = set(), set()
        for fix in self._starved:
            blobs |= blobs_of(fix.changes.values())
            for path in fix.changes:
                entry = survey.entry(self._target, path)
                blobs |= {entry.oid} if entry and entry.is_blob else set()
                paths |= {path} if entry else {path, *survey.namesakes(path)}
            paths.update(fix.carried or ())  # a bump reads these as they were when the fix landed
            for commit in survey.citing(fix.names):
                changes = survey.changes.get(commit.oid, {})
                alike = (p for p in changes if any(is_same_kind(p, ours) for ours in fix.changes))
                blobs |= blobs_of(changes[path] for path in alike)
        if everywhere:
            paths |= survey.files_like(paths)
        return blobs | survey.every_version(paths)

    def _resolve(self, question: Question) -> Finding | tuple[list[Resolved], bool]:
        """The commits, and whether they are a guess made without contents; or the whole answer."""
        if not question.refs:
            return Finding(History.UNKNOWN, _UNMAPPED)
        refs = [ref for ref in question.refs if ref.kind != "none"]
        if not refs:
            return Finding(History.LOCAL, ("the fork's own patch",))
        misses = self._versions.misses
        try:
            resolved = [self._resolver.resolve(ref, self._versions) for ref in refs]
        except Undetermined as error:
            return Finding(History.UNKNOWN, (error.message, error.hint))
        return resolved, self._versions.misses > misses

    def _look_around(
        self, resolved: list[Resolved]
    ) -> tuple[CommitIndex, dict[str, CommitChanges]]:
        repository, survey = self._repository, self._survey
        commits = [commit for found in resolved for commit in subjects(found)]
        if survey is None or any(commit.oid not in survey.changes for commit in commits):
            others = (
                [] if self._brief else [*repository.tags.values(), *repository.branches.values()]
            )
            graph = graph_around(repository, commits, [self._target, *others])
            survey = self._survey = CommitIndex(
                repository, graph, self._versions, is_for_few=len(commits) <= _FEW_FIXES
            )
            survey.load(
                [*graph.between(None, self._target), *(graph.commits[c.oid] for c in commits)]
            )
        open_pulls = [commit for found in resolved if found.is_open for commit in subjects(found)]
        return survey, read_changes(repository, open_pulls)

    def _find(self, inquiry: FixCheck, releases: TagsByDate | None, *, is_guess: bool) -> Finding:
        misses = self._versions.misses
        finding = inquiry.finding(self._target, is_guess=is_guess)
        if releases:
            finding = inquiry.completed(finding, self._target, releases)
        if is_guess or self._versions.misses > misses:
            self._starved += inquiry.fixes
        return finding
