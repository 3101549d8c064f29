"""Which names a change relies on that its own upstream had, and another release does not."""

import re
from collections.abc import Collection, Iterable, Mapping
from posixpath import splitext

from fork.git.files import TreeEntry
from fork.git.repository import Repository
from fork.patching.model import Patch
from fork.patching.rebase.close import lines as shapes

# Files of one family can use each other's names.
_FAMILIES = (
    (".py", ".pyi", ".pyx", ".pxd"),
    (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".cu", ".cuh", ".inc", ".def"),
    (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"),
)
_BLOBS_AT_ONCE = 2000  # bounds the memory that a large project takes


class LostNames:
    """`written_for` is the commit that the change was made on, if that is known."""

    def __init__(self, repository: Repository, written_for: str | None, target: str) -> None:
        self._repository, self._written_for, self._target = repository, written_for, target

    def among(self, path: str, names: Collection[bytes], seen: Collection[bytes]) -> set[bytes]:
        """`seen` are known to have been there. Reads the files that differ between the commits,
        and the others only if a name has gone from those."""
        if not names:
            return set()
        now = self._family(self._target, path)
        then = self._family(self._written_for, path) if self._written_for else now
        changed = {each for each in now.keys() | then.keys() if now.get(each) != then.get(each)}
        lost = self._found(names, then, changed) | set(names).intersection(seen)
        lost -= self._found(lost, now, changed)
        return lost - self._found(lost, now, now.keys() - changed)

    def homes(self, path: str, names: Collection[bytes]) -> list[str]:
        """The files in which the change's own upstream had any of these lost names."""
        if not (names and self._written_for):
            return []
        now, then = (self._family(commit, path) for commit in (self._target, self._written_for))
        changed = {each: entry.oid for each, entry in then.items() if entry != now.get(each)}
        blobs = self._repository.read_blobs(changed.values(), missing_ok=True)
        is_in = re.compile(rb"\b(%s)\b" % b"|".join(names)).search
        return [each for each, oid in changed.items() if is_in(blobs.get(oid, b""))]

    def _family(self, commit: str, path: str) -> dict[str, TreeEntry]:
        suffix = splitext(path)[1]
        suffixes = next((family for family in _FAMILIES if suffix in family), (suffix,))
        listing = self._repository.list_tree(commit)
        return {p: e for p, e in listing.items() if e.is_blob and splitext(p)[1] in suffixes}

    def _found(
        self, names: Collection[bytes], listing: Mapping[str, TreeEntry], paths: Iterable[str]
    ) -> set[bytes]:
        """A module is known by its path, and all else by the files' words."""
        present = sorted(listing.keys() & set(paths))
        missing = set(names) - _words(" ".join(present).encode(errors="replace"))
        for start in range(0, len(present), _BLOBS_AT_ONCE):
            if not missing:
                break
            oids = (listing[path].oid for path in present[start : start + _BLOBS_AT_ONCE])
            for data in self._repository.read_blobs(oids).values():
                missing -= {x for x in missing if x in data and re.search(rb"\b%s\b" % x, data)}
        return set(names) - missing


def supplied_by(patch: Patch, carried: Iterable[Patch]) -> set[bytes]:
    """What the patch itself defines, and every word that the fork's other patches bring."""

    def added(each: Patch) -> list[bytes]:
        return [line for lines, _ in each.edits().values() for line in lines]

    own = {name for line in added(patch) if (name := shapes.defined_by(line))}
    return own.union(*(shapes.words(line) for other in carried for line in added(other)))


def _words(text: bytes) -> set[bytes]:
    return set(re.findall(rb"\w+", text))
