"""`${NAME}` in fork.yaml: filled in from the environment, and kept out of all that we write."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from fork.errors import BadInput

_REFERENCE = re.compile(r"(?P<escape>\$)?\$\{(?P<name>[A-Za-z_][A-Za-z0-9_]*)\}")
# A shorter line of a multi-line value, such as a key file's "}", gives nothing away.
_TELLING_LINE = 8
# A shorter value, such as a number of workers, turns up in any reply by chance.
_TELLING_VALUE = 6
# Test runners shorten a long value to its two ends.
_BESIDE_DOTS = re.compile(r"(?<![\w+/=-])[\w+/=-]{6,}(?=\.\.\.)|(?<=\.\.\.)[\w+/=-]{6,}")


def expand(text: str) -> str:
    """`$${NAME}` stands for the text `${NAME}` itself."""
    return _REFERENCE.sub(
        lambda found: found[0][1:] if found["escape"] else _value(found["name"]), text
    )


def is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text))


def expand_within(value: Any) -> Any:
    """A JSON value with each text in it expanded."""
    if isinstance(value, dict):
        return {key: expand_within(item) for key, item in value.items()}
    if isinstance(value, list):
        return [expand_within(item) for item in value]
    return expand(value) if isinstance(value, str) else value


def named_in(section: object) -> list[str]:
    """The variables that fork.yaml, or a part of it, refers to."""
    references = _REFERENCE.finditer(json.dumps(msgspec.to_builtins(section)))
    return sorted({found["name"] for found in references if not found["escape"]})


class Redactor:
    """Puts `${NAME}` back for each value. Call it on the whole text, before cutting any."""

    def __init__(self, config: object, others: Mapping[str, str] | None = None) -> None:
        """`others` are secrets that fork.yaml does not name."""
        values = {**(others or {}), **{name: os.environ.get(name, "") for name in named_in(config)}}
        names = {
            piece: f"${{{name}}}" for name, value in values.items() for piece in _pieces(value)
        }
        self._values = dict(names)
        # Markers match as themselves, so that redacting twice changes nothing.
        names |= {marker: marker for marker in names.values()}
        longest_first = sorted(names, key=len, reverse=True)
        self._markers = [names[piece] for piece in longest_first]
        self._pattern = re.compile(
            "|".join(f"({''.join(map(_spellings, piece))})" for piece in longest_first)
        )

    def __call__(self, text: str) -> str:
        if not self._markers:
            return text
        text = self._pattern.sub(lambda found: self._markers[(found.lastindex or 1) - 1], text)
        return _BESIDE_DOTS.sub(self._shortened, text) if "..." in text else text

    def of_long_values(self, text: str) -> str:
        """Redacts only long values: in a reply that has yet to be parsed, a short one may match by
        chance."""

        def marker(found: re.Match[str]) -> str:
            is_long = len(found[0]) >= _TELLING_VALUE
            return self._markers[(found.lastindex or 1) - 1] if is_long else found[0]

        return self._pattern.sub(marker, text) if self._markers else text

    def _shortened(self, found: re.Match[str]) -> str:
        return next((name for value, name in self._values.items() if found[0] in value), found[0])


def _value(name: str) -> str:
    if name not in os.environ:
        raise BadInput(
            f"fork.yaml uses ${{{name}}}, which is not set",
            hint=f"export {name}, or write $${{{name}}} if you mean that very text",
        )
    return os.environ[name]


def _pieces(value: str) -> set[str]:
    lines = (line.strip() for line in value.splitlines())
    return {value.strip(), *(line for line in lines if len(line) >= _TELLING_LINE)} - {""}


def _spellings(character: str) -> str:
    """A pattern for one character: plain, URL-encoded, or JSON-escaped up to three times."""
    utf8 = character.encode(errors="surrogateescape")
    utf16 = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    ways = [
        "".join(f"%(?:25)?(?i:{byte:02x})" for byte in utf8),
        "".join(rf"\\{{1,4}}u(?i:{unit})" for unit in utf16),
    ]
    if character in "\"'/\b\f\n\r\t":
        ways.append(r"\\{1,7}" + json.dumps(character)[-2])
    elif character == "\\":
        ways += [r"\\{8}", r"\\{4}", r"\\{2}"]
    elif character == " ":
        ways.append(r"\+")
    elif not character.isascii():
        ways.append(re.escape(utf8.decode("latin-1")))  # as servers read headers
        ways.append("".join(rf"\\{{1,4}}u00(?i:{byte:02x})" for byte in utf8))
    return f"(?:{'|'.join(ways)}|{re.escape(character)})"
