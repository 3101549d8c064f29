"""What lines of source are, as far as their shape tells in any language.

The patterns are compiled on first use, since most bumps never come here.
"""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import Literal

BlockKind = Literal["definitions", "imports", "settings", "statements"]

_ALIKE = 0.5  # of two lines' words; git asks as much of a renamed file's lines
_MOST_WORDS = 200  # compared in a line, since that takes quadratic time
_COMMENT = rb"\s*(#(?![a-z\[])|//|/\*|\*[ /]|\*$)"
_IMPORT = rb"\s*(import\s|from \S+ import\s|#\s*include\b|(pub )?use \w|using [\w.]+;)"
_IMPORT_LIST = rb"\s*(from \S+ import \(|import (type )?[({]|(pub )?use .*\{|__all__\b.*[(\[])$"
_LIST_ITEM = rb"\s*([\w.]+( as \w+)?,|(\w+ )?[\"'][\w./-]+[\"'],?)$"
_DEFINITION = (
    rb"\s*(?:(?:export|default|pub(?:\(\w+\))?|async|unsafe)\s+)*"
    rb"(?:c?p?def|class|func(?: \([^)]*\))?|fn|function|interface|trait|proc|sub)\s+(\w+)"
)
# In C and its kin only the type before a name tells a definition from a call.
_TYPED = (
    rb"\s*(?!(?:return|await|if|elif|else|for|while|with|new|raise|throw|assert|yield|go|defer)\b)"
    rb"[A-Za-z_][\w\s*:<>,&\[\]]*?[\s*&:](\w+)\("
)
_SETTING = (
    rb"\s*(?:#\s*define\s+(\w+)|(?:(?:export|const|static|let|var)\s+)*([\w.-]+)\s*(?::[^=]+)?"
    rb"[:?]?=(?!=)|[\"']([^\"']+)[\"']\s*:)"
)
_GUARD = rb"if\b(.+?)\s*[:{]?\s+((?:return|break|continue|goto)\b[\w -]*);?\s*\}?"
_ATTRIBUTE = rb"\s*(@\w|#\[)"


def words(line: bytes) -> list[bytes]:
    return re.findall(rb"\w+", code_of(line))


def code_of(line: bytes) -> bytes:
    """Without its comment and its line end."""
    if re.match(_COMMENT, line.rstrip()):
        return b""
    return re.sub(rb"\s(#\s|//|/\*).*", b"", line).rstrip()


def depth_of(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" \t"))


def are_alike(one: bytes, other: bytes) -> bool:
    """Could they be two versions of one line?"""
    if one.strip() == other.strip() or names_set_by(one) & names_set_by(other):
        return True
    ours, theirs = words(one)[:_MOST_WORDS], words(other)[:_MOST_WORDS]
    return bool(ours and theirs) and SequenceMatcher(None, ours, theirs).ratio() >= _ALIKE


def defined_by(line: bytes) -> bytes | None:
    """The function or class that the line opens or declares."""
    code = code_of(line)
    if found := re.match(_DEFINITION, code):
        return found[1]
    found = re.match(_TYPED, code)
    return found[1] if found and (not depth_of(line) or code.endswith(b"{")) else None


def names_set_by(line: bytes) -> set[bytes]:
    """What the line defines, assigns or imports."""
    code = code_of(line)
    if name := defined_by(line):
        return {name}
    if re.match(_IMPORT, code):
        listed = re.sub(rb"^\s*from \S+ import|\sfrom\s.*", b"", code).split(b",")
        return {name for part in listed for name in re.findall(rb"\w[\w./-]*", part)[-1:]}
    found = re.match(_SETTING, code)
    return {found[found.lastindex or 0]} if found else set()


def set_by(lines: Iterable[bytes]) -> set[bytes]:
    return {name for line in lines for name in names_set_by(line)}


def words_in(lines: Iterable[bytes]) -> set[bytes]:
    return {word for line in lines for word in words(line)}


