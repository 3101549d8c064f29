"""What became of a pull request, told from git alone."""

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


class Fate(NamedTuple):
    commits: list[Commit]  # none if the pull request was not found
    base: str | None
    is_open: bool
    how: str


def head_refspecs(number: str) -> list[str]:
    # A pattern that matches nothing is no error, so one fetch serves either kind of forge.
    return [f"+{space}/{number}/head*:{space}/{number}/head*" for space in _NAMESPACES]


class Pulls:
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
        official = {*repository.tags.values(), self._main} - {""}
        tips = [*official, *self._branches]
        self._graph = Graph(read_history(repository, [*tips, *self._heads.values()]))
        self._official = {commit.oid for commit in self._graph.between(None, *official)}
        self._claims: dict[str, list[Commit]] = defaultdict(list)
        self._by_subject: dict[str, list[Commit]] = defaultdict(list)
        self._merges: dict[str, Commit] = {}
        for commit in self._graph.between(None, *tips):
            self._index(commit)
        self._changes: dict[tuple[str, str], CommitChanges] = {}
        self._load([c for number in numbers for c in self._worth_comparing(number)])

    def fate(self, number: str, versions: Versions) -> Fate:
        head = self._heads.get(number)
        merge = self._merges.get(head or "")
        if merge and messages.own_number(merge) in (None, number):
            return _merged([merge], f"{short(merge.oid)} merges its head")
        own = self._own(head)
        claims = self._ranked([claim for claim in self._claims[number] if claim not in own])
        for claim in claims:
            is_certain = messages.own_number(claim) == number
            run = _run_around(claim, claims)
            if self._delivers(run, own, versions) if own else is_certain:
                return _merged(run, f"{short(claim.oid)} says that it merges #{number}")
        if own and (copies := self._rebased(own, versions)):
            return _merged(copies, "its commits were rebased onto upstream, titles and content")
        if own:
            how = f"not merged; its head is {short(own[-1].oid)}"
            return Fate(own, self._net(own).parents[0], True, how)
        if head in self._official:
            how = (
                "merged by fast-forward; git cannot tell where it began, so this is its last commit"
            )
            return _merged([self._graph.commits[head]], how)
        closers = [f"; {short(claim.oid)} says that it closes it" for claim in claims[:1]]
        return Fate(
            [], None, False, "".join(["no commit merges it and its head is not here", *closers])
        )

    def _index(self, commit: Commit) -> None:
        for number in {messages.own_number(commit), *messages.closed_numbers(commit)} - {None}:
            self._claims[str(number)].append(commit)
        self._by_subject[commit.subject].append(commit)
        if commit.oid in self._official or messages.own_number(commit):
            for parent in commit.parents[1:]:
                self._merges.setdefault(parent, commit)

    def _ranked(self, commits: list[Commit]) -> list[Commit]:
        """Picks repeat a message, so the main line's comes first, and then the oldest."""
        return sorted(commits, key=lambda commit: not self._graph.contains(self._main, commit.oid))

    def _own(self, head: str | None) -> list[Commit]:
        """The commits that only the pull request has. A branch that holds its head proves no
        merge: it may be the pull request's own, or another's that is stacked on it."""
        if head is None:
            return []
        graph, found, waiting = self._graph, set(), [head]
        others = [tip for tip in self._branches if not graph.contains(tip, head)]
        while waiting:
            oid = waiting.pop()
            is_new = oid in graph.commits and oid not in found and oid not in self._official
            if is_new and not any(graph.contains(tip, oid) for tip in others):
                found.add(oid)
                waiting += graph.commits[oid].parents
        own = graph.in_order(found)
        return own if all(commit.parents for commit in own) else []  # cut off, or unrelated

    def _net(self, own: list[Commit]) -> Commit:
        """The whole pull request as one commit, on the newest upstream commit that it holds."""
        bases = {parent for commit in own for parent in commit.parents} - {c.oid for c in own}
        return own[-1]._replace(parents=[self._graph.in_order(bases)[-1].oid])

    def _worth_comparing(self, number: str) -> list[Commit]:
        if not (own := self._own(self._heads.get(number))):
            return []
        namesakes = [other for commit in own for other in self._namesakes(commit)]
        return [self._net(own), *own, *self._claims[number], *namesakes]

    def _namesakes(self, commit: Commit) -> list[Commit]:
        others = self._by_subject[commit.subject]
        return self._ranked([o for o in others if not self._graph.contains(commit.oid, o.oid)])

    def _load(self, commits: list[Commit]) -> None:
        # A head may be wanted against two parents, and one answer holds a commit only once.
        for is_net in (True, False):
            batch = [c for c in commits if (c != self._graph.commits[c.oid]) == is_net]
            changes = read_changes(self._repository, batch)
            self._changes |= {_key(commit): changes[commit.oid] for commit in batch}

    def _delivers(self, run: list[Commit], own: list[Commit], versions: Versions) -> bool:
        """A commit may cite a pull request that it only works around, or takes a part of."""
        return sum(self._overlap(self._net(own), claim, versions) for claim in run) > 0.5

    def _rebased(self, own: list[Commit], versions: Versions) -> list[Commit]:
        copies = []
        for commit in own:
            if len(commit.parents) == 1:
                same = (
                    o for o in self._namesakes(commit) if self._overlap(commit, o, versions) >= 0.9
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


def _merged(commits: list[Commit], how: str) -> Fate:
    return Fate(commits, next(iter(commits[0].parents), None), False, how)


def _run_around(first: Commit, claims: list[Commit]) -> list[Commit]:
    """A rebase merge may mark each of its commits with the number."""
    run = [first]
    for claim in claims:
        if claim.parents == [run[-1].oid] and not messages.says_undo(claim):
            run.append(claim)
    return run
