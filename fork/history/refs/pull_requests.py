"""Finds a pull request's commits from git alone: merged, squashed, rebased, or still open."""

from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from fork.git.commits import Commit, CommitChanges, read_changes, read_history
from fork.git.repository import Repository
from fork.history.content.file_versions import Versions, telling
from fork.history.index import messages
from fork.history.index.graph import Graph
from fork.history.model import short

_NAMESPACES = ("refs/pull", "refs/merge-requests")
_MERGED_SHARE = 0.5  # of the lines, in a commit that says it merges them; maintainers edit them
_REBASED_SHARE = 0.9  # of a commit's lines, for a copy that has only its subject in common
FAST_FORWARD = "merged by fast-forward; git cannot tell where it began, so this is its last commit"


class TracedPull(NamedTuple):
    """The commits that stand for a pull request, and in words `how` they were found."""

    commits: list[Commit]  # none if the pull request was not found
    base: str | None
    is_open: bool
    how: str


def head_refspecs(number: str) -> list[str]:
    # A pattern that matches nothing is no error, so one fetch serves either kind of forge.
    return [f"+{space}/{number}/head*:{space}/{number}/head*" for space in _NAMESPACES]


class PullRequests:
    """Traces the pull requests `numbers`, with one read of history for them all."""

    def __init__(self, repository: Repository, numbers: Collection[str]) -> None:
        self._repository = repository
        self._heads = {
            number: head
            for number in numbers
            for space in _NAMESPACES
            if (head := repository.refs.get(f"{space}/{number}/head"))
        }
        self._main = repository.default_branch or ""
        self._branches = set(repository.branches.values())
        released_or_main = {*repository.tags.values(), self._main} - {""}
        tips = [*released_or_main, *self._branches]
        self._graph = Graph(read_history(repository, [*tips, *self._heads.values()]))
        self._released_or_main = {
            commit.oid for commit in self._graph.between(None, *released_or_main)
        }
        # By number, the commits that say they merge or close it.
        self._claims: dict[str, list[Commit]] = defaultdict(list)
        self._by_subject: dict[str, list[Commit]] = defaultdict(list)
        self._merges: dict[str, Commit] = {}
        for commit in self._graph.between(None, *tips):
            self._index(commit)
        self._changes: dict[tuple[str, str], CommitChanges] = {}
        self._load([c for number in numbers for c in self._worth_comparing(number)])

    def trace(self, number: str, versions: Versions) -> TracedPull:
        """Tries the surest evidence first: a merge of its head, a message, then copied commits."""
        head = self._heads.get(number)
        merge = self._merges.get(head or "")
        if merge and messages.own_number(merge) in (None, number):
            return _merged([merge], f"{short(merge.oid)} merges its head")
        own = self._own_commits(head)
        claims = self._ranked([claim for claim in self._claims[number] if claim not in own])
        for claim in claims:
            is_certain = messages.own_number(claim) == number
            run = _run_from(claim, claims)
            if self._delivers(run, own, versions) if own else is_certain:
                return _merged(run, f"{short(claim.oid)} says that it merges #{number}")
        if own and (copies := self._rebased(own, versions)):
            return _merged(copies, "its commits were rebased onto upstream, titles and content")
        if own:
            how = f"not merged; its head is {short(own[-1].oid)}"
            return TracedPull(own, self._squashed(own).parents[0], True, how)
        if head in self._released_or_main:
            return _merged([self._graph.commits[head]], FAST_FORWARD)
        closers = [f"; {short(claim.oid)} says that it closes it" for claim in claims[:1]]
        return TracedPull(
            [], None, False, "".join(["no commit merges it and its head is not here", *closers])
        )

    def _index(self, commit: Commit) -> None:
        for number in {messages.own_number(commit), *messages.closed_numbers(commit)} - {None}:
            self._claims[str(number)].append(commit)
        self._by_subject[commit.subject].append(commit)
        if commit.oid in self._released_or_main or messages.own_number(commit):
            for parent in commit.parents[1:]:
                self._merges.setdefault(parent, commit)

    def _ranked(self, commits: list[Commit]) -> list[Commit]:
        """The main line's commits first, and then the oldest, since picks repeat a message."""
        return sorted(commits, key=lambda commit: not self._graph.contains(self._main, commit.oid))

    def _own_commits(self, head: str | None) -> list[Commit]:
        """The commits that only the pull request has. A branch that holds its head proves no
        merge: it may be the pull request's own, or another's that is stacked on it."""
        if head is None:
            return []
        graph, found, waiting = self._graph, set(), [head]
        others = [tip for tip in self._branches if not graph.contains(tip, head)]
        while waiting:
            oid = waiting.pop()
            is_new = oid in graph.commits and oid not in found and oid not in self._released_or_main
            if is_new and not any(graph.contains(tip, oid) for tip in others):
                found.add(oid)
                waiting += graph.commits[oid].parents
        own = graph.in_order(found)
        return own if all(commit.parents for commit in own) else []  # cut off, or unrelated

    def _squashed(self, own: list[Commit]) -> Commit:
        """The whole pull request as one commit, on the newest upstream commit that it holds."""
        bases = {parent for commit in own for parent in commit.parents} - {c.oid for c in own}
        return own[-1]._replace(parents=[self._graph.in_order(bases)[-1].oid])

    def _worth_comparing(self, number: str) -> list[Commit]:
        """Every commit whose changes `trace` may ask for."""
        if not (own := self._own_commits(self._heads.get(number))):
            return []
        copies = [other for commit in own for other in self._with_same_subject(commit)]
        return [self._squashed(own), *own, *self._claims[number], *copies]

    def _with_same_subject(self, commit: Commit) -> list[Commit]:
        others = self._by_subject[commit.subject]
        return self._ranked([o for o in others if not self._graph.contains(commit.oid, o.oid)])

    def _load(self, commits: list[Commit]) -> None:
        # A head may be wanted against two parents, and one answer holds a commit only once.
        for is_squashed in (True, False):
            batch = [c for c in commits if (c != self._graph.commits[c.oid]) == is_squashed]
            changes = read_changes(self._repository, batch)
            self._changes |= {_key(commit): changes[commit.oid] for commit in batch}

    def _delivers(self, run: list[Commit], own: list[Commit], versions: Versions) -> bool:
        """Whether `run` makes the pull request's change, and does not merely cite it."""
        return (
            sum(self._overlap(self._squashed(own), claim, versions) for claim in run)
            > _MERGED_SHARE
        )

    def _rebased(self, own: list[Commit], versions: Versions) -> list[Commit]:
        """Upstream's unbroken run of copies of these commits; empty if there is none."""
        copies = []
        for commit in own:
            if len(commit.parents) == 1:
                same = (
                    o
                    for o in self._with_same_subject(commit)
                    if self._overlap(commit, o, versions) >= _REBASED_SHARE
                )
                if not (copy := next(same, None)):
                    return []
                copies.append(copy)
        return copies if all(b.parents == [a.oid] for a, b in pairwise(copies)) else []

    def _overlap(self, commit: Commit, other: Commit, versions: Versions) -> float:
        """The share of `commit`'s changed lines that `other` changes too."""
        ours, theirs = self._changes[_key(commit)], self._changes[_key(other)]
        if ours and all(path in theirs and theirs[path].new == c.new for path, c in ours.items()):
            return 1
        if not ours.keys() & theirs.keys():
            return 0
        misses, shared, total = versions.misses, 0, 0
        for path, change in ours.items():
            lines = telling(versions.changed_lines(change))
            total += lines.total()
            shared += (
                (lines & versions.changed_lines(theirs[path])).total() if path in theirs else 0
            )
        # Without the contents, guess yes: the caller fetches what that answer needs and asks again.
        return 1 if versions.misses > misses else shared / max(1, total)


def _key(commit: Commit) -> tuple[str, str]:
    return commit.oid, "".join(commit.parents[:1])


def _merged(commits: list[Commit], how: str) -> TracedPull:
    return TracedPull(commits, next(iter(commits[0].parents), None), False, how)


def _run_from(first: Commit, claims: list[Commit]) -> list[Commit]:
    """`first` and the claims that directly follow it: a rebase merge may number each commit."""
    run = [first]
    for claim in claims:
        if claim.parents == [run[-1].oid] and not messages.mentions_revert(claim):
            run.append(claim)
    return run
