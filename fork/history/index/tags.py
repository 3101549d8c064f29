"""Upstream's tags in the order in which they came out, and the first that has a fix."""

import re
from collections.abc import Collection, Iterator

from fork.history.content.fix import Fix
from fork.history.index.commits import CommitIndex

# Dates decide no state. They only spare `first_tag` a search of long-finished releases.
_HEAD_START = 90 * 24 * 3600


class TagsByDate:
    def __init__(self, survey: CommitIndex) -> None:
        self._survey = survey
        self._loaded: set[str] = set()
        self._since = 0
        graph = survey.graph
        # A commit counts as no older than its parents, whatever its committer's clock said.
        self._times: dict[str, int] = {}
        for oid, commit in graph.commits.items():
            self._times[oid] = max([commit.time, *(self._times.get(p, 0) for p in commit.parents)])
        tags = [(name, oid) for name, oid in survey.repository.tags.items() if oid in self._times]
        self._tags = sorted(tags, key=lambda tag: (self._times[tag[1]], _version(tag[0])))

    def that_may_have(self, fixes: Collection[Fix]) -> Iterator[tuple[str, str]]:
        since = max(_earliest(fix) for fix in fixes)
        return (tag for tag in self._tags if self._times[tag[1]] >= since)

    def prepare_for(self, fixes: Collection[Fix]) -> None:
        """Load, at once, the tags up to the first that has each fix as an ancestor."""
        tips = set()
        for fix in fixes:
            for _, oid in self.that_may_have([fix]):
                tips.add(oid)
                if self._survey.graph.contains(oid, fix.commit.oid):
                    break
        self._since = min(map(_earliest, fixes), default=0)
        self._load(tips)

    def prepare(self, tip: str) -> None:
        """For a fix that was undone before its first tag, the search goes on through them all."""
        if tip not in self._loaded:
            self._load({oid for _, oid in self._tags if self._times[oid] >= self._since})

    def _load(self, tips: set[str]) -> None:
        commits = self._survey.graph.between(None, *(tips - self._loaded))
        self._survey.load(commit for commit in commits if self._times[commit.oid] >= self._since)
        self._loaded |= tips


def _earliest(fix: Fix) -> int:
    return min(fix.commit.time, fix.commit.author_time) - _HEAD_START


def _version(tag: str) -> list[tuple[int, int | str]]:
    """Sorts 1.9 before 1.10, and 1.10rc1 before 1.10."""
    parts = re.findall(r"\d+|[^\W\d_]+", tag)
    return [*((2, int(part)) if part.isdecimal() else (0, part) for part in parts), (1, 0)]
