"""Makes a close merge of one file, if nothing speaks against it, and says what it did."""

import re
from collections.abc import Callable, Collection, Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from fork.git.repository import MissingObjects
from fork.patching.rebase.close import lines as shapes
from fork.patching.rebase.close.flat_blocks import check_flat_blocks
from fork.patching.rebase.close.flow import check_flow
from fork.patching.rebase.close.neighbours import (
    EXPRESSION,
    OTHER_BLOCK,
    check_neighbours,
    seams_of,
)
from fork.patching.rebase.close.rivals import check_rivals
from fork.patching.rebase.close.syntax import Source, grammar_for, loads
from fork.patching.rebase.close.weave import Doubt, EditGroup, LineEdit, Weave, weave
from fork.patching.rebase.merge import Texts

# Of some names that a file needs: those that its release lacks. The second are known to be old.
FindLostNames = Callable[[Collection[bytes], Collection[bytes]], set[bytes]]
_USE = rb"\b(\w+)\(|[$.][({]?([A-Za-z_]\w+)"
_CONTEXT = 2  # lines shown on each side of a merge


class CloseMerge(NamedTuple):
    """One place where we merged what git would not, for a person to read."""

    path: str
    line: int  # of the patched file
    why: str
    lines: list[str]  # a diff from upstream's file; "!" marks the lines that upstream changed


class LacksNames(Doubt):
    def __init__(self, names: Iterable[bytes]) -> None:
        self.names = sorted(names)
        listed = ", ".join(name.decode() for name in self.names[:5])
        super().__init__(f"the result would use {listed}, which is not there")


def merge_closely(
    path: str, sides: Texts, lacking: FindLostNames
) -> tuple[bytes, list[CloseMerge]]:
    """Raises `Doubt`."""
    woven = weave(*sides)
    if not woven.groups:
        raise Doubt("its place is unclear")  # git's merge lines the files up differently
    check_rivals(woven)
    check_neighbours(woven)
    result = b"".join(woven.result)
    if not loads(path, result) and any(
        loads(path, b"".join(side)) for side in (woven.upstream, woven.patched)
    ):
        raise Doubt("the result would not parse")
    if grammar := grammar_for(path):
        wanted = _check_syntax(woven, grammar)
    else:
        check_flat_blocks(woven)
        wanted = _check_words(woven)
    check_flow(woven)
    seen = wanted & shapes.words_in(woven.base)
    try:
        if lost := lacking(wanted, seen):
            raise LacksNames(lost)
    except MissingObjects:
        raise Doubt("the files that would show whether its names exist here are missing") from None
    return result, [_described(path, woven, group) for group in woven.groups]


def _check_syntax(woven: Weave, grammar: object) -> set[bytes]:
    """Returns the names that the patch needs from other files."""
    upstream, patched, result = (
        Source(lines, grammar) for lines in (woven.upstream, woven.patched, woven.result)
    )
    if result.errors > max(upstream.errors, patched.errors):
        raise Doubt("the result would not parse")
    for group in (group for group in woven.groups if not group.is_imports):
        if any(map(result.is_within_expression, seams_of(group))):
            raise Doubt(EXPRESSION)
        for edit in group.edits:
            side = upstream if edit.is_upstreams else patched
            _check_nesting(edit, side, result, b"".join(woven.result[i] for i in group.lines))
    edits = [edit for edit in woven.edits if not edit.is_upstreams]
    # `self` is bound wherever it is used, and is the commonest word by far.
    names = shapes.words_in(line for edit in edits for line in edit.old + edit.new) - {b"self"}
    unbound = result.unbound(names)
    unbound -= upstream.unbound(unbound)
    if lost := unbound - patched.unbound(unbound):
        raise LacksNames(lost)
    added = {edit.at + number for edit in edits for number in range(len(edit.new))}
    new_here = names - shapes.words_in(woven.upstream) | unbound
    return {name for name in new_here if patched.needs(name, added)}


def _check_nesting(edit: LineEdit, side: Source, result: Source, merged: bytes) -> None:
    """An `#if` may have been reworded further up, as git allows; it may not be another one."""

    def is_same(old: bytes, new: bytes) -> bool:
        return old == new or (old[:3] == new[:3] == b"#if" and new not in side.data + merged)

    for number in [n for n, line in enumerate(edit.new) if shapes.words(line)][:1]:
        then, now = side.nesting(edit.at + number), result.nesting(edit.merged_at + number)
        if len(then) != len(now) or not all(map(is_same, then, now)):
            raise Doubt(OTHER_BLOCK)


def _check_words(woven: Weave) -> set[bytes]:
    """For a language that we cannot parse: what one side stops setting, the other may not use."""
    for side in (True, False):
        unset = shapes.set_by(x for e in woven.edits if e.is_upstreams == side for x in e.old)
        used = shapes.words_in(x for e in woven.edits if e.is_upstreams != side for x in e.new)
        if lost := (unset & used) - shapes.set_by(woven.result):
            raise LacksNames(lost)
    edits = [edit for edit in woven.edits if not edit.is_upstreams]
    added = [line for edit in edits for line in edit.new]
    # Other words may be prose or data; a call or a variable must come from somewhere.
    used = {a or b for line in added for a, b in re.findall(_USE, shapes.code_of(line))}
    return used - shapes.words_in(woven.upstream) - shapes.set_by(added)


def _described(path: str, woven: Weave, group: EditGroup) -> CloseMerge:
    start, stop = group.lines.start, group.lines.stop
    old, new = group.upstreams, woven.result[start:stop]
    upstreams = {line for edit in group.edits if edit.is_upstreams for line in edit.new}
    rows = [(" ", line) for line in woven.result[max(start - _CONTEXT, 0) : start]]
    for kind, *ends in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        before, after = old[ends[0] : ends[1]], new[ends[2] : ends[3]]
        if kind == "equal":
            kept = [("!" if line in upstreams else " ", line) for line in after]
            is_long = len(kept) > 2 * _CONTEXT + 1
            rows += [*kept[:_CONTEXT], (" ", b"..."), *kept[-_CONTEXT:]] if is_long else kept
        else:
            rows += [*(("-", line) for line in before), *(("+", line) for line in after)]
    rows += [(" ", line) for line in woven.result[stop : stop + _CONTEXT]]
    if group.is_imports:
        why = "both changed the imports"
    elif all(not edit.old for edit in group.edits):
        why = "both added lines here"
    else:
        why = "upstream differs right beside it"
    shown = [mark + line.rstrip(b"\r\n").decode(errors="backslashreplace") for mark, line in rows]
    return CloseMerge(path, start + 1, why, shown)
