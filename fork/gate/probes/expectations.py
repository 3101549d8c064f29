"""What the `expect` of an http probe and of a chat probe have in common."""

import re
from typing import TypeVar

import msgspec

from fork.gate.probes.json_values import show
from fork.gate.probes.protocol import Wrong
from fork.gate.secrets import expand_within
from fork.overlay.config.probes import ChatExpect, HttpExpect

Expect = TypeVar("Expect", HttpExpect, ChatExpect)


def with_secrets(expect: Expect) -> Expect:
    """In a regular expression `${NAME}` stays as it is: a value there would not mean itself."""
    fields = {
        key: value if key.endswith("_matches") else expand_within(value)
        for key, value in msgspec.to_builtins(expect).items()
    }
    return msgspec.convert(fields, type(expect))


def require_text(
    what: str, text: str, equals: str | None, contains: str | list[str], matches: str | None
) -> None:
    if equals is not None and text != equals:
        raise Wrong(f"expected {what}", show(equals), "but got", show(text))
    for part in [contains] if isinstance(contains, str) else contains:
        if part not in text:
            raise Wrong(f"expected {what} to contain", show(part), "but got", show(text))
    if matches is not None and not re.search(matches, text):
        raise Wrong(f"expected {what} to match", show(matches), "but got", show(text))
