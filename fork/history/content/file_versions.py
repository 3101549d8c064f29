"""Versions of a file: reading them, searching them for lines, and finding where two differ."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from fork.git.commits import Change
from fork.git.files import SUBMODULE, TreeEntry
from fork.git.objects import ObjectReader

START, END = b"\0start", b"\0end"
# `#include` and `*pointer = 1` are code; `# note` and ` * note` are not.
_COMMENT = re.compile(
    rb"\n[ \t]*+(?:#(?![a-z\[!]| *(?:define|include|undef|ifn?def|endif)\b)"
    rb"|//|/\*(?!.*\*/[ \t]*\S)|\*(?=[\s/])).*"
)
_SPACE = b" \t\r\f\v"
_TOKEN = re.compile(rb"\w+|[<>=!]=|[-+*/%<>!&|^~]")
_FILLER = re.compile(rb"\W*(?:else|try|finally|pass|end|endif|fi|done)?\W*")
_VERSIONS_KEPT = 192  # one fix's files, and both sides of a sweeping commit that moves its code
_PARAGRAPHS_KEPT = 2048  # those of the few files that are followed at a time
_LONG_PARAGRAPH = 8192  # bytes; keeping longer ones could take much memory
_CONTEXT_BYTES = 2500  # on each side of a hunk: about the 55 lines that a marker may grow by
_BINARY_TEST_BYTES = 8000  # git too looks this far for a NUL

# Lines that a change adds (True) or removes (False), wherever in the file they are.
SignedLines = Counter[tuple[bool, bytes]]


def code_lines(data: bytes) -> list[bytes]:
    """The lines without blanks, comment lines or any white space."""
    lines: list[bytes] = []
    for paragraph in data.split(b"\n\n"):  # versions of a file have most of them in common
        lines += _bare_again(paragraph) if len(paragraph) < _LONG_PARAGRAPH else _bare(paragraph)
    return lines


def _bare(text: bytes) -> list[bytes]:
    return _COMMENT.sub(b"", b"\n" + text + b"\n").translate(None, _SPACE).split()


_bare_again = lru_cache(maxsize=_PARAGRAPHS_KEPT)(_bare)


def exact_lines(data: bytes) -> list[bytes]:
    """The lines as written. A last line without a newline differs from one that has it."""
    *lines, unended = data.split(b"\n")
    return [*lines, unended + b"\0"] if unended else lines


def tokens_by_line(data: bytes) -> dict[bytes, frozenset[bytes]]:
    """The names, numbers and operators of each code line."""
    return {
        line.translate(None, _SPACE): frozenset(_TOKEN.findall(line)) for line in data.split(b"\n")
    }


def signed(added: Counter[bytes], removed: Counter[bytes]) -> SignedLines:
    """Added and removed lines in one count."""
    sides = ((True, added), (False, removed))
    return Counter({(side, line): n for side, lines in sides for line, n in lines.items()})


def is_telling(line: bytes) -> bool:
    """False for brackets and bare keywords, which say nothing about which change they are from."""
    return not _FILLER.fullmatch(line)


def telling(lines: SignedLines) -> SignedLines:
    return Counter({key: n for key, n in lines.items() if is_telling(key[1])})


class View:
    """A file's lines, to search. START and END stand round them, so a snippet can name an end."""

    def __init__(self, lines: list[bytes]) -> None:
        self.lines = [START, *lines, END]

    def __contains__(self, snippet: bytes) -> bool:
        """`snippet` is one whole line, or several joined by newlines."""
        if b"\n" not in snippet:
            return snippet in self.distinct
        return b"\n" + snippet + b"\n" in self._text

    def times(self, snippet: bytes) -> int:
        return self._text.count(b"\n" + snippet + b"\n")

    def around(self, line: bytes) -> bytes:
        """The first occurrence of a line, with the line on each side, as a snippet."""
        at = self.lines.index(line)
        return b"\n".join(self.lines[max(0, at - 1) : at + 2])

    @cached_property
    def distinct(self) -> frozenset[bytes]:
        return frozenset(self.lines)

    @cached_property
    def counts(self) -> Counter[bytes]:
        return Counter(self.lines)

    @cached_property
    def _text(self) -> bytes:
        return b"\n".join([b"", *self.lines, b""])


