"""Tells whether an image holds the pinned release, by the files in which releases differ.

A patched file gives a stale base away only if upstream changed it too, and an empty series has
none. So the gate also reads files that no patch touches. An image may lack any of them (tests,
docs) or hold its own (a generated version file): only bytes that upstream had at another
commit count against it.
"""

import hashlib
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from fork.gate.config.gate import GateConfig
from fork.git.files import EXECUTABLE, REGULAR
from fork.git.repository import Repository
from fork.history.tag_names import read_tag

# A base is stale by a few releases, or is some `latest`. Release candidates count as releases.
_EARLIER_RELEASES, _LATER_RELEASES = 50, 10
# More than one, to catch a nightly build that has only some of the release's changes.
_ENOUGH_MATCHES = 12
# Each read is a round trip to the engine, and an image may lack thousands of the files.
_READS_A_RELEASE, _READS_IN_ALL = 100, 300
# A nightly build gives itself away in the files of the commits nearest to the pin, on either side.
_COMMITS_A_SIDE, _READS_A_SIDE, _READS_A_COMMIT = 100, 40, 4
_NAMED_IN_A_WARNING = 3
_RAW_DIFF = ("--raw", "-z", "--no-renames", "--no-abbrev")
_SELDOM_INSTALLED = re.compile(
    r"(^|[/_.-])(tests?|testing|testdata|conftest|specs?|docs?|examples?|bench\w*)([/_.-]|$)"
    r"|(^|/)\.|\.(md|rst)$",
    re.IGNORECASE,
)


class OtherRelease(NamedTuple):
    """A release that a base image could hold by mistake."""

    tag: str
    is_earlier: bool
    blobs: Mapping[str, str | None]  # where it differs from the pin; None for a file that it lacks


@dataclass(frozen=True)
class ReleaseFiles:
    """The installed files of a pin, and how other releases differ from them."""

    pinned: Mapping[str, str] = field(default_factory=dict)  # each file's blob id
    others: Sequence[OtherRelease] = ()
    before: str | None = None  # the release that the image must be told from, if there is one
    object_format: str = "sha1"
    # For each side of the pin, the paths that each commit changes, nearest commit first.
    nearby: Sequence[Sequence[Collection[str]]] = ()
    # Given paths, a commit for each (path, blob id) in their history. Slow, so asked only at need.
    versions_of: Callable[[Collection[str]], Mapping[tuple[str, str], str]] = lambda _: {}


class ReleaseCheck(NamedTuple):
    """What an image's files say of its release."""

    wrong: dict[str, str]  # each file that gives another release away, and how
    doubt: str | None  # why nothing shows that it is the pin


def release_files_of(
    gate: GateConfig, repository: Repository, tag: str, commit: str
) -> ReleaseFiles:
    if (image := gate.image) is None or not image.installed:
        return ReleaseFiles()
    folders = [posixpath.normpath(key).strip("/") or "." for key in image.installed]
    folders = [] if "." in folders else folders
    earlier, later = _neighbours(repository, tag, commit)
    events = reversed(gate.ledger.events)
    pins = {e.before.commit: e.before.tag for e in events if e.before and e.before.commit != commit}
    pins = {known: pins[known] for known in repository.find_commits(pins)}
    releases = earlier | later | dict(islice(pins.items(), _EARLIER_RELEASES))
    differences = _differences(repository, commit, releases, folders)
    others = [
        OtherRelease(name, each not in later, differences.get(each, {}))
        for each, name in releases.items()
    ]
    before = next(iter((pins or earlier).values()), None)
    if before is None and repository.is_shallow:
        before = "the releases that the shallow clone lacks"
    others.sort(key=lambda other: other.tag != before)  # it has first call on the reads
    pinned = {
        path: entry.oid
        for path, entry in repository.list_tree(commit).items()
        if entry.mode in (REGULAR, EXECUTABLE) and installed_at(path, image.installed)
    }
    nearby = _nearby_changes(repository, commit, folders)
    versions_of = partial(_versions_of, repository, [commit, *releases])
    return ReleaseFiles(pinned, others, before, repository.object_format, nearby, versions_of)


def installed_at(path: str, installed: Mapping[str, str]) -> str | None:
    """Where an upstream file is in the image, by the longest key that fits it."""
    for key in sorted(installed, key=lambda key: len(posixpath.normpath(key)), reverse=True):
        prefix, place = posixpath.normpath(key).strip("/"), installed[key]
        if prefix == path:
            return place + posixpath.basename(path) if place.endswith("/") else place
        if prefix in ("", "."):
            return posixpath.join(place, path)
        if path.startswith(f"{prefix}/"):
            return posixpath.join(place, path.removeprefix(f"{prefix}/"))
    return None


def is_seldom_installed(path: str) -> bool:
    return bool(_SELDOM_INSTALLED.search(path))