def numbers_taken_by(line: bytes) -> set[bytes]:
    """The value of a numbered constant, such as a flag's bit, which two must not share."""
    found = re.fullmatch(rb"\s*(?:#\s*define\s+)?[A-Z]\w+[\s=]+([^a-z]*\d[^a-z]*)", code_of(line))
    return {b"".join(re.findall(rb"\d+|<<", found[1]))} if found else set()


def is_attribute(line: bytes) -> bool:
    """A decorator or an annotation, which belongs to the line below."""
    return bool(re.match(_ATTRIBUTE, line))


def is_import(lines: Sequence[bytes], at: int) -> bool:
    """A whole import on one line, or one name in a list of imports."""
    code = code_of(lines[at])
    if re.match(_IMPORT, code):
        return not code.endswith((b"(", b"{", b",", b"\\"))
    while at >= 0 and (re.match(_LIST_ITEM, code_of(lines[at])) or not code_of(lines[at])):
        at -= 1
    is_item = bool(re.match(_LIST_ITEM, code))
    return is_item and at >= 0 and bool(re.match(_IMPORT_LIST, code_of(lines[at])))


def source_of_import(line: bytes) -> bytes:
    """What two versions of one import line have in common."""
    found = re.search(rb"\bfrom\s+(\S+)|\buse\s+([\w:]+)::|(?:import\s+|include\s*)?(\S+)", line)
    return found[found.lastindex or 0].rstrip(b",;") if found else b""


def kind_of(block: Sequence[bytes]) -> BlockKind:
    """Judged by its outermost lines. Comments alone count as definitions: neither does anything."""
    code = [line for line in block if words(line)]
    depth = min(map(depth_of, code), default=0)
    outermost = [
        line
        for line in code
        if depth_of(line) == depth and not re.match(rb"\s*[])}]", line) and not is_attribute(line)
    ]
    if code and (depth_of(code[0]) > depth or not outermost):
        return "statements"
    rest = [line for line in outermost if not defined_by(line)]
    if not rest:
        return "definitions"
    if all(re.match(_IMPORT, line) for line in rest):
        return "imports"
    return "settings" if all(re.match(_SETTING, line) for line in rest) else "statements"


def may_swap(one: Sequence[bytes], other: Sequence[bytes]) -> bool:
    """Would two blocks mean the same in either order? `one` is to go first."""
    for setter, user in ((one, other), (other, one)):
        depth = min((depth_of(line) for line in setter if words(line)), default=0)
        names = _all(names_set_by(line) for line in setter if depth_of(line) == depth)
        if kind_of(setter) != "imports":  # `self.size` may be used as `other.size`
            names = {name.rpartition(b".")[2] for name in names}
        if names & _all(set(words(x)) for x in user):
            return False
    if (way_out := _exit_of_guard(one)) and way_out == _exit_of_guard(other):
        # Whichever fires, the result is the same, unless the first acts before the second is
        # asked. Two on one variable may be rival fixes.
        acts = any(re.search(rb"\w(?<!\bif)\(", code_of(line)) for line in one)
        return not acts and not _tested_by(one) & _tested_by(other)
    kinds = {kind_of(one), kind_of(other)}
    if kinds == {"settings"}:  # within a function, two calls may act on the same thing
        calls = (
            any(depth_of(line) and re.search(rb"\w\(", line) for line in block)
            for block in (one, other)
        )
        return not all(calls)
    return "definitions" in kinds or kinds == {"imports"}


def _exit_of_guard(block: Sequence[bytes]) -> bytes | None:
    """The `return` or the like, if the block is one `if` that does nothing else."""
    code = b" ".join(code_of(line).strip() for line in block)
    found = re.fullmatch(_GUARD, code.strip())
    return found[2] if found and not re.search(rb"[^=!<>]=[^=]|[;{]|: ", found[1]) else None


def _tested_by(guard: Sequence[bytes]) -> set[bytes]:
    names = re.findall(rb"\b[a-z_]\w*\b(?!\()", b" ".join(map(code_of, guard)))
    return set(names) - set(b"if not and or is in self this return break continue goto".split())


def _all(sets: Iterable[set[bytes]]) -> set[bytes]:
    return set().union(*sets)
