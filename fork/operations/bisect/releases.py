"""Upstream's releases, as landmarks: a commit borrows its launch and its image from one nearby."""

from collections.abc import Iterable
from typing import NamedTuple

from fork.context import Context
from fork.git.commits import read_commits
from fork.history.model import short
from fork.history.tag_names import read_tag
from fork.operations.releases import newer_tags

_MEASURED = 10  # of the releases, those nearest in time; measuring one costs a git process


class NearRelease(NamedTuple):
    tag: str
    commit: str
    distance: int  # the commits that only one of the two holds
    is_later: bool  # it holds the commit that it is near to


class Landmarks:
    """The releases that are spelled as the pin is, the pin itself, and the tags in `named`."""

    def __init__(self, context: Context, named: Iterable[str]) -> None:
        self._repository = repository = context.upstream
        pin, tags = context.overlay.config.upstream.tag, repository.tags
        self._named = {tag: tags[tag] for tag in named if tag in tags} | {pin: context.pin}
        shape = read_tag(pin) if pin in tags else None
        alike = {
            tag: oid
            for tag, oid in tags.items()
            if (name := read_tag(tag)) and not name.is_prerelease
            if shape is None or name.is_shaped_like(shape)
        }
        commits = repository.find_commits(alike.values())
        self._tags = {tag: oid for tag, oid in alike.items() if oid in commits} | self._named
        dated = read_commits(repository, set(self._tags.values()))
        self._times = {tag: dated[oid].time for tag, oid in self._tags.items()}

    def near(self, commit: str) -> list[NearRelease]:
        """Nearest first. A commit that is a release has no other."""
        for tag, oid in (*self._named.items(), *self._tags.items()):
            if oid == commit:
                return [NearRelease(tag, oid, 0, is_later=True)]
        time = read_commits(self._repository, [commit])[commit].time
        by_time = sorted(self._tags, key=lambda tag: abs(self._times[tag] - time))
        tags = dict.fromkeys([*self._named, *by_time[:_MEASURED]])
        found = (self._measure(tag, commit) for tag in tags)
        return sorted(found, key=lambda release: (release.distance, release.is_later))

    def newest_after(self, commit: str) -> str | None:
        """The release with the highest version, if that is beyond the commit; else main, if it has
        what the commit lacks."""
        nearest = self.near(commit)[0]
        version = read_tag(nearest.tag)
        if version and (newer := newer_tags(self._tags, version, None, pre=False).chosen):
            return newer[-1]
        if nearest.is_later and nearest.distance:
            return nearest.tag
        main = self._repository.default_branch
        is_ahead = main and self._repository.run("rev-list", "-1", f"{commit}..{main}")
        return short(main) if main and is_ahead else None

    def _measure(self, tag: str, commit: str) -> NearRelease:
        sides = f"{commit}...{self._tags[tag]}"
        counts = self._repository.run("rev-list", "--left-right", "--count", sides)
        ours, theirs = map(int, counts.split())
        return NearRelease(tag, self._tags[tag], ours + theirs, is_later=not ours)
