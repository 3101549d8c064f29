"""A place in a patch's bytes that knows its line, for the readers to share."""

from fork.errors import BadInput

REGENERATE = "make the patch again with `git diff` or `diff -u`, or correct that line"


class Cursor:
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

    def error(self, message: str, hint: str = REGENERATE, line: int | None = None) -> BadInput:
        return BadInput(message, hint=hint, file=self.file, line=line or self.line)
