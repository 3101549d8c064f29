"""Upstream's tags in the order in which they came out, for finding the first that has a fix."""

from collections.abc import Collection, Iterator

from fork.history.content.fix import Fix
from fork.history.index.commits import CommitIndex
from fork.history.tag_names import is_on_track, read_tag

# A backport may be tagged before its fix reaches the main line, though hardly by 90 days. This only
# keeps old releases out of the search for the first tag: dates never decide whether a fix landed.
_BACKPORT_LEAD_SECONDS = 90 * 24 * 3600


class TagsByDate:
    """The tags in an index's graph. Their commits are loaded into it only as they are needed."""

    def __init__(self, index: CommitIndex, track: str | None = None) -> None:
        self._index = index
        self.track = track
        self._loaded: set[str] = set()
        self._since = 0
        self._orders: dict[str, list[tuple[str, str]]] = {}
        graph = index.graph
        # A commit counts as no older than its parents, whatever its committer's clock said.
        self._times: dict[str, int] = {}
        for oid, commit in graph.commits.items():
            self._times[oid] = max([commit.time, *(self._times.get(p, 0) for p in commit.parents)])
        tags = [(name, oid) for name, oid in index.repository.tags.items() if oid in self._times]
        tags = [tag for tag in tags if is_on_track(tag[0], track)]
        self._tags = sorted(tags, key=lambda tag: (self._times[tag[1]], _version_order(tag[0])))

    def that_may_have(
        self, fixes: Collection[Fix], beyond: str | None = None
    ) -> Iterator[tuple[str, str]]:
        """The name and commit of each tag that is not too old to have the fixes, oldest first.
        But the versions above that of the commit `beyond` come first, the lowest leading: after
        7.2.5 the advice is 7.2.6, even if 7.4.1 or 6.2.16 came out before it."""
        since = max(_earliest(fix) for fix in fixes)
        tags = self._upgrades_first(beyond) if beyond else self._tags
        return (tag for tag in tags if self._times[tag[1]] >= since)

    def _upgrades_first(self, commit: str) -> list[tuple[str, str]]:
        if commit not in self._orders:
            names = [(read_tag(tag[0]), tag) for tag in self._tags]
            pins = [name for name, (_, oid) in names if name and oid == commit]
            newer = [
                (name.order, at)
                for at, (name, _) in enumerate(names)
                if name and any(name.prefix == p.prefix and name.order > p.order for p in pins)
            ]
            first = [self._tags[at] for _, at in sorted(newer)]
            self._orders[commit] = list(dict.fromkeys([*first, *self._tags]))
        return self._orders[commit]

    def prepare_for(self, fixes: Collection[Fix]) -> None:
        """Load, at once, the tags up to the first that has each fix as an ancestor."""
        tips = set()
        for fix in fixes:
            for _, oid in self.that_may_have([fix]):
                tips.add(oid)
                if self._index.graph.contains(oid, fix.commit.oid):
                    break
        self._since = min(map(_earliest, fixes), default=0)
        self._load(tips)

    def prepare(self, tip: str) -> None:
        """Load the remaining tags if `tip` is one: a reverted fix is looked for in them all."""
        if tip not in self._loaded:
            self._load({oid for _, oid in self._tags if self._times[oid] >= self._since})

    def _load(self, tips: set[str]) -> None:
        commits = self._index.graph.between(None, *(tips - self._loaded))
        self._index.load(commit for commit in commits if self._times[commit.oid] >= self._since)
        self._loaded |= tips


def _earliest(fix: Fix) -> int:
    return min(fix.commit.time, fix.commit.author_time) - _BACKPORT_LEAD_SECONDS


def _version_order(tag: str) -> tuple[object, ...]:
    """For tags of one date. Names with a prefix come first: v1.2 before 1.2."""
    name = read_tag(tag)
    return (not name.prefix, name.prefix, name.order) if name else (False, tag, ())
