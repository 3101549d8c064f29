"""Reads a version out of a tag's name, however upstream spells it: v1.10, 37, curl-8_21_0."""

import re
from typing import NamedTuple

# From every number onwards, the numbers that one separator joins.
_NUMBERS = re.compile(r"(?<![0-9])(?=([0-9]+(?:([._-])[0-9]+(?:\2[0-9]+)*)?))")
_EARLY = {
    **dict.fromkeys(("dev", "snapshot", "nightly", "canary", "next", "test"), -5),
    **dict.fromkeys(("a", "alpha", "ea"), -4),
    **dict.fromkeys(("b", "beta", "m", "milestone"), -3),
    **dict.fromkeys(("pre", "preview"), -2),
    **dict.fromkeys(("c", "cr", "rc"), -1),
}
_LATE = frozenset(("post", "p", "patch", "pl", "r", "u", "sp", "hotfix"))
_FINAL = frozenset(("final", "ga", "release", "stable", "lts"))


SuffixPart = tuple[int, int, str]
_END: SuffixPart = (0, 0, "")


class TagName(NamedTuple):
    prefix: str
    separator: str
    numbers: tuple[int, ...]
    steps: tuple[
        SuffixPart, ...
    ]  # what follows the numbers; a step below _END comes before the release
    flavour: tuple[str, ...]  # the words in it that say nothing of order, such as "alpine"

    @property
    def order(self) -> tuple[tuple[int, ...], tuple[SuffixPart, ...]]:
        numbers = list(self.numbers)
        while numbers and not numbers[-1]:
            numbers.pop()
        return tuple(numbers), (*self.steps, _END)

    @property
    def is_prerelease(self) -> bool:
        return any(step < _END for step in self.steps)

    def is_shaped_like(self, pin: "TagName") -> bool:
        """After v1.10 comes v2.0 or v1.10.1, but no floating v2; after 37 comes 38 or 37.1."""
        same_words = (self.prefix, self.flavour) == (pin.prefix, pin.flavour)
        return same_words and pin.separator in ("", self.separator)


def read_tag(tag: str) -> TagName | None:
    """None for a name without a number."""
    readings = []
    for found in _NUMBERS.finditer(tag):
        numbers = tuple(map(int, re.findall("[0-9]+", found[1])))
        suffix = _suffix(tag[found.end(1) :].lower())
        readings.append(TagName(tag[: found.start()], found[2] or "", numbers, *suffix))
    # A project's name may hold a digit, as in log4j-2.1, and so may a suffix, as in 37rc1.
    return max(readings, key=lambda name: (len(name.numbers), not name.flavour), default=None)


def _suffix(text: str) -> tuple[tuple[SuffixPart, ...], tuple[str, ...]]:
    steps: list[SuffixPart] = []
    flavour = []
    for word in re.findall(r"[0-9]+|[^\W0-9_]+", text):
        if word.isascii() and word.isdecimal():
            steps.append((2, int(word), ""))
        elif word == text and re.fullmatch("z?[a-z]", word):  # 1.1.1a follows 1.1.1
            steps.append((1, 0, word))
        elif word in _EARLY:
            steps.append((_EARLY[word], 0, ""))
        elif word in _LATE:
            steps.append((1, 0, word))
        elif word not in _FINAL:
            flavour.append(word)
    return tuple(steps), tuple(flavour)
