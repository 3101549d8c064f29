"""Tells a change of order from other changes, and a set's chance order from one that is meant.

Two boots often agree on the order of a small set. Further boots of the baseline settle it, and can
excuse nothing else: only a move at the very places where they too are out of order.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fork.gate.compare.replies.findings import ORDER, Findings, Variation


class Reordering(NamedTuple):
    """Of the baseline's texts and then the candidate's, which hold the same words but for ids."""

    in_first_order: list[str]
    is_shuffled: bool  # the baseline's own differ in order
    moved: frozenset[int]


def moved_places(olds: Sequence[Sequence[str]], new: Sequence[str]) -> frozenset[int]:
    """Where the candidate is out of order, and the baseline never is. All have the same items."""
    places = frozenset(_stirred(olds[0], new))
    return places.difference(*(_stirred(olds[0], old) for old in olds[1:])) if places else places


def _stirred(first: Sequence[str], other: Sequence[str]) -> Iterator[int]:
    """Each place from the first that differs, until both have had the same items again."""
    owed: Counter[str] = Counter()
    for place, (mine, theirs) in enumerate(zip(first, other, strict=True)):
        if owed or mine != theirs:
            yield place
            for item, step in ((mine, 1), (theirs, -1)):
                owed[item] += step
                if not owed[item]:
                    del owed[item]


def reordering(olds: Sequence[Sequence[str]], new: Sequence[str]) -> Reordering | None:
    """Each is a text as tokens."""
    first, every = olds[0], (*olds, new)
    if any(len(each) != len(first) for each in every):
        return None
    varying = [n for n, column in enumerate(zip(*olds, strict=True)) if len(set(column)) > 1]
    shuffled = set.intersection(*({old[n] for n in varying} for old in olds))
    ids = {n for n in varying if first[n] not in shuffled}
    kept = [["" if n in ids else token for n, token in enumerate(each)] for each in every]
    if len({tuple(sorted(each)) for each in kept}) > 1:
        return None
    is_shuffled, moved = len(ids) < len(varying), moved_places(kept[:-1], kept[-1])
    texts = ["".join((each if n in ids else first)[n] for n in range(len(first))) for each in every]
    return Reordering(texts, is_shuffled, moved) if is_shuffled or moved else None


def excuse_moves(found: Findings, rechecks: Iterable[Findings]) -> None:
    """`rechecks` are further boots of the baseline, each compared as if it were the candidate."""
    if not (moves := [each for each in found.deviations if each.moved]):
        return
    own = [each for recheck in rechecks for each in recheck.deviations if each.moved]
    for move in moves:
        if move.moved <= {
            place for each in own if each.where == move.where for place in each.moved
        }:
            found.deviations.remove(move)
            found.variations.append(Variation(move.where, ORDER, [], partly=True))