def read_release(
    release_files: ReleaseFiles, read: Callable[[str], bytes | None], patched: Collection[str]
) -> ReleaseCheck:
    """Judges an image, whose files `read` gives by upstream's path. `patched` ones are right."""
    image = _ImageFiles(release_files, read, patched)
    ruled_out = {other.tag for other in release_files.others if image.differs_from(other)}
    undecided = [other for other in release_files.others if other.tag not in ruled_out]
    wrong = dict(image.of_other_releases())
    for other in () if wrong else undecided:
        wrong = dict(image.added_or_removed_as_in(other)) | wrong
    if wrong:
        return ReleaseCheck(wrong, None)
    image.read_nearby_changes()
    altered = image.altered()
    versions = release_files.versions_of(altered) if altered else {}
    for path, blob in altered.items():
        if commit := versions.get((path, blob)):
            wrong[path] = f"is as upstream's commit {commit[:12]} has it"
    if wrong:
        return ReleaseCheck(wrong, None)
    return ReleaseCheck({}, _doubt(release_files, image, ruled_out))


def _doubt(release_files: ReleaseFiles, image: "_ImageFiles", ruled_out: set[str]) -> str | None:
    if not release_files.pinned:
        return "`image.installed` names none of upstream's files"
    if release_files.before is None and not image.has_any():
        return "it has none of upstream's files"
    if release_files.before is not None and release_files.before not in ruled_out:
        return f"none of its installed files tells it from {release_files.before}"
    if paths := sorted(image.altered()):
        more = len(paths) - _NAMED_IN_A_WARNING
        named = ", ".join(paths[:_NAMED_IN_A_WARNING]) + (f" and {more} more" if more > 0 else "")
        return f"upstream never had its version of {named}, which is fine if a build generates it"
    return None


class _ImageFiles:
    """An image's copies of upstream's files, as blob ids. Each is read once, when it is needed."""

    def __init__(
        self,
        release_files: ReleaseFiles,
        read: Callable[[str], bytes | None],
        patched: Collection[str],
    ) -> None:
        self._files, self._pinned = release_files, release_files.pinned
        self._read, self._patched = read, set(patched)
        self._found: dict[str, str | None] = {}

    def differs_from(self, other: OtherRelease) -> bool:
        """Whether some file is as the pin has it, and not as `other` has."""
        telling = [path for path in other.blobs if path in self._pinned]
        matches = sum(path in self._patched or self._is_pinned(path) for path in telling)
        # Changed files first: a new one that is missing may never have been meant for the image.
        for path in islice(self._unread(telling, other.blobs), _READS_A_RELEASE):
            if matches >= _ENOUGH_MATCHES or len(self._found) >= _READS_IN_ALL:
                break
            matches += self._blob(path) == self._pinned[path]
        return matches > 0

    def read_nearby_changes(self) -> None:
        for commits in self._files.nearby:
            pinned = ([path for path in paths if path in self._pinned] for paths in commits)
            samples = (islice(self._unread(paths, {}), _READS_A_COMMIT) for paths in pinned)
            for path in islice(chain.from_iterable(samples), _READS_A_SIDE):
                self._blob(path)

    def altered(self) -> dict[str, str]:
        """The files read so far that are not as the pin has them."""
        found = ((path, blob) for path, blob in self._found.items() if path in self._pinned)
        return {path: blob for path, blob in found if blob and blob != self._pinned[path]}

    def has_any(self) -> bool:
        paths = chain(list(self._found), islice(self._unread(self._pinned, {}), _READS_A_RELEASE))
        return bool(self._patched) or any(map(self._blob, paths))

    def of_other_releases(self) -> Iterator[tuple[str, str]]:
        for path, blob in self._found.items():
            holders = (o.tag for o in self._files.others if blob and o.blobs.get(path) == blob)
            if tag := next(holders, None):
                yield path, f"is as {tag} has it"

    def added_or_removed_as_in(self, other: OtherRelease) -> Iterator[tuple[str, str]]:
        """Missing and leftover files: weak evidence, for when no changed file tells."""
        paths = [path for path in other.blobs if not _SELDOM_INSTALLED.search(path)]
        for path in paths[:_ENOUGH_MATCHES] if other.is_earlier else ():
            if path in self._patched or len(self._found) >= _READS_IN_ALL:
                continue
            if path not in self._pinned and self._blob(path) == other.blobs[path]:
                yield path, f"is left from {other.tag}"
            elif other.blobs[path] is None and not self._blob(path) and self._has_its_like(path):
                yield path, f"is missing, as in {other.tag}"

    def _has_its_like(self, path: str) -> bool:
        """Whether the image has the other files of that folder and suffix, so would have this."""
        like = (each for each in self._pinned if each != path and _kind(each) == _kind(path))
        older = (p for p in like if not _SELDOM_INSTALLED.search(p) and not self._is_new(p))
        sample = list(islice(older, _ENOUGH_MATCHES))
        return bool(sample) and all(each in self._patched or self._blob(each) for each in sample)

    def _is_new(self, path: str) -> bool:
        before = (other for other in self._files.others if other.tag == self._files.before)
        return any(other.blobs.get(path, "") is None for other in before)

    def _is_pinned(self, path: str) -> bool:
        return self._found.get(path) == self._pinned[path]

    def _unread(self, paths: Iterable[str], theirs: Mapping[str, str | None]) -> Iterator[str]:
        """Likeliest first, and each folder and suffix in turn: the image may lack a whole one."""
        groups: dict[tuple[bool, bool], dict[tuple[str, str], list[str]]] = defaultdict(dict)
        for path in paths:
            if path not in self._found and path not in self._patched:
                rank = bool(_SELDOM_INSTALLED.search(path)), not theirs.get(path)
                groups[rank].setdefault(_kind(path), []).append(path)
        for rank in sorted(groups):
            yield from filter(None, chain.from_iterable(zip_longest(*groups[rank].values())))

    def _blob(self, path: str) -> str | None:
        if path not in self._found:
            self._found[path] = None
            if (data := self._read(path)) is not None:
                blob = b"blob %d\0%s" % (len(data), data)
                self._found[path] = hashlib.new(self._files.object_format, blob).hexdigest()
        return self._found[path]


