"""Would the merged file have one thing twice? Each check raises `Doubt`."""

import re
from collections.abc import Iterable, Iterator, Sequence

from fork.patching.rebase.close import lines as shapes
from fork.patching.rebase.close.weave import NEARBY, Doubt, EditGroup, LineEdit, Weave

_RIVALS = "both added the same or nearly the same thing"
_WORDS_OF_A_TELLING_LINE = 3
_KEY = (
    rb"\s*(?:(case .+?):(?!:)|(?!(?:else|try|finally|except|public|private|protected)\b)"
    rb"[\"']?(\w[\w./-]*)[\"']?\s*(?::(?![:=])|[=~>]=\d)|([\w:]+) =>|([A-Z]\w+),$)"
)
_STARTS_ANEW = rb"\s*- |\[|---"  # the next item, section or document has keys of its own


def check_rivals(woven: Weave) -> None:
    for group in woven.groups:
        _check_same_lines(woven, group)
    for edit in woven.edits:
        if not edit.is_upstreams and not any(edit in g.edits for g in woven.groups if g.is_imports):
            _check_keys(woven, edit)


def _check_keys(woven: Weave, edit: LineEdit) -> None:
    """A key, case, member or target that the patch adds may be anywhere else in its block."""
    for number, line in enumerate(edit.new):
        if (key := _key_of(line)) and key not in map(_key_of, edit.old):
            then, now = (
                [*map(_key_of, _siblings(lines, at + number))].count(key)
                for lines, at in ((woven.patched, edit.at), (woven.result, edit.merged_at))
            )
            if now > then:
                raise Doubt(f"the result would have {key.decode(errors='replace')} twice")


def _key_of(line: bytes) -> bytes | None:
    found = re.match(_KEY, shapes.code_of(line))
    return found[found.lastindex or 0] if found else None


def _siblings(lines: Sequence[bytes], at: int) -> Iterator[bytes]:
    """The other lines of its block that are indented as it is."""
    depth = shapes.depth_of(lines[at])
    for direction in (reversed(lines[:at]), lines[at + 1 :]):
        for line in filter(shapes.code_of, direction):
            if shapes.depth_of(line) < depth or (
                shapes.depth_of(line) == depth and re.match(_STARTS_ANEW, line)
            ):
                break
            if shapes.depth_of(line) == depth:
                yield line


def _check_same_lines(woven: Weave, group: EditGroup) -> None:
    """Upstream may have made the same fix in its own way, and then only one of them should stay."""
    for theirs in (edit for edit in group.edits if not edit.is_upstreams):
        for ours in (edit for edit in woven.edits if edit.is_upstreams):
            is_met = ours in group.edits
            is_near = ours.start - NEARBY <= theirs.end and theirs.start <= ours.end + NEARBY
            mine, others = _gained(theirs), _gained(ours)
            if group.is_imports and is_met:  # the union holds such a line once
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
    """Whether a line that both sides add is no coincidence. Side by side, even `free(p);` is."""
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
