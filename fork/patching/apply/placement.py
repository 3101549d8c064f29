"""Where a hunk goes in a file: exact context, no fuzz, and no guess between two matches."""

from bisect import bisect, bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from io import BytesIO
from itertools import islice, takewhile

from fork.git.files import LFS_POINTER
from fork.patching.model import Hunk

_SCANS_BEFORE_INDEXING = 64  # an index costs about as much as this many scans of the file
_INDEXED_LINES = 6  # a hunk's usual context; fewer lines together may be common
_TEXTS_KEPT = 32  # the files of one patch: before, after, and as upstream has them
_USUAL_LINE_BYTES = 64  # a first guess at how far to read; it grows if it falls short


class Text:
    """A file's lines. Only LF ends one: a lone CR or a form feed is content.

    Placing hunks works on offsets, since splitting each file into lines would be most of its cost.
    """

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._starts = {0: 0}
        self._known = [0]  # the keys of `_starts`, in order
        self._indexes: dict[int, dict[tuple[bytes, ...], list[int]]] = {}
        self._matches: dict[tuple[bytes, bytes], list[int]] = {}
        self._scans = 0

    @cached_property
    def lines(self) -> list[bytes]:
        return BytesIO(self.data).readlines()

    def first_matches(self, hunk: Hunk) -> list[int]:
        """Where the hunk could go: two places at most, which tells none, one and many apart."""
        key = b"".join(hunk.old), b"".join(hunk.new[-1:])
        if key not in self._matches:
            self._matches[key] = list(islice(candidates(self, hunk), 2))
        return self._matches[key]

    def has_twice(self, line: bytes) -> bool:
        """Quicker than `find`, which also works out at which lines."""
        self._scans += 1
        if self._scans > _SCANS_BEFORE_INDEXING:
            return len(self._index(1).get((line,), ())) > 1
        inner = b"\n" + line
        first = 0 if self.data.startswith(line) else self.data.find(inner) + 1
        return line.endswith(b"\n") and self.data.find(inner, first) >= 0

    def start_of(self, line: int) -> int | None:
        """A line's offset, counting from 0. The file's end counts as one more line."""
        if line in self._starts or line < 0:
            return self._starts.get(line)
        above = self._known[bisect(self._known, line) - 1]
        offset, window = self._starts[above], _USUAL_LINE_BYTES * (line - above)
        while True:
            # The quickest way to the Nth line end is to blank out those before it.
            chunk = self.data[offset : offset + window]
            if length := chunk.replace(b"\n", b" ", line - above - 1).find(b"\n") + 1:
                return self._note(line, offset + length)
            if len(chunk) < window:
                is_end = chunk[-1:] not in b"\n" and chunk.count(b"\n") == line - above - 1
                return self._note(line, len(self.data)) if is_end else None
            window *= 4

    def ends_at(self, line: int) -> bool:
        return self.start_of(line) == len(self.data)

    def has(self, block: list[bytes], at: int) -> bool:
        """Do the lines of `block` stand at line `at`?"""
        offset = self.start_of(at)
        if offset is None or not self.data.startswith(needle := b"".join(block), offset):
            return False
        return needle[-1:] in b"\n" or offset + len(needle) == len(self.data)

    def _line_at(self, offset: int) -> int:
        """Counted from the nearest line whose offset is known, above or below."""
        after = bisect(self._known, offset, key=self._starts.__getitem__)
        neighbours = self._known[after - 1 : after + 1]
        line = min(neighbours, key=lambda known: abs(self._starts[known] - offset))
        if (known := self._starts[line]) <= offset:
            line += self.data.count(b"\n", known, offset)
        else:  # the line just above `known` may be the file's last, and lack its end
            line -= self.data.count(b"\n", offset, known - 1) + 1
        self._note(line, offset)
        return line

    def _note(self, line: int, offset: int) -> int:
        if line not in self._starts:
            self._starts[line] = offset
            insort(self._known, line)
        return offset

    def _index(self, width: int) -> dict[tuple[bytes, ...], list[int]]:
        """For each run of `width` lines, the lines at which it starts."""
        if width not in self._indexes:
            index = self._indexes[width] = defaultdict(list)
            runs = zip(*(self.lines[skipped:] for skipped in range(width)), strict=False)
            for number, run in enumerate(runs):
                index[run].append(number)
        return self._indexes[width]

    def find(self, block: list[bytes], start: int = 0) -> Iterator[int]:
        """Each line from `start` on at which `block` starts. An empty block is nowhere."""
        if not block:
            return iter(())
        self._scans += 1
        search = self._scan if self._scans <= _SCANS_BEFORE_INDEXING else self._look_up
        return search(block, max(start, 0))

    def _look_up(self, block: list[bytes], start: int) -> Iterator[int]:
        width = min(len(block), _INDEXED_LINES)
        index = self._index(width)
        runs = (tuple(block[at : at + width]) for at in range(len(block) - width + 1))
        inset, rarest = min(enumerate(index.get(run, []) for run in runs), key=lambda x: len(x[1]))
        for position in range(bisect_left(rarest, start + inset), len(rarest)):
            at = rarest[position] - inset
            if self.lines[at : at + len(block)] == block:
                yield at

    def _scan(self, block: list[bytes], line: int) -> Iterator[int]:
        needle, data = b"".join(block), self.data
        if (start := self.start_of(line)) is None:
            return
        found = data.find(needle, start)
        while found >= 0:
            starts_line = found == 0 or data[found - 1] == ord("\n")
            if starts_line and (needle.endswith(b"\n") or found + len(needle) == len(data)):
                yield self._line_at(found)
            found = data.find(needle, data.find(b"\n", found) + 1 or len(data))