def _kind(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), posixpath.splitext(path)[1]


def _neighbours(
    repository: Repository, tag: str, commit: str
) -> tuple[dict[str, str], dict[str, str]]:
    """The earlier and the later releases, nearest first, as commits with their tags.

    By version where the pin has one, since a release branch's tags come out of turn; else by date.
    """
    tags = {name: oid for name, oid in repository.tags.items() if oid != commit}
    commits = repository.find_commits(tags.values())
    tags = {name: oid for name, oid in tags.items() if oid in commits}
    ordered: list[str] = []
    if pin := read_tag(tag):
        read = {name: each for name in tags if (each := read_tag(name))}
        versions = {name: each.order for name, each in read.items() if each.prefix == pin.prefix}
        ordered = sorted([*versions, tag], key=lambda name: versions.get(name, pin.order))
    tags[tag] = commit
    if len(ordered) < 2:
        asked = "".join(f"{oid}\n" for oid in tags.values()).encode()
        newest_first = repository.run("rev-list", "--no-walk", "--stdin", stdin=asked).split()
        ages = {oid.decode(): age for age, oid in enumerate(newest_first)}
        ordered = sorted(tags, key=lambda name: -ages[tags[name]])
    at = ordered.index(tag)
    earlier, later = ordered[:at][::-1][:_EARLIER_RELEASES], ordered[at + 1 :][:_LATER_RELEASES]
    return {tags[name]: name for name in earlier}, {tags[name]: name for name in later}


def _differences(
    repository: Repository, commit: str, others: Iterable[str], folders: Sequence[str]
) -> dict[str, dict[str, str | None]]:
    """For each of the other commits, its files that are not as `commit` has them."""
    pairs = "".join(f"{other} {commit}\n" for other in others).encode()
    query = ("diff-tree", "--stdin", "-r", *_RAW_DIFF, "--", *folders)
    return dict(_read_raw_diffs(repository.run(*query, stdin=pairs)))


def _nearby_changes(
    repository: Repository, commit: str, folders: Sequence[str]
) -> list[list[dict[str, str | None]]]:
    """The paths changed by the commits that led to the pin, and by those on main that it lacks."""
    walk = ("rev-list", "--first-parent")
    earlier = repository.run(*walk, f"--max-count={_COMMITS_A_SIDE}", commit).split()
    later = repository.run(*walk, "--reverse", f"{commit}..{repository.default_branch or commit}")
    query = ("diff-tree", "--stdin", "-r", "-m", *_RAW_DIFF, "--", *folders)
    sides = []
    for commits in (earlier, later.split()[:_COMMITS_A_SIDE]):
        diffs = repository.run(*query, stdin=b"".join(each + b"\n" for each in commits))
        sides.append([blobs for _, blobs in _read_raw_diffs(diffs)])
    return sides


def _versions_of(
    repository: Repository, releases: Sequence[str], paths: Collection[str]
) -> dict[tuple[str, str], str]:
    """The commit that wrote each version of these files, on any branch or release."""
    tips = "".join(f"{oid}\n" for oid in {*releases, *repository.branches.values()}).encode()
    commits = repository.run("rev-list", "--full-history", "--stdin", "--", *paths, stdin=tips)
    query = ("diff-tree", "--stdin", "-r", "-m", "--root", *_RAW_DIFF, "--", *paths)
    diffs = _read_raw_diffs(repository.run(*query, stdin=commits))
    return {(path, blob): oid for oid, blobs in diffs for path, blob in blobs.items() if blob}


def _read_raw_diffs(output: bytes) -> list[tuple[str, dict[str, str | None]]]:
    """Each commit in `git diff-tree --stdin`, with the blob id of each file that it changes.

    That needs only trees, so a blobless mirror fetches nothing.
    """
    fields = map(os.fsdecode, output.split(b"\0")[:-1])
    diffs: list[tuple[str, dict[str, str | None]]] = []
    for text in fields:
        if not text.startswith(":"):
            diffs.append((text.strip(), {}))
            continue
        path, (old_mode, new_mode, old, new, _) = next(fields), text[1:].split()
        if old != new and {int(old_mode, 8), int(new_mode, 8)} <= {0, REGULAR, EXECUTABLE}:
            diffs[-1][1][path] = new if int(new_mode, 8) else None
    return diffs
