"""A stretch of history in memory, with ancestry questions answered in constant time."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator

from fork.git.commits import Commit


class Graph:
    """`commits` must come parents first. A commit that is not among them is no one's ancestor."""

    def __init__(self, commits: list[Commit]) -> None:
        self.commits = {commit.oid: commit for commit in commits}
        self.position = {oid: index for index, oid in enumerate(self.commits)}
        self._first_parent_lines: dict[str, list[str]] = {}
        # Commits are grouped into unbranched chains, each with a bit mask of the chains that it
        # reaches. One bit a chain, rather than one a commit, keeps the masks small.
        self._chain: dict[str, int] = {}
        self._reach: list[int] = []
        children = Counter(parent for commit in commits for parent in commit.parents)
        for commit in commits:
            parents = [parent for parent in commit.parents if parent in self._chain]
            if len(parents) == 1 and children[parents[0]] == 1:
                self._chain[commit.oid] = self._chain[parents[0]]
                continue
            reach = 1 << len(self._reach)
            for parent in parents:
                reach |= self._reach[self._chain[parent]]
            self._chain[commit.oid] = len(self._reach)
            self._reach.append(reach)

    def contains(self, tip: str, commit: str) -> bool:
        """Whether `commit` is `tip` or one of its ancestors."""
        if tip not in self._chain or commit not in self._chain:
            return False
        if self.position[commit] > self.position[tip]:
            return False
        return bool(self._reach[self._chain[tip]] >> self._chain[commit] & 1)

    def between(self, base: str | None, *tips: str) -> list[Commit]:
        """What `tips` reach and `base` does not, oldest first."""
        found: set[str] = set()
        waiting = list(tips)
        while waiting:
            oid = waiting.pop()
            if oid in self.commits and oid not in found and not self.contains(base or "", oid):
                found.add(oid)
                waiting += self.commits[oid].parents
        return self.in_order(found)

    def merged_by(self, commit: Commit) -> list[Commit]:
        """The commits that a merge brings; none for any other commit."""
        return self.between(commit.parents[0], *commit.parents[1:]) if commit.parents else []

    def in_order(self, oids: Iterable[str]) -> list[Commit]:
        """These commits once each, parents before children."""
        return [self.commits[oid] for oid in sorted(set(oids), key=self.position.__getitem__)]

    def first_parents(self, tip: str) -> list[str]:
        """The line of first parents that ends at `tip`, oldest first."""
        if tip not in self._first_parent_lines:
            line, parents = [], [tip]
            while parents and parents[0] in self.commits:
                line.append(parents[0])
                parents = self.commits[parents[0]].parents
            self._first_parent_lines[tip] = line[::-1]
        return self._first_parent_lines[tip]

    def is_first_parent(self, tip: str, commit: str) -> bool:
        line = self.first_parents(tip)
        index = bisect_left(line, self.position[commit], key=self.position.__getitem__)
        return line[index : index + 1] == [commit]

    def route(self, commit: str, tip: str) -> Iterator[tuple[str, str]]:
        """How `commit` came to be in `tip`: stretches (first, last) of first parents, newest first.

        Each stretch starts at the merge that took in the one before it, or at `commit`.
        """
        while True:
            line = self.first_parents(tip)
            first = line[bisect_left(line, True, key=lambda oid: self.contains(oid, commit))]
            yield first, tip
            if first == commit:
                return
            tip = next(p for p in self.commits[first].parents if self.contains(p, commit))

    def branch_point(self, commit: str, tip: str) -> str | None:
        """The last commit on `tip`'s own line that `commit` was built on."""
        line = self.first_parents(tip)
        index = bisect_left(line, True, key=lambda oid: not self.contains(commit, oid))
        return line[index - 1] if index else None
