"""The ways in which a command can end, and the errors that carry them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

# Contents are missing offline, but also in a partial clone whose server does not answer.
GET_CONTENTS_HINT = "name a complete clone as the upstream; if you gave --offline, run without it"


class Exit(IntEnum):
    OK = 0
    NO = 1
    BAD_INPUT = 2
    UNDETERMINED = 3
    CONFLICT = 4

    @classmethod
    def worst(cls, codes: Iterable["Exit"]) -> "Exit":
        """The code of several results. 1 outranks 3: the unknown could not turn a no into a yes."""
        return max(codes, key=lambda code: (code is cls.NO, code), default=cls.OK)


class ForkError(Exception):
    """What went wrong, the facts behind it, where, and the way out."""

    exit: Exit

    def __init__(
        self,
        message: str,
        *,
        hint: str,
        details: Iterable[str] = (),
        file: Path | str | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.details = tuple(details)
        self.file = None if file is None else str(file)
        self.line = line
        self.fields: dict[str, object] = {}  # what --json gives beside `error`

    def __str__(self) -> str:
        return located(self.message, self.file, self.line)


class Refused(ForkError):
    """A check, history, the gate or a patch said no."""

    exit = Exit.NO


class BadInput(ForkError):
    """The command line or one of the user's files is wrong."""

    exit = Exit.BAD_INPUT


class Undetermined(ForkError):
    """We could not find out: network, engine, missing history. Never a yes, never a no."""

    exit = Exit.UNDETERMINED


class Conflict(ForkError):
    """Stopped at a conflict that waits for `--continue` or `--abort`."""

    exit = Exit.CONFLICT


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write the output file `path` into exit 3."""
    try:
        yield
    except OSError as error:
        hint = "check the path, its permissions and the free space, then run the command again"
        problem = f"could not be written: {error.strerror}"
        raise Undetermined(problem, hint=hint, file=path) from None


def located(message: str, file: str | None, line: int | None) -> str:
    if file is None:
        return message
    return f"{file}:{line}: {message}" if line else f"{file}: {message}"