@lru_cache(maxsize=_TEXTS_KEPT)
def text_of(data: bytes) -> Text:
    """A patch is tried on a file several ways in a row, and each try can use the last's offsets."""
    return Text(data)


class HunkFailed(Exception):
    """A hunk has no place. With no cause it matches nowhere, and `why_not` can say more."""

    def __init__(self, hunk: Hunk, cause: str | None = None) -> None:
        self.hunk = hunk
        self.cause = cause


def fits(text: Text, hunk: Hunk, at: int) -> bool:
    return text.has(hunk.old, at) and _keeps_lines_apart(text, hunk, at)


def candidates(text: Text, hunk: Hunk, start: int = 0) -> Iterator[int]:
    """Each line from `start` on at which the hunk could go."""
    return (at for at in text.find(hunk.old, start) if _keeps_lines_apart(text, hunk, at))


def place(text: Text, hunk: Hunk) -> int:
    """The stated line if that matches, else the one match elsewhere."""
    if fits(text, hunk, hunk.old_start):
        return hunk.old_start
    found = text.first_matches(hunk)
    if len(found) == 1:
        return found[0]
    if found:
        both = f"lines {found[0] + 1} and {found[1] + 1}"
        raise HunkFailed(hunk, f"is ambiguous: it matches at {both}, but not at its stated line")
    raise HunkFailed(hunk)


def is_inside_result(text: Text, hunk: Hunk, at: int) -> bool:
    """Is the match at `at` only a part of what the hunk leaves, as after an append?"""
    growth = len(hunk.new) - len(hunk.old)
    return growth > 0 and (text.has(hunk.new, at) or text.has(hunk.new, at - growth))


def looks_applied(text: Text, hunk: Hunk, at: int) -> bool:
    """Is the hunk's result there, at least as near to the stated line as its match at `at`?"""
    distance = abs(at - hunk.old_start)
    if distance == 0:
        return len(hunk.new) > len(hunk.old) and text.has(hunk.new, at)
    # What a deletion at a file's edge leaves is always there, within the match itself.
    within_match = range(at, at + len(hunk.old) - len(hunk.new) + 1)
    return is_inside_result(text, hunk, at) or any(
        found not in within_match
        for stated in {hunk.old_start, hunk.new_start}
        for found in takewhile((stated + distance).__ge__, text.find(hunk.new, stated - distance))
    )


def splice(text: Text, hunks: Sequence[Hunk], places: Sequence[int]) -> bytes:
    """The file with each hunk at a place where it `fits`. Hunks may share only context."""
    pieces: list[bytes | memoryview] = []
    data, copied = memoryview(text.data), 0
    changed_to = read_to = 0
    for at, hunk in sorted(zip(places, hunks, strict=True), key=lambda pair: pair[0]):
        if at < changed_to or at + hunk.leading < read_to:
            raise HunkFailed(hunk, "overlaps another hunk")
        offset = text.start_of(at) or 0
        pieces.append(data[copied : offset + sum(map(len, hunk.old[: hunk.leading]))])
        pieces += hunk.new[hunk.leading : len(hunk.new) - hunk.trailing]
        read_to = at + len(hunk.old)
        changed_to = read_to - hunk.trailing
        copied = offset + sum(map(len, hunk.old[: changed_to - at]))
    return b"".join([*pieces, data[copied:]])


def why_not(text: Text, hunk: Hunk) -> str:
    """The likeliest reason why a hunk matches nowhere, in words for the user."""
    wanted = b"".join(hunk.old)
    if not wanted:
        return "does not fit at its stated line, and has no context to find another by"
    if text.data.startswith(LFS_POINTER):
        return "does not match: the file is only a Git LFS pointer"
    if wanted.replace(b"\r\n", b"\n") in text.data.replace(b"\r\n", b"\n") and (
        (b"\r\n" in wanted) != (b"\r\n" in text.data)
    ):
        return "does not match: the file and the patch have different line endings (CRLF and LF)"
    if next(text.find(hunk.old), None) is not None:
        return "does not match: it must be at the end of the file"
    squeezed = Text(text.data.translate(None, b" \t"))
    if next(squeezed.find([line.translate(None, b" \t") for line in hunk.old]), None) is not None:
        return "does not match: the whitespace differs"
    present = set(text.lines)
    if gone := next((line for line in hunk.old if line not in present), None):
        return (
            f"does not match: the file has no line '{gone.strip()[:80].decode(errors='replace')}'"
        )
    return f"does not match at line {hunk.old_start + 1} or anywhere else"


def _keeps_lines_apart(text: Text, hunk: Hunk, at: int) -> bool:
    """A line without a line end must stay the last, or two lines would run together."""
    if not hunk.old and text.data[-1:] not in b"\n" and text.ends_at(at):
        return False
    return not hunk.new or hunk.new[-1].endswith(b"\n") or text.ends_at(at + len(hunk.old))
