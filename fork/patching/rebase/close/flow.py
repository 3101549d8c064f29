"""Does one side act on something that the other has changed right there? Raises `Doubt`."""

import re
from collections.abc import Iterable
from itertools import permutations

from fork.patching.rebase.close import lines as shapes
from fork.patching.rebase.close.weave import NEARBY, Doubt, EditGroup, LineEdit, Weave

_SUBJECT = rb"(?:[(.&]|->|, )([a-z_]\w*)\b(?![(=])|\b([a-z_]\w*)(?=\.|->|\[)"
_LEAVES = rb"\b(return|raise|throw|break|continue|goto|assert)\b"
_HOLDS = rb"(?i)(?<![a-z])(?:r?(?:un)?lock|[a-z]?free|close|acquire|release|destroy)\w*(?=\()"


def check_flow(woven: Weave) -> None:
    for group in (group for group in woven.groups if not group.is_imports):
        _check_subjects(woven, group)
        for ours, theirs in permutations(group.edits, 2):
            acts = shapes.kind_of(theirs.new) in ("statements", "settings")
            if ours.is_upstreams and not theirs.is_upstreams and acts:
                _check_order(ours, theirs)


def _check_order(ours: LineEdit, theirs: LineEdit) -> None:
    """The patch's author placed the lines without knowing what upstream now does beside them: a
    guard may come after the use, or a use after the free."""
    if shapes.kind_of(ours.new) != "definitions" and len(theirs.new) > len(theirs.old):
        used = _subjects(ours.new) - shapes.words_in(ours.old) - {b"self", b"this"}
        shared = used & (shapes.words_in(theirs.new) - shapes.words_in(theirs.old))
        if not any(re.search(_LEAVES, shapes.code_of(line)) for line in theirs.new):
            shared = {name for name in shared if not _are_apart(name, ours.new, theirs.new)}
        if shared:
            raise Doubt(f"both now use {min(shared).decode()}, and their order may matter")
        if _holds(ours.new) - _holds(ours.old):
            raise Doubt("upstream now takes or gives up something there, and the order may matter")
    unset = shapes.set_by(ours.old) - shapes.set_by(ours.new)
    if ours.merged_at <= theirs.merged_at and (early := unset & _subjects(theirs.new)):
        raise Doubt(f"the patch uses {min(early).decode()}, which is no longer set above it")


def _are_apart(name: bytes, one: Iterable[bytes], other: Iterable[bytes]) -> bool:
    """Does each side use only fields of it, and not the same ones?"""
    field = rb"\b%s\b(?:(?:\.|->)(\w+)\b(?!\())?" % name
    first, second = (
        {found for line in lines for found in re.findall(field, shapes.code_of(line))}
        for lines in (one, other)
    )
    return b"" not in first | second and first.isdisjoint(second)


def _holds(lines: Iterable[bytes]) -> set[bytes]:
    return {call for line in lines for call in re.findall(_HOLDS, shapes.code_of(line))}


def _check_subjects(woven: Weave, group: EditGroup) -> None:
    """One side's lines may not act on something that the other has done away with here."""
    for user, remover in permutations(group.edits, 2):
        if user.is_upstreams == remover.is_upstreams or shapes.kind_of(user.new) == "definitions":
            continue
        start, end = max(remover.at - NEARBY, 0), remover.at + len(remover.new) + NEARBY
        left = {x for line in woven.side_of(remover)[start:end] for x in shapes.words(line)}
        if gone := (_subjects(user.new) & _subjects(remover.old)) - left:
            raise Doubt(f"one side uses {min(gone).decode()}, which the other no longer has there")


def _subjects(lines: Iterable[bytes]) -> set[bytes]:
    """Variables and fields: what is passed, or stands beside a dot or an arrow."""
    return {a or b for line in lines for a, b in re.findall(_SUBJECT, shapes.code_of(line))}
