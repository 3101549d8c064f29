"""Does each edit mean in the merged file what it meant on its own side? Judged by the lines around
it, so in any language. Each check raises `Doubt`."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from fork.patching.apply.placement import Text
from fork.patching.rebase.close import lines as shapes
from fork.patching.rebase.close.weave import NEARBY, Doubt, EditGroup, LineEdit, Weave
from fork.patching.rebase.copies import headings_above

EXPRESSION = "both changed one expression"
OTHER_BLOCK = "a line would end up in another block"
_UNREACHED = "a line would never be reached"
_ENDS_IN_OPERATOR = rb".*(\s[-+*/%&|^?=<>]|&&|\|\||[=!<>]=|\b(and|or|not)|[\w)]\.)$"
_STARTS_WITH_OPERATOR = rb"\s*([+/%&|^?:]\s|&&|\|\||[=!<>]=|(and|or)\s|\.\w+\(|->|<<)"
# It governs the next line, whatever that is.
_LEANS_FORWARD = rb".*\\$|\s*(\} )?((else )?(if|for|while) ?\(.*\)|else|case .*:|default:)$"
_LEANS_BACK = rb"\s*(\} ?)?(else|elif|elsif|except|catch|finally)\b"
_JUMP = rb"\s*(return|raise|throw|break|continue|goto|exec |die|(\w+\.)?(_?[Ee]xit|abort|panic))\b"
_CATCHES_ALL = rb"\s*(_ =>|except( (Base)?Exception\b.*)?:|\*\))"
_ARM = rb"\s*(case\b|default:|except\b|.* =>|[^ (]+\)$)"
# A test that gains or loses one of these is turned round.
_SENSE = rb"\b(?:not|unless)\b|!=?|==| [<>]"


def check_neighbours(woven: Weave) -> None:
    for group in (group for group in woven.groups if not group.is_imports):
        _check_seams(woven, group)
        _check_what_follows(woven, group)
        for edit in group.edits:
            _check_block(woven, edit)
            _check_bonds(woven, edit)
            _check_arm(woven, edit)
            if not edit.is_upstreams:
                _check_anchor(woven, edit)
                _check_original(woven, edit)


def seams_of(group: EditGroup) -> list[int]:
    """The lines of the result above which one side's edit gives way to the other's."""
    return [edit.merged_at for edit in group.in_order[1:]]


def _check_seams(woven: Weave, group: EditGroup) -> None:
    for at in seams_of(group):
        above, below = _code_above(woven.result, at), _code_below(woven.result, at)
        if re.match(_ENDS_IN_OPERATOR, above) or re.match(_STARTS_WITH_OPERATOR, below):
            raise Doubt(EXPRESSION)


def _check_block(woven: Weave, edit: LineEdit) -> None:
    worded = [number for number, line in enumerate(edit.new) if shapes.words(line)]
    for number in worded[:1] + worded[-1:]:
        if not _is_in_same_block(
            woven, woven.side_of(edit), edit.at + number, edit.merged_at + number
        ):
            raise Doubt(OTHER_BLOCK)


def _check_what_follows(woven: Weave, group: EditGroup) -> None:
    """An edit can also take over the unchanged lines below it."""
    rest = woven.result[group.lines.stop : group.lines.stop + NEARBY]
    if (skip := next((n for n, line in enumerate(rest) if shapes.words(line)), None)) is None:
        return
    sides = zip((woven.upstream, woven.patched), group.ends, strict=True)
    places = [
        (side, end + skip) for side, end in sides if side[end : end + skip + 1] == rest[: skip + 1]
    ]
    at = group.lines.stop + skip
    if places and not any(_is_in_same_block(woven, *place, at) for place in places):
        raise Doubt(OTHER_BLOCK)


def _is_in_same_block(woven: Weave, side: list[bytes], at: int, merged_at: int) -> bool:
    depth = shapes.depth_of(side[at]) + bool(re.match(_LEANS_BACK, side[at]))
    then, now = _headings(side, at, depth), _headings(woven.result, merged_at, depth)
    pairs = zip(then, now, strict=False)
    return len(then) == len(now) and all(_is_heir(*pair, side, woven.result) for pair in pairs)


def _headings(lines: list[bytes], at: int, depth: int) -> list[bytes]:
    """A label of C's is not indented, and would hide its function."""
    labels = {name + b":" for name in re.findall(rb"goto (\w+);", b"".join(lines))}
    above = [line for line in lines[:at] if line.strip() not in labels]
    return headings_above(Text(b"".join(above)), len(above), depth)


def _is_heir(old: bytes, new: bytes, side: list[bytes], result: list[bytes]) -> bool:
    """Is the heading `new` a rewording of `old`? Not if either side has both."""
    name = shapes.defined_by(old)
    if name:
        return name == shapes.defined_by(new) and (b"async " in old) == (b"async " in new)
    if old == new:
        return True
    has_both = any(line.rstrip() == new.rstrip() for line in side) or any(
        line.rstrip() == old.rstrip() for line in result
    )
    return not has_both and shapes.are_alike(old, new) and not _is_opposite(old, new)


def _is_opposite(old: bytes, new: bytes) -> bool:
    """Does a test that both conditions make come out the other way round?"""
    then, now = _senses(old), _senses(new)
    return any(then[test] != now[test] for test in then.keys() & now.keys() if test)


