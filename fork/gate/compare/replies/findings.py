"""What comparing one reply finds, before it is weighed against the other replies."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fork.ledger.measurements import DifferenceKind

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SHOWN = 60  # characters of a value: the ledger must not get whole bodies
_KEY_SHOWN = 40


class EventNumber(int):
    """In a path: which event of a stream. A JSONPath starts within the event, so it has none."""


class AnyKey(str):
    """In a path: a key that is itself an id."""


# Keys and indices from the top of the body, or the name of something else, such as `status`.
Where = tuple[str | int, ...] | str


class Aspect(NamedTuple):
    """What can vary about a value. Noise in one aspect excuses no difference in another."""

    of: str  # value, type, presence, length or order
    detail: Any = None  # such as which word of a text


ORDER = Aspect("order")


class Variation(NamedTuple):
    """The baseline's runs disagree."""

    where: Where
    aspect: Aspect
    values: list[Any]
    partly: bool = False


class Deviation(NamedTuple):
    """The candidate departs from the baseline."""

    where: Where
    kind: DifferenceKind
    baseline: str
    candidate: str
    aspect: Aspect | None = None  # if the baseline's runs could have agreed by chance
    agreed: Any = None  # the value on which they did
    moved: frozenset[int] = frozenset()  # for an order: the places that are out of it


@dataclass
class Findings:
    variations: list[Variation] = field(default_factory=list)
    deviations: list[Deviation] = field(default_factory=list)
    has_substance: bool = False  # some part of the body was no noise


def field_name(where: Where) -> str:
    """For JSON, a path that `ignore` takes."""
    if isinstance(where, str):
        return where
    return "$" + path if (path := "".join(map(_segment, where))) else "body"


def _segment(key: str | int) -> str:
    if isinstance(key, EventNumber):
        return ""
    if isinstance(key, int | AnyKey) or len(key) > _KEY_SHOWN:
        return "[*]"
    return f".{key}" if _NAME.fullmatch(key) else f"[{json.dumps(key)}]"


def brief(value: Any) -> str:
    """A value as an example shows it."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list):
        return f"a list of {len(value):,}"
    return excerpt(value, 0) if isinstance(value, str) else json.dumps(value)[:_SHOWN]


def excerpt(text: str, at: int) -> str:
    """The text around one place in it."""
    start = max(at - _SHOWN // 3, 0)
    piece = re.sub(
        "[\ud800-\udfff]", _escaped, json.dumps(text[start:][:_SHOWN], ensure_ascii=False)
    )
    return f"{'...' * (start > 0)}{piece}{'...' * (len(text) > start + _SHOWN)}"


def _escaped(found: re.Match[str]) -> str:
    """A byte that is not UTF-8."""
    return f"\\x{ord(found[0]) & 0xFF:02x}"
