"""Reads the hunks of one file, holding each to the counts in its @@ line."""

import re
from io import BytesIO
from itertools import compress

from fork.errors import BadInput
from fork.patching.model import Hunk

_REGENERATE = "make the patch again with `git diff` or `diff -u`, or correct that line"
RANGES = re.compile(rb"@@ -(\d{1,10})(?:,(\d{1,10}))? \+(\d{1,10})(?:,(\d{1,10}))? @@")
_RECOUNT = "correct the counts in the @@ line (`recountdiff` does), or make the patch again"
_BLANKS_THEN_HUNK = re.compile(rb"(?>(?:\r?\n)*)(?=@@ -)")
# A change that the counts left out, which other tools drop without a word. A mail's signature,
# a rule of dashes and the next file's labels are not that.
_UNCOUNTED_CHANGE = re.compile(rb"(?>(?: .*\n|\r?\n)*)(?!--+ ?\r?$|--- .*\n\+\+\+ )[-+]", re.M)
_TIDY_BODY = re.compile(rb"(?>(?:[-+ ].*\n)*)(?!\\)")
_MOST_TRIMMED_BLANKS = 3  # a hunk's usual context, all of which an editor may have trimmed


class Cursor:
    """A position in a patch's bytes, which can say its line number for an error."""

    def __init__(self, data: bytes, file: str) -> None:
        self.data = data
        self.file = file
        self.offset = 0
        self._counted = (0, 1)

    @property
    def line(self) -> int:
        offset, line = self._counted if self._counted[0] <= self.offset else (0, 1)
        self._counted = (self.offset, line + self.data.count(b"\n", offset, self.offset))
        return self._counted[1]

    def peek(self) -> bytes:
        """The next line with its line end; empty at the end."""
        return self.data[self.offset : self.data.find(b"\n", self.offset) + 1 or None]

    def take(self) -> bytes:
        """The next line without its line end."""
        line = self.peek()
        self.offset += len(line)
        return line.rstrip(b"\r\n")

    def sees(self, *prefixes: bytes) -> bool:
        return self.data.startswith(prefixes, self.offset)

    def error(self, message: str, hint: str = _REGENERATE, line: int | None = None) -> BadInput:
        return BadInput(message, hint=hint, file=self.file, line=line or self.line)


def read_hunks(cursor: Cursor, *, strip_cr: bool) -> list[Hunk]:
    """`strip_cr` is for a patch that was saved with CRLF throughout."""
    hunks = []
    while start := _BLANKS_THEN_HUNK.match(cursor.data, cursor.offset):
        cursor.offset = start.end()
        hunks.append(_read_hunk(cursor, strip_cr))
    if hunks and (extra := _UNCOUNTED_CHANGE.match(cursor.data, cursor.offset)):
        cursor.offset = extra.end() - 1
        raise cursor.error(
            f"the hunk at line {hunks[-1].line} has more lines than its @@ line counts", _RECOUNT
        )
    return [hunk for hunk in hunks if hunk.tags.strip()]


def _read_hunk(cursor: Cursor, strip_cr: bool) -> Hunk:
    line, offset = cursor.line, cursor.offset
    if not (ranges := RANGES.match(cursor.peek())):
        raise cursor.error("this @@ line is malformed")
    cursor.take()
    old_start, old_count, new_start, new_count = map(int, ranges.groups(b"1"))
    body = _read_tidy_body(cursor, old_count, new_count) if not strip_cr else None
    tags, texts = body or _read_body(cursor, old_count, new_count, strip_cr, line)
    old = list(compress(texts, map("+".__ne__, tags)))
    new = list(compress(texts, map("-".__ne__, tags)))
    if any(b"".join(side[:-1]).count(b"\n") < len(side) - 1 for side in (old, new)):
        raise cursor.error("this hunk goes on after 'No newline at end of file'", line=line)
    return Hunk(
        # An empty range is numbered by the line before it.
        old_start=max(old_start - bool(old), 0),
        new_start=max(new_start - bool(new), 0),
        old=old,
        new=new,
        tags=tags,
        leading=len(tags) - len(tags.lstrip(" ")),
        trailing=len(tags) - len(tags.rstrip(" ")),
        line=line,
        offset=offset,
    )


def _read_tidy_body(
    cursor: Cursor, old_count: int, new_count: int
) -> tuple[str, list[bytes]] | None:
    """The quick way, for a hunk that is exactly the run of tagged lines that follows."""
    if not (body := _TIDY_BODY.match(cursor.data, cursor.offset)):
        return None
    lines = BytesIO(body[0]).readlines()
    tags = bytes([line[0] for line in lines]).decode()
    if (len(tags) - tags.count("+"), len(tags) - tags.count("-")) != (old_count, new_count):
        return None
    cursor.offset = body.end()
    return tags, [line[1:] for line in lines]


def _read_body(
    cursor: Cursor, old_left: int, new_left: int, strip_cr: bool, hunk_line: int
) -> tuple[str, list[bytes]]:
    """The tags and texts of a hunk's lines, read one by one, forgiving what editors do."""
    tags, texts = [], []
    while old_left or new_left:
        raw = cursor.peek()
        if not raw and not old_left == new_left <= _MOST_TRIMMED_BLANKS:
            raise cursor.error("the patch ends in the middle of this hunk", _RECOUNT, hunk_line)
        # Editors trim a blank context line's space, blank lines at the end, and the last newline.
        line = raw if raw.endswith(b"\n") else raw + b"\n"
        if strip_cr and line.endswith(b"\r\n"):
            line = line[:-2] + b"\n"
        tag, text = (" ", line) if line[0] in b"\r\n\t" else (chr(line[0]), line[1:])
        old_left -= tag != "+"
        new_left -= tag != "-"
        if tag not in " +-" or old_left < 0 or new_left < 0:
            raise cursor.error(
                f"the hunk at line {hunk_line} does not have the lines that its @@ line counts",
                _RECOUNT,
            )
        cursor.offset += len(raw)
        if cursor.sees(b"\\"):
            text = text[:-1]
            if not text:
                raise cursor.error("'No newline at end of file' follows an empty line")
            cursor.take()
        tags.append(tag)
        texts.append(text)
    return "".join(tags), texts
