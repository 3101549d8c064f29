"""Does each edit mean in the merged file what it meant on its own side? Judged by the lines around
it, so in any language. Each check raises `Doubt`."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import permutations

from fork.patching.apply.placement import Text
from fork.patching.rebase.close import lines as shapes
from fork.patching.rebase.close.weave import Doubt, LineEdit, Meeting, Weave
from fork.patching.rebase.copies import headings_above

EXPRESSION = "both changed one expression"
OTHER_BLOCK = "a line would end up in another block"
_RIVALS = "both added the same or nearly the same thing"
_NEARBY = 20  # lines within which the same new line is one change made twice, and not chance
_WORDS_OF_A_TELLING_LINE = 3
_ENDS_IN_OPERATOR = rb".*(\s[-+*/%&|^?=<>]|&&|\|\||[=!<>]=|\b(and|or|not)|[\w)]\.)$"
_STARTS_WITH_OPERATOR = rb"\s*([+/%&|^?:]\s|&&|\|\||[=!<>]=|(and|or)\s|\.\w+\(|->|<<)"
# It governs the next line, whatever that is.
_LEANS_FORWARD = rb".*\\$|\s*(\} )?((else )?(if|for|while) ?\(.*\)|else|case .*:|default:)$"
_LEANS_BACK = rb"\s*(\} ?)?(else|elif|elsif|except|catch|finally)\b"
_SUBJECT = rb"(?:[(.&]|->|, )([a-z_]\w*)\b(?![(=])|\b([a-z_]\w*)(?=\.|->|\[)"
_JUMP = rb"\s*(return|raise|throw|break|continue|goto|exit)\b"


def check_neighbours(woven: Weave) -> None:
    for meeting in woven.meetings:
        _check_rivals(woven, meeting)
        if meeting.is_imports:
            continue
        _check_seams(woven, meeting)
        _check_subjects(woven, meeting)
        _check_what_follows(woven, meeting)
        for edit in meeting.edits:
            _check_block(woven, edit)
            _check_bonds(woven, edit)
            if not edit.is_upstreams:
                _check_anchor(woven, edit)
                _check_original(woven, edit)


def _check_rivals(woven: Weave, meeting: Meeting) -> None:
    """Upstream may have made the same fix in its own way, and then only one of them should stay."""
    for theirs in (edit for edit in meeting.edits if not edit.is_upstreams):
        for ours in (edit for edit in woven.edits if edit.is_upstreams):
            is_met = ours in meeting.edits
            is_near = ours.start - _NEARBY <= theirs.end and theirs.start <= ours.end + _NEARBY
            mine, others = _gained(theirs), _gained(ours)
            if meeting.is_imports and is_met:  # the union holds such a line once
                mine, others = mine - others, others - mine
            if not is_met:  # far apart, only what a file has once can clash
                mine, others = (
                    {x for x in lines if is_near or not shapes.depth_of(x) or shapes.defined_by(x)}
                    for lines in (mine, others)
                )
            claimed = _claims(mine) - _claims(theirs.old)
            if claimed & (_claims(others) - _claims(ours.old)):
                raise Doubt(_RIVALS)
            common = {line.strip() for line in mine} & {line.strip() for line in others}
            if is_near and any(_is_telling(line, is_met) for line in common):
                raise Doubt(_RIVALS)


def _is_telling(line: bytes, is_met: bool) -> bool:
    """Right beside each other, even `free(p);` twice is no chance."""
    is_call = is_met and bool(re.search(rb"\w\(", line))
    return is_call or len(shapes.words(line)) >= _WORDS_OF_A_TELLING_LINE


def _gained(edit: LineEdit) -> set[bytes]:
    """Its new lines, less those within the functions and lists that it adds."""
    old = {line.strip() for line in edit.old}
    lines = [line for line in edit.new if shapes.words(line)]
    depth = min(map(shapes.depth_of, lines), default=0)
    is_whole = shapes.kind_of(lines) != "statements"
    return {
        x for x in lines if x.strip() not in old and not (is_whole and shapes.depth_of(x) > depth)
    }


def _claims(lines: Iterable[bytes]) -> set[bytes]:
    return {x for line in lines for x in shapes.names_set_by(line) | shapes.numbers_taken_by(line)}


def seams_of(meeting: Meeting) -> list[int]:
    """The lines of the result above which one side's edit gives way to the other's."""
    edits = sorted(meeting.edits, key=lambda edit: (edit.merged_at, bool(edit.new)))
    return [edit.merged_at for edit in edits[1:]]


def _check_seams(woven: Weave, meeting: Meeting) -> None:
    for at in seams_of(meeting):
        above, below = _code_above(woven.result, at), _code_below(woven.result, at)
        if re.match(_ENDS_IN_OPERATOR, above) or re.match(_STARTS_WITH_OPERATOR, below):
            raise Doubt(EXPRESSION)


def _check_subjects(woven: Weave, meeting: Meeting) -> None:
    """One side's lines may not act on something that the other has done away with here."""
    for user, remover in permutations(meeting.edits, 2):
        if user.is_upstreams == remover.is_upstreams or shapes.kind_of(user.new) == "definitions":
            continue
        start, end = max(remover.at - _NEARBY, 0), remover.at + len(remover.new) + _NEARBY
        left = {x for line in woven.side_of(remover)[start:end] for x in shapes.words(line)}
        if gone := (_subjects(user.new) & _subjects(remover.old)) - left:
            raise Doubt(f"one side uses {min(gone).decode()}, which the other no longer has there")


def _subjects(lines: Iterable[bytes]) -> set[bytes]:
    """Variables and fields: what is passed, or stands beside a dot or an arrow."""
    return {a or b for line in lines for a, b in re.findall(_SUBJECT, shapes.code_of(line))}


def _check_block(woven: Weave, edit: LineEdit) -> None:
    worded = [number for number, line in enumerate(edit.new) if shapes.words(line)]
    for number in worded[:1] + worded[-1:]:
        if not _is_in_same_block(
            woven, woven.side_of(edit), edit.at + number, edit.merged_at + number
        ):
            raise Doubt(OTHER_BLOCK)


def _check_what_follows(woven: Weave, meeting: Meeting) -> None:
    """An edit can also take over the unchanged lines below it."""
    rest = woven.result[meeting.lines.stop : meeting.lines.stop + _NEARBY]
    if (skip := next((n for n, line in enumerate(rest) if shapes.words(line)), None)) is None:
        return
    sides = zip((woven.upstream, woven.patched), meeting.ends, strict=True)
    places = [
        (side, end + skip) for side, end in sides if side[end : end + skip + 1] == rest[: skip + 1]
    ]
    at = meeting.lines.stop + skip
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
    """Is the heading `new` what became of `old`? Not if either side has both."""
    name = shapes.defined_by(old)
    if old == new or (name and name == shapes.defined_by(new)):
        return True
    has_both = any(line.rstrip() == new.rstrip() for line in side) or any(
        line.rstrip() == old.rstrip() or (name and name in line and shapes.defined_by(line) == name)
        for line in result
    )
    return not has_both and shapes.are_alike(old, new)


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
        raise Doubt("a line would never be reached")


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
        b"".join(lines[max(at - _NEARBY, 0) : at + len(own) + _NEARBY])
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