class Version:
    """One file at one commit, in three views: `code` without comments and spacing, `exact` as
    written, and `metadata`. A missing or binary file has no lines in the first two."""

    def __init__(self, entry: TreeEntry | None, read: Callable[[], bytes] = bytes) -> None:
        self.entry = entry
        self._read = read

    @cached_property
    def _text(self) -> bytes | None:
        data = self._read()
        is_submodule = self.entry and self.entry.mode == SUBMODULE
        return None if is_submodule or b"\0" in data[:_BINARY_TEST_BYTES] else data

    @property
    def is_text(self) -> bool:
        return self._text is not None

    @property
    def data(self) -> bytes:
        return self._text or b""

    @cached_property
    def code(self) -> View:
        return View(code_lines(self.data))

    def may_have(self, code_line: bytes) -> bool:
        """A quick no for most files, which spares cutting them into `code` lines."""
        is_cut = "code" in vars(self)
        return code_line in (self.code if is_cut else self._without_spacing)

    @cached_property
    def _without_spacing(self) -> bytes:
        return self.data.translate(None, _SPACE)

    @cached_property
    def exact(self) -> View:
        return View(exact_lines(self.data))

    @cached_property
    def tokens(self) -> dict[bytes, frozenset[bytes]]:
        return tokens_by_line(self.data)

    @cached_property
    def metadata(self) -> View:
        """Existence, mode and blob id as lines, so that changes to them are tracked like text."""
        if self.entry is None:
            return View([b"missing"])
        return View([b"exists", b"mode %o" % self.entry.mode, self.entry.oid.encode()])


class Versions:
    """Reads versions on demand and keeps the latest few, so memory does not grow with history. One
    whose blob is missing reads as empty, and is counted in `misses`."""

    def __init__(self, objects: ObjectReader) -> None:
        self.objects = objects
        self.misses = 0  # reads of missing blobs; an answer during which it rose is a guess
        self._present: set[str] = set()
        self._cached = lru_cache(maxsize=_VERSIONS_KEPT)(self._load)

    def __getitem__(self, entry: TreeEntry | None) -> Version:
        try:
            return self._cached(entry)
        except LookupError:
            self.misses += 1
            return Version(entry)

    def of(self, change: Change) -> tuple[Version, Version]:
        return self[change.old], self[change.new]

    def changed_lines(self, change: Change, *, exact: bool = False) -> SignedLines:
        was, now = ((self[e].exact if exact else self[e].code).counts for e in change)
        return signed(now - was, was - now)

    def _load(self, entry: TreeEntry | None) -> Version:
        if entry is None or entry.mode == SUBMODULE:
            return Version(entry)
        if entry.oid in self._present:  # hunks cache what they saw in it, so read it only if asked
            return Version(entry, lambda: self.objects.blob(entry.oid) or b"")
        if (data := self.objects.blob(entry.oid)) is None:
            raise LookupError(entry.oid)
        self._present.add(entry.oid)
        return Version(entry, lambda: data)


class Surroundings(NamedTuple):
    """The lines of a span, and those near it on each side."""

    above: list[bytes]
    within: list[bytes]
    below: list[bytes]


class LineSpan(NamedTuple):
    """Whole lines of `data`."""

    data: bytes
    start: int
    end: int

    def split(self, lines: Callable[[bytes], list[bytes]]) -> Surroundings:
        data, start, end = self
        top = data.rfind(b"\n", 0, max(0, start - _CONTEXT_BYTES)) + 1
        bottom = data.find(b"\n", end + _CONTEXT_BYTES) + 1
        above = ([] if top else [START]) + lines(data[top:start])
        below = lines(data[end:bottom]) if bottom else [*lines(data[end:]), END]
        return Surroundings(above, lines(data[start:end]), below)


@lru_cache(maxsize=8)  # a fix's files are compared for the quick test, and then for its hunks
def differences(old: bytes, new: bytes) -> list[tuple[LineSpan, LineSpan]]:
    """The spans in which two texts differ, as pairs of old and new. Paragraphs are compared first,
    which leaves few lines for the slow comparison."""
    paragraphs = _compare(LineSpan(old, 0, len(old)), LineSpan(new, 0, len(new)), b"\n\n")
    return [lines for pair in paragraphs for lines in _compare(*pair, b"\n")]


def _compare(old: LineSpan, new: LineSpan, separator: bytes) -> Iterator[tuple[LineSpan, LineSpan]]:
    was, now = _cut(old, separator), _cut(new, separator)
    if not was or not now or len(was) == len(now) == 1:
        yield from [(old, new)] if was != now else ()
        return
    most = min(len(was), len(now))
    head = next((at for at in range(most) if was[at] != now[at]), most)
    tail = next((at for at in range(most - head) if was[~at] != now[~at]), most - head)
    matcher = SequenceMatcher(None, was[head : len(was) - tail], now[head : len(now) - tail])
    old_part, new_part = _spans(old, was, separator), _spans(new, now, separator)
    for verb, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if verb != "equal":
            yield (
                old_part(head + old_start, head + old_end),
                new_part(head + new_start, head + new_end),
            )


def _cut(span: LineSpan, separator: bytes) -> list[bytes]:
    """A last piece that lacks its separator is marked with one, so that it equals no other."""
    pieces = span.data[span.start : span.end].split(separator)
    if unended := pieces.pop():
        pieces.append(unended + separator)
    return pieces


def _spans(span: LineSpan, pieces: list[bytes], separator: bytes) -> Callable[[int, int], LineSpan]:
    """Gives the span from one of the pieces up to another."""
    sizes = list(accumulate(map(len, pieces), initial=span.start))

    def offset(piece: int) -> int:
        return min(sizes[piece] + piece * len(separator), span.end)

    return lambda start, end: LineSpan(span.data, offset(start), offset(end))
