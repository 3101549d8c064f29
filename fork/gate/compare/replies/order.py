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
    tears_lines: bool  # the candidate moves words within or between lines, as the baseline does not


def moved_places(olds: Sequence[Sequence[str]], new: Sequence[str]) -> frozenset[int]:
    """Where the candidate is out of order, and the baseline never is. All have the same items."""
    places = frozenset(_stirred(olds[0], new))
    return places.difference(*(_stirred(olds[0], old) for old in olds[1:])) if places else places


def _stirred(first: Sequence[str], other: Sequence[str]) -> Iterator[int]:
    """Each place past which some item has moved. Two ties side by side thus stay apart."""
    owed: Counter[str] = Counter()
    for place, (mine, theirs) in enumerate(zip(first, other, strict=True)):
        if mine != theirs:
            for item, step in ((mine, 1), (theirs, -1)):
                owed[item] += step
                if not owed[item]:
                    del owed[item]
        if owed:
            yield place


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
    *old_lines, lines = (sorted("".join(each).split("\n")) for each in kept)
    if tears_lines := lines != old_lines[0] and all(each == old_lines[0] for each in old_lines):
        # One place past the end, which a boot that moves only whole lines cannot excuse.
        moved = frozenset((*_stirred(kept[0], kept[-1]), len(first)))
    texts = ["".join((each if n in ids else first)[n] for n in range(len(first))) for each in every]
    return Reordering(texts, is_shuffled, moved, tears_lines) if is_shuffled or moved else None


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
