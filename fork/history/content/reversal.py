"""Tells from a commit's own diff that it reverses a hunk, for when counting markers cannot."""

import re
from functools import lru_cache
from typing import NamedTuple

from fork.history.content.changes import TrackedChange
from fork.history.content.file_versions import Version, code_lines, differences, is_telling
from fork.history.model import FEW_MARKERS

_TRAILING_COMMENT = re.compile(rb"[ \t](?:#|//|/\*)[ \t].*")
_WORD = re.compile(rb"\w+")
_MOST_NEIGHBOURS_EDITED = 2  # the line on each side; a larger edit may do the hunk's job anew


class _ChangedText(NamedTuple):
    """One place that a commit changes, and the telling lines that go and come there."""

    was: bytes
    now: bytes
    gone: set[bytes]
    come: set[bytes]


def is_reversed_in_place(
    hunk: TrackedChange, all_hunks: list[TrackedChange], before: Version, after: Version
) -> bool:
    """Whether, at one place, the hunk's new lines go and nothing but its old lines come.
    `all_hunks` are those of the whole fix."""
    added, removed = (set(filter(is_telling, lines)) for lines in (hunk.added, hunk.removed))
    new, old = added - removed, removed - added
    if hunk.view != "code" or not new:
        return False
    if any(after.code.counts[line] >= before.code.counts[line] for line in new):
        return False
    places = [place for place in _places(before.data, after.data) if new <= place.gone]
    if hunk.read(after).new > FEW_MARKERS:
        # The fix is still in force elsewhere in the file. A place that gains new words, such as a
        # comment, is then a deliberate exception to it and no reversal.
        known = set(hunk.source.split())
        places = [p for p in places if set(p.now.split()) <= known | set(p.was.split())]
    elif places and _uncommented(hunk.source) - old <= _uncommented(after.data):
        return False  # only moved, with another comment at the end of the line
    for was, now, gone, come in places:
        if gone == new and old in (come, _uncommented(now) - _telling_lines(was)):
            return True
        is_rework = any((gone - new).intersection(other.added) for other in all_hunks)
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


@lru_cache(maxsize=1)  # each hunk of a file asks in turn, and a generated file has thousands
def _places(before: bytes, after: bytes) -> list[_ChangedText]:
    places = []
    for spans in differences(before, after):
        was, now = (span.data[span.start : span.end] for span in spans)
        old, new = _telling_lines(was), _telling_lines(now)
        places.append(_ChangedText(was, now, old - new, new - old))
    return places


def _telling_lines(text: bytes) -> set[bytes]:
    return set(filter(is_telling, code_lines(text)))


@lru_cache(maxsize=4)
def _uncommented(text: bytes) -> set[bytes]:
    return _telling_lines(_TRAILING_COMMENT.sub(b"", text))
