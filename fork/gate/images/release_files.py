"""Tells whether an image holds the pinned release, by the files in which releases differ.

A patched file gives a stale base away only if upstream changed it too, and an empty series has
none. So the gate also reads files that no patch touches. An image may lack any of them (tests,
docs) or hold its own (a generated version file): only another release's bytes count against it.
"""

import hashlib
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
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
_SELDOM_INSTALLED = re.compile(
    r"(^|[/_.-])(tests?|testing|testdata|conftest|specs?|docs?|examples?|bench\w*)([/_.-]|$)"
    r"|(^|/)\.|\.(md|rst)$",
    re.IGNORECASE,
)


class OtherRelease(NamedTuple):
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


class ReleaseCheck(NamedTuple):
    """What an image's files say of its release."""

    wrong: dict[str, str]  # each file that gives another release away, and how
    doubt: str | None  # why nothing shows that it is the pin


def release_files_of(
    gate: GateConfig, repository: Repository, tag: str, commit: str
) -> ReleaseFiles:
    if (image := gate.image) is None:
        return ReleaseFiles()
    folders = [posixpath.normpath(key).strip("/") or "." for key in image.installed]
    if not folders:
        return ReleaseFiles()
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
    return ReleaseFiles(pinned, others, before, repository.object_format)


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


def read_release(
    release_files: ReleaseFiles, read: Callable[[str], bytes | None], patched: Collection[str]
) -> ReleaseCheck:
    """`read` gives an upstream file as the image has it. `patched` files are known to be right."""
    image = _ImageFiles(release_files, read, patched)
    ruled_out = {other.tag for other in release_files.others if image.differs_from(other)}
    undecided = [other for other in release_files.others if other.tag not in ruled_out]
    wrong = dict(image.of_other_releases())
    for other in () if wrong else undecided:
        wrong = dict(image.added_or_removed_as_in(other)) | wrong
    if wrong:
        return ReleaseCheck(wrong, None)
    if not release_files.pinned:
        return ReleaseCheck({}, "`image.installed` names none of upstream's files")
    if release_files.before is None:
        return ReleaseCheck({}, None if image.has_any() else "it has none of upstream's files")
    if release_files.before not in ruled_out:
        return ReleaseCheck({}, f"none of its installed files tells it from {release_files.before}")
    return ReleaseCheck({}, None)


class _ImageFiles:
    """An image's copies of upstream's files, as blob ids. Each is read once, when it is needed."""

    def __init__(
        self,
        release_files: ReleaseFiles,
        read: Callable[[str], bytes | None],
        patched: Collection[str],
    ) -> None:
        self._telltales, self._pinned = release_files, release_files.pinned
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

    def has_any(self) -> bool:
        paths = chain(list(self._found), islice(self._unread(self._pinned, {}), _READS_A_RELEASE))
        return bool(self._patched) or any(map(self._blob, paths))

    def of_other_releases(self) -> Iterator[tuple[str, str]]:
        for path, blob in self._found.items():
            holders = (o.tag for o in self._telltales.others if blob and o.blobs.get(path) == blob)
            if tag := next(holders, None):
                yield path, f"is as {tag} has it"

    def added_or_removed_as_in(self, other: OtherRelease) -> Iterator[tuple[str, str]]:
        """The weaker signs, for a release that no changed file tells from the pin."""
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
        before = (other for other in self._telltales.others if other.tag == self._telltales.before)
        return any(other.blobs.get(path, "") is None for other in before)

    def _is_pinned(self, path: str) -> bool:
        return self._found.get(path) == self._pinned[path]

    def _unread(self, paths: Iterable[str], theirs: Mapping[str, str | None]) -> Iterator[str]:
        """One of each kind in turn, so that a folder which the image lacks does not use up the
        reads."""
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
                self._found[path] = hashlib.new(self._telltales.object_format, blob).hexdigest()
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
    """From trees alone, so a blobless mirror fetches nothing."""
    pairs = "".join(f"{other} {commit}\n" for other in others).encode()
    limits = () if "." in folders else folders
    query = ("diff-tree", "--stdin", "-r", "-z", "--no-renames", "--no-abbrev", "--", *limits)
    fields = map(os.fsdecode, repository.run(*query, stdin=pairs).split(b"\0")[:-1])
    found: dict[str, dict[str, str | None]] = {}
    blobs: dict[str, str | None] = {}
    for text in fields:
        if not text.startswith(":"):
            blobs = found.setdefault(text.strip(), {})
            continue
        path, (our_mode, their_mode, ours, theirs, _) = next(fields), text[1:].split()
        if ours != theirs and {int(our_mode, 8), int(their_mode, 8)} <= {0, REGULAR, EXECUTABLE}:
            blobs[path] = theirs if int(their_mode, 8) else None
    return found
