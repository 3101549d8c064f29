"""Recognises a hunk's reversal in a commit's own diff, where the hunk's signs are not enough."""

import re
from collections.abc import Iterator

from fork.history.hunks import TrackedChange
from fork.history.spans import differences
from fork.history.versions import Version, code_lines, is_telling

_TRAILING_COMMENT = re.compile(rb"[ \t](?:#|//|/\*)[ \t].*")
_WORD = re.compile(rb"\w+")
_MOST_NEIGHBOURS_EDITED = 2


def is_reversed_in_place(
    hunk: TrackedChange, whole: list[TrackedChange], before: Version, after: Version
) -> bool:
    """Whether, at one place, the hunk's new lines go and nothing but its old lines come."""
    added, removed = (set(filter(is_telling, lines)) for lines in (hunk.added, hunk.removed))
    new, old = added - removed, removed - added
    if hunk.view != "code" or not new:
        return False
    if any(after.code.counts[line] >= before.code.counts[line] for line in new):
        return False
    places = list(_places(before, after))
    if hunk.read(after).new > 0.3:
        # The change stands elsewhere, so an exception that a new comment explains refines it.
        known = set(hunk.source.split())
        places = [(was, now) for was, now in places if set(now.split()) <= known | set(was.split())]
    elif _uncommented(hunk.source) - old <= _uncommented(after.data):
        return False  # only moved, with another comment at the end of the line
    for was, now in places:
        gone, come = _lines(was) - _lines(now), _lines(now) - _lines(was)
        if gone == new and old in (come, _uncommented(now) - _lines(was)):
            return True
        is_rework = any((gone - new).intersection(other.added) for other in whole)
        if (
            gone > new
            and come >= old
            and not is_rework
            and _is_only_reworded(gone - new, come - old)
        ):
            return True
    return False


def _is_only_reworded(was: set[bytes], now: set[bytes]) -> bool:
    """Whether the lines beside a hunk changed too little to have taken over its job."""
    words_before, words_after = (_WORD.findall(b" ".join(lines)) for lines in (was, now))
    is_small = len(was) == len(now) <= _MOST_NEIGHBOURS_EDITED
    fresh = set(words_after).difference(words_before)
    return is_small and len(words_after) <= len(words_before) and len(fresh) <= len(now)


def _places(before: Version, after: Version) -> Iterator[tuple[bytes, bytes]]:
    for was, now in differences(before.data, after.data):
        yield was.data[was.start : was.end], now.data[now.start : now.end]


def _lines(text: bytes) -> set[bytes]:
    return set(filter(is_telling, code_lines(text)))


def _uncommented(text: bytes) -> set[bytes]:
    return _lines(_TRAILING_COMMENT.sub(b"", text))