def _senses(line: bytes) -> dict[tuple[bytes, ...], list[bytes]]:
    """For each test in a condition, by its words: its negations and comparisons."""
    tests = re.split(rb"&&|\|\||\b(?:and|or|if|elif|while)\b", shapes.code_of(line))
    return {tuple(shapes.words(re.sub(_SENSE, b" ", x))): re.findall(_SENSE, x) for x in tests}


def _check_bonds(woven: Weave, edit: LineEdit) -> None:
    """A line must not gain or lose a decorator, a bare `if`, or a `return` above it."""
    if not (code := [line for line in map(shapes.code_of, edit.new) if line]):
        return
    (above, below), (now_above, now_below) = _around(woven, edit)
    if _leans(above) != _leans(now_above):
        raise Doubt(OTHER_BLOCK)
    for line, then, now in ((above, above, now_above), (code[-1], below, now_below)):
        if _leans(line) and not line.endswith(b"\\") and not _is_same_statement(then, now):
            raise Doubt(OTHER_BLOCK)
    is_cut_off = re.match(_JUMP, now_above) and not re.match(_JUMP, above)
    if is_cut_off and shapes.depth_of(now_above) <= shapes.depth_of(code[0]):
        raise Doubt(_UNREACHED)


def _check_arm(woven: Weave, edit: LineEdit) -> None:
    """A new case must not be fallen into, nor come after one that takes everything."""
    if not re.match(_ARM, first := _code_below(edit.new, 0)):
        return
    (above, _), (now_above, _) = _around(woven, edit)
    if b"case" in first and re.match(_JUMP, above) and not re.match(_JUMP, now_above):
        raise Doubt("the case above would fall into a new one")
    depth = shapes.depth_of(first)
    then, now = (
        _first_code((x for x in reversed(lines[:at]) if shapes.depth_of(x) <= depth), True)
        for lines, at in ((woven.side_of(edit), edit.at), (woven.result, edit.merged_at))
    )
    if re.match(_CATCHES_ALL, now) and not re.match(_CATCHES_ALL, then):
        raise Doubt(_UNREACHED)


def _check_anchor(woven: Weave, edit: LineEdit) -> None:
    """In code that upstream rewrote, a blank line or a bracket may match by chance."""
    if not edit.old and shapes.kind_of(edit.new) in ("definitions", "imports"):
        return
    if _is_distinct(woven, edit):
        return
    pairs = list(zip(*_around(woven, edit, worded=True), strict=True))
    if not any(shapes.are_alike(*pair) for pair in pairs):
        raise Doubt("upstream rewrote the lines around the change")
    arrived = {
        shapes.code_of(line).strip()
        for other in woven.edits
        if other.is_upstreams
        for line in other.new
    }
    gone = {then.strip() for then, now in pairs if then and then.strip() != now.strip()}
    if gone & arrived and not any(map(shapes.words, edit.old)):
        raise Doubt("upstream moved the line beside the change")


def _check_original(woven: Weave, edit: LineEdit) -> None:
    """Where upstream copied the lines, only a heading of their own tells the original."""
    lines = [
        line for line in woven.base[max(edit.start - 1, 0) : edit.end + 1] if shapes.words(line)
    ]
    own = [line for line in edit.old if shapes.words(line)] or lines
    if not any(woven.upstream.count(line) > woven.base.count(line) > 0 for line in own):
        return
    depth = min(map(shapes.depth_of, [*own, *filter(shapes.words, edit.new)]))
    headings = filter(None, _headings(woven.result, edit.merged_at, depth))
    counts = Counter(line.strip() for line in woven.result)
    is_new = not edit.old and shapes.kind_of(edit.new) in ("definitions", "imports")
    if not is_new and not any(counts[heading.strip()] == 1 for heading in headings):
        raise Doubt("upstream copied the lines, and nothing tells the original")


def _is_distinct(woven: Weave, edit: LineEdit) -> bool:
    """Do the lines that it replaces mark their place, as `return 0;` does not?"""
    if not any(shapes.words(line) and not re.match(_JUMP, line) for line in edit.old):
        return False
    before, after = (
        b"".join(lines[max(at - NEARBY, 0) : at + len(own) + NEARBY])
        for lines, at, own in (
            (woven.base, edit.start, edit.old),
            (woven.result, edit.merged_at, edit.new),
        )
    )
    old = b"".join(edit.old)
    return before.count(old) == 1 and after.count(old) == b"".join(edit.new).count(old)


def _around(woven: Weave, edit: LineEdit, *, worded: bool = False) -> list[tuple[bytes, bytes]]:
    """The code above and below an edit: on its own side, then in the result."""
    return [
        (_code_above(lines, at, worded), _code_below(lines, at + len(edit.new), worded))
        for lines, at in ((woven.side_of(edit), edit.at), (woven.result, edit.merged_at))
    ]


def _code_above(lines: Sequence[bytes], at: int, worded: bool = False) -> bytes:
    return _first_code(reversed(lines[:at]), worded)


def _code_below(lines: Sequence[bytes], at: int, worded: bool = False) -> bytes:
    return _first_code(lines[at:], worded)


def _first_code(lines: Iterable[bytes], worded: bool) -> bytes:
    is_wanted = shapes.words if worded else bytes.strip
    return next(filter(is_wanted, map(shapes.code_of, lines)), b"")


def _leans(code: bytes) -> bool:
    return shapes.is_attribute(code) or bool(re.match(_LEANS_FORWARD, code))


def _is_same_statement(one: bytes, other: bytes) -> bool:
    return shapes.are_alike(one, other) and shapes.defined_by(one) == shapes.defined_by(other)
