"""Where GNU patch puts a hunk whose outer context does not match."""

from collections.abc import Iterator
from typing import NamedTuple

from fork.patching.apply.placement import Text, candidates
from fork.patching.model import Hunk

_MOST_FUZZ = 2  # GNU patch's default


class LoosePlace(NamedTuple):
    """The line at which a hunk starts, if `fuzz` lines of context on each side are ignored."""

    at: int
    fuzz: int


def place_loosely(text: Text, hunk: Hunk) -> LoosePlace | None:
    """GNU patch's place for the hunk. None if there is none, if another place fits as well, or if
    the hunk's result does: that is the change already made."""
    for fuzz in range(min(_MOST_FUZZ, max(hunk.leading, hunk.trailing)) + 1):
        places = list(_matches(text, hunk, fuzz))
        if not places:
            continue
        nearest = min(places, key=lambda at: abs(at - hunk.old_start))
        rivals = [_context_found(text, hunk, at) for at in places if at != nearest]
        undone = hunk.flipped()
        results = (at for level in range(fuzz + 1) for at in _matches(text, undone, level))
        rivals += (_context_found(text, undone, at) for at in results)
        is_best = _context_found(text, hunk, nearest) > max(rivals, default=-1)
        return LoosePlace(nearest, fuzz) if is_best else None
    return None


def _matches(text: Text, hunk: Hunk, fuzz: int) -> Iterator[int]:
    """The side with less context loses it last."""
    top, bottom = (max(0, lines) for lines in _ignored(hunk, fuzz))
    old, new = (side[top : len(side) - bottom] for side in (hunk.old, hunk.new))
    for found in candidates(text, hunk._replace(old=old, new=new)):
        if found >= top and _is_allowed(text, hunk, found - top, fuzz):
            yield found - top


def _ignored(hunk: Hunk, fuzz: int) -> tuple[int, int]:
    context = max(hunk.leading, hunk.trailing)
    return fuzz + hunk.leading - context, fuzz + hunk.trailing - context


def _is_allowed(text: Text, hunk: Hunk, at: int, fuzz: int) -> bool:
    """Context that is cut short means the file's edge, until the fuzz makes up for it."""
    top, bottom = _ignored(hunk, fuzz)
    if top < 0 and hunk.old_start == 0:
        return at == 0
    return bottom >= 0 or text.ends_at(at + len(hunk.old))


def _context_found(text: Text, hunk: Hunk, at: int) -> int:
    """How many of the hunk's lines of context stand where it has them."""
    context = [*range(hunk.leading), *range(len(hunk.old) - hunk.trailing, len(hunk.old))]
    return sum(text.lines[at + line : at + line + 1] == [hunk.old[line]] for line in context)
