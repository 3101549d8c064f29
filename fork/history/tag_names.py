"""Reads a version out of a tag's name, however upstream spells it: v1.10, 37, curl-8_21_0."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

# From every number onwards, the numbers that one separator joins.
_NUMBERS = re.compile(r"(?<![0-9])(?=([0-9]+(?:([._-])[0-9]+(?:\2[0-9]+)*)?))")
# Words that mark a pre-release, by rank: the lower comes first, and the release itself is 0.
_EARLY = {
    **dict.fromkeys(("dev", "snapshot", "nightly", "canary", "next", "test"), -5),
    **dict.fromkeys(("a", "alpha", "ea"), -4),
    **dict.fromkeys(("b", "beta", "m", "milestone"), -3),
    **dict.fromkeys(("pre", "preview"), -2),
    **dict.fromkeys(("c", "cr", "rc"), -1),
}
_LATE = frozenset(("post", "p", "patch", "pl", "r", "u", "sp", "hotfix"))
_FINAL = frozenset(("final", "ga", "release", "stable", "lts"))

# A word or number after the version, as (rank, number, word). One below _END marks a pre-release.
SuffixPart = tuple[int, int, str]
_END: SuffixPart = (0, 0, "")


class TagName(NamedTuple):
    """A tag's name in parts: v1.2rc1 has the prefix v, the numbers (1, 2) and a suffix of two."""

    prefix: str
    separator: str
    numbers: tuple[int, ...]
    suffix: tuple[SuffixPart, ...]
    flavour: tuple[str, ...]  # the suffix's words that say nothing of order, such as "alpine"
    says_final: bool = False  # with a word such as "ga"

    @property
    def order(self) -> tuple[tuple[int, ...], tuple[SuffixPart, ...]]:
        """A sort key: 1.9 before 1.10rc1 before 1.10, which equals 1.10.0."""
        numbers = list(self.numbers)
        while numbers and not numbers[-1]:
            numbers.pop()
        return tuple(numbers), (*self.suffix, _END)

    @property
    def is_prerelease(self) -> bool:
        return any(part < _END for part in self.suffix)

    def is_shaped_like(self, pin: "TagName") -> bool:
        """After v1.10 comes v2.0 or v1.10.1, but no floating v2; after 37 comes 38 or 37.1."""
        same_words = (self.prefix, self.flavour) == (pin.prefix, pin.flavour)
        return same_words and pin.separator in ("", self.separator)

    def is_early_build(self, pin: "TagName", others: Iterable["TagName"]) -> bool:
        """Where a release says so, as 17.0.9-ga does, 17.0.10+1 is none. A bare number past the
        last such release is one: upstream has dropped the word."""
        if not pin.says_final or self.says_final:
            return False
        return bool(self.suffix) or any(o.says_final and o.order >= self.order for o in others)


def read_tag(tag: str) -> TagName | None:
    """The version in a tag's name, or None if it has no number."""
    parses = []
    for found in _NUMBERS.finditer(tag):
        numbers = tuple(map(int, re.findall("[0-9]+", found[1])))
        suffix = _suffix(tag[found.end(1) :].lower())
        parses.append(TagName(tag[: found.start()], found[2] or "", numbers, *suffix))
    # A project's name may hold a digit, as in log4j-2.1, and so may a suffix, as in 37rc1.
    return max(parses, key=lambda name: (len(name.numbers), not name.flavour), default=None)


def is_on_track(tag: str, track: str | None) -> bool:
    """The track 7.2.* (or 7.2, or v7.2.x) has 7.2.5, v7.2, 7.2-rc1 and redis-7_2_5, but no 7.20."""
    if track is None:
        return True
    pattern = re.sub(r"(?<=\.)x$", "*", re.sub(r"^[vV](?=[0-9])", "", track))
    spellings = [tag]
    if name := read_tag(tag):
        versions = [".".join(map(str, (*name.numbers, *zeros))) for zeros in ((), (0,), (0, 0))]
        spellings += [*versions, *(name.prefix + version for version in versions)]
        spellings += [tag.removeprefix(name.prefix)]
    patterns = (track, pattern, f"{pattern}.*")
    return any(fnmatchcase(spelling, each) for spelling in spellings for each in patterns)


def _suffix(text: str) -> tuple[tuple[SuffixPart, ...], tuple[str, ...], bool]:
    suffix: list[SuffixPart] = []
    flavour, words = [], re.findall(r"[0-9]+|[^\W0-9_]+", text)
    for word in words:
        if word.isascii() and word.isdecimal():
            suffix.append((2, int(word), ""))
        elif word == text and re.fullmatch("z?[a-z]", word):  # 1.1.1a follows 1.1.1
            suffix.append((1, 0, word))
        elif word in _EARLY:
            suffix.append((_EARLY[word], 0, ""))
        elif word in _LATE:
            suffix.append((1, 0, word))
        elif word not in _FINAL:
            flavour.append(word)
    return tuple(suffix), tuple(flavour), not _FINAL.isdisjoint(words)
