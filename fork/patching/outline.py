"""A file's functions, classes and sections, told by indentation and `[section]` lines alone."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

_SECTION_DEPTH = -1  # an ini or TOML section holds lines that are not indented
_SECTION = re.compile(rb"\[\[?[^][,]+\]\]?\s*(?:[#;].*)?$")
# Comments, closing brackets and lines without a word neither open a block nor end one.
_STATEMENT = re.compile(rb"([ \t]*+)(?!#|//|/\*|\*[ /]|;|[])}]|</)\W*\w")
_CALLED = re.compile(rb"\b\w++(?=\()")


@dataclass(eq=False)
class Scope:
    """A line and all that lies under it. The outermost block is the file, and has no heading."""

    heading: bytes
    depth: int
    start: int
    end: int
    parent: "Scope | None" = None
    children: list["Scope"] = field(default_factory=list)

    @cached_property
    def named(self) -> dict[bytes, list["Scope"]]:
        """The blocks directly inside, by heading and also by name."""
        found = defaultdict(list)
        for child in self.children:
            for key in child.keys:
                found[key].append(child)
        return dict(found)

    @property
    def keys(self) -> tuple[bytes, bytes]:
        """Its heading, then its name, which outlasts a change of signature."""
        called = _CALLED.search(self.heading)
        name = called[0] if called else self.heading.rstrip(b":{ ").removeprefix(b"class ")
        return self.heading, b"\n" + name


class Outline:
    def __init__(self, lines: Sequence[bytes]) -> None:
        self.file = inner = Scope(b"", _SECTION_DEPTH - 1, -1, len(lines))
        self._blocks = [inner]
        labels = {name + b":" for name in re.findall(rb"goto (\w+);", b"".join(lines))}
        in_string = False
        for number, line in enumerate(lines):
            if (
                not in_string
                and (indent := _STATEMENT.match(line))
                and (heading := line.strip()) not in labels
            ):
                depth = len(indent[1].expandtabs()) or depth_of(line)
                while inner.depth >= depth and inner.parent:
                    inner.end, inner = number, inner.parent
                inner.children.append(Scope(heading, depth, number, len(lines), inner))
                self._blocks.append(inner := inner.children[-1])
            in_string ^= line.count(b'"""') % 2 == 1
        self._starts = [block.start for block in self._blocks]

    def around(self, at: int, depth: int) -> list[Scope]:
        """The blocks that would hold a line of that depth at `at`, outermost first."""
        block = self._blocks[bisect_left(self._starts, at) - 1]
        blocks = []
        while block.parent:
            blocks += [block] if block.depth < depth else []
            block = block.parent
        return blocks[::-1]


def depth_of(line: bytes) -> int:
    if line.startswith(b"[") and _SECTION.match(line):
        return _SECTION_DEPTH
    return len(line[: len(line) - len(line.lstrip(b" \t"))].expandtabs())


def counterpart(block: Scope, inside: Scope) -> Scope | None:
    """The one block directly `inside` that is `block` in another version of the file."""
    assert block.parent, "a file's counterpart is the other file"
    for key in block.keys:
        if len(block.parent.named[key]) == 1 and len(found := inside.named.get(key, [])) == 1:
            return found[0]
    return None
