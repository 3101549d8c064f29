"""A Dockerfile's words as the builder reads them: quotes, escapes and variables."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase

# Stands for text that only the builder knows, such as a variable of the base image.
UNKNOWN = "\0"


Lookup = Callable[[str], str | None]  # a variable's value, or None if it is not set

_NAME = re.compile(r"\w+")
_OPERATOR = re.compile(r":?[-+?]|##?|%%?|//?|")


def split(text: str, escape: str) -> list[str]:
    """Splits at white space outside quotes. The words keep their quotes."""
    escaped = re.escape(escape) + "."
    return re.findall(rf"""(?:{escaped}|"(?>(?:{escaped}|[^"])*)"|'[^']*'|\S)+""", text)


def expand(word: str, lookup: Lookup, escape: str) -> str:
    """The word with its quotes taken off and its variables filled in."""
    return _Expansion(word, lookup, escape).until("")


class _Expansion:
    """Reads one word from left to right."""

    def __init__(self, word: str, lookup: Lookup, escape: str) -> None:
        self._word, self._lookup, self._escape = word, lookup, escape
        self._at = 0

    def until(self, end: str) -> str:
        """Reads past the next `end`, or with none to the end of the word."""
        text, is_quoted = "", end == '"'
        while (character := self._take()) not in ("", end):
            if character == "$":
                text += self._variable()
            elif character == self._escape:
                following = self._take()
                is_kept = is_quoted and following not in ('"', "$", self._escape)
                text += character + following if is_kept else following
            elif character == '"':
                text += self.until('"')
            elif character == "'" and not is_quoted:
                literal = self._word[self._at :].partition("'")[0]
                self._at += len(literal) + 1
                text += literal
            else:
                text += character
        return text if character == end else text + UNKNOWN

    def _variable(self) -> str:
        if name := self._match(_NAME):
            return self._lookup(name) or ""
        if not self._word.startswith("{", self._at):
            return "$"
        self._at += 1
        value, operator = self._lookup(self._match(_NAME)), self._match(_OPERATOR)
        return _modified(value, operator, self.until("}"))

    def _take(self) -> str:
        self._at += 1
        return self._word[self._at - 1 : self._at]

    def _match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._word, self._at)
        self._at = found.end() if found else self._at
        return found[0] if found else ""


def _modified(value: str | None, operator: str, operand: str) -> str:
    """The value of `${NAME<operator><operand>}`, such as `${TAG#v}`."""
    text = value or ""
    if not operator:
        return UNKNOWN if operand else text
    if UNKNOWN in text:
        return UNKNOWN
    is_set = bool(value) if operator.startswith(":") else value is not None
    match operator.removeprefix(":"):
        case "-":
            return text if is_set else operand
        case "+":
            return operand if is_set else ""
        case "?":
            return text
    if UNKNOWN in operand:
        return UNKNOWN
    if operator.startswith("/"):
        old, _, new = operand.partition("/")
        is_plain = old and not set(old) & set("*?")
        return text.replace(old, new, -1 if operator == "//" else 1) if is_plain else UNKNOWN
    cuts = [(text[:n], text[n:]) for n in range(len(text) + 1)]
    if operator.startswith("%"):
        cuts = [(tail, head) for head, tail in reversed(cuts)]
    rests = [rest for removed, rest in cuts if fnmatchcase(removed, operand)] or [text]
    return rests[-1] if len(operator) == 2 else rests[0]
