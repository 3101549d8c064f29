"""The history round some fixes, indexed by the files that commits change and by what they cite."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from posixpath import basename

from fork.git.commits import Commit, CommitChanges, common_ancestor, read_changes, read_history
from fork.git.files import TreeEntry
from fork.git.repository import Repository
from fork.history.content.file_versions import Version, Versions
from fork.history.content.fix import blobs_of, kind_of, rename_candidates, renamed_to
from fork.history.index import messages
from fork.history.index.graph import Graph

# The oldest few fixes nearly always settle the merge base, and git's cost grows with each one.
_OLDEST_FIXES = 16


class CommitIndex:
    """Looks up the commits of `graph`. By path, it finds only those that `load` was given."""

    def __init__(
        self,
        repository: Repository,
        graph: Graph,
        versions: Versions,
        *,
        has_few_fixes: bool = False,
    ) -> None:
        self.repository = repository
        self.graph = graph
        self.versions = versions
        self.changes: dict[str, CommitChanges] = {}
        self._touching: dict[str, list[str]] = defaultdict(list)
        self._by_basename: dict[str, set[str]] = defaultdict(set)
        self._has_few_fixes = has_few_fixes
        self._searched: dict[str, list[str]] = {}

    def load(self, commits: Iterable[Commit]) -> None:
        """Learn which files these commits change."""
        fresh = {commit.oid: commit for commit in commits if commit.oid not in self.changes}
        for oid, changes in read_changes(self.repository, fresh.values()).items():
            self.changes[oid] = changes
            for path in changes:
                if path not in self._touching:
                    self._by_basename[basename(path)].add(path)
                self._touching[path].append(oid)

    def touching(self, paths: Iterable[str]) -> list[Commit]:
        """The commits that change any of these files, oldest first."""
        return self.graph.in_order(oid for path in paths for oid in self._touching.get(path, ()))

    def same_basename(self, path: str) -> set[str]:
        """The changed files that have this one's name, in any folder."""
        return self._by_basename.get(basename(path), set())

    def files_like(self, paths: Iterable[str]) -> set[str]:
        """The changed files that code from these could have moved to."""
        kinds = set(map(kind_of, paths))
        return {path for path in self._touching if kind_of(path) in kinds}

    def citing(self, names: messages.CommitNames) -> list[Commit]:
        """Commits whose message may cite a change; `messages.citation` says whether it does."""
        found = (oid for key in names.keys for oid in self._with_key(key))
        return self.graph.in_order(oid for oid in found if oid not in names.ids)

    def entry(self, commit: str, path: str) -> TreeEntry | None:
        if change := self.changes.get(commit, {}).get(path):
            return change.new
        return self.versions.objects.entry(commit, path)

    def version(self, commit: str, path: str) -> Version:
        return self.versions[self.entry(commit, path)]

    def file_log(self, path: str, start: str, tip: str) -> list[Commit]:
        """The commits that may change `path` on one route from `start` to `tip`, oldest first."""
        graph, found = self.graph, set()
        for first, last in graph.route(start, tip):
            found.add(first)
            found.update(
                oid
                for oid in self._touching.get(path, ())
                if graph.contains(oid, first) and graph.is_first_parent(last, oid)
            )
        return self.graph.in_order(found - {start})

    def locate(self, commit: str, path: str) -> str:
        """What the file `path` is called at `commit`, after any renames on the way there."""
        seen = {path}
        while self.entry(commit, path) is None:
            new_paths = (
                renamed_to(path, self.changes[earlier.oid], self.versions)
                for earlier in reversed(self.touching([path]))
                if self.changes[earlier.oid][path].new is None
                and self.graph.contains(commit, earlier.oid)
            )
            new_path = next(filter(None, new_paths), path)
            if new_path in seen:
                break
            seen.add(path := new_path)
        return path

    def every_version(self, paths: Iterable[str]) -> set[str]:
        """The blobs that these files, and those they may have been renamed to, ever had here."""
        waiting, seen, blobs = set(paths), set(), set()
        while waiting:
            seen.add(path := waiting.pop())
            for oid in self._touching.get(path, ()):
                blobs |= blobs_of([change := self.changes[oid][path]])
                if change.new is None:
                    waiting |= set(rename_candidates(path, self.changes[oid])) - seen
        return blobs

    def _with_key(self, key: str) -> list[str]:
        """Parsing every message pays only when there are many keys to look up."""
        if not self._has_few_fixes:
            return self._by_key.get(key, [])
        if key not in self._searched:
            self._searched[key] = [c.oid for c in messages.having(key, self.graph.commits.values())]
        return self._searched[key]

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for commit in self.graph.commits.values():
            for key in messages.keys(commit):
                found[key].append(commit.oid)
        return found


def graph_around(repository: Repository, fixes: Collection[Commit], tips: list[str]) -> Graph:
    """History from the merge base of the fixes and `tips[0]`, up to the fixes and all the tips."""
    starts = [*tips, *(fix.oid for fix in fixes)]
    base: str | None = tips[0]
    unsettled = sorted(fixes, key=lambda fix: fix.time)
    count = _OLDEST_FIXES
    while True:
        parents = [oid for fix in unsettled[:count] for oid in fix.parents or [fix.oid]]
        base = base and common_ancestor(repository, [base, *parents])
        graph = Graph(read_history(repository, starts, [f"{base}^@"] if base else []))
        unsettled = [fix for fix in unsettled if base and not graph.contains(fix.oid, base)]
        if not unsettled:
            return graph
        count = len(unsettled)
