"""What a text, be it a body or a model's answer, must equal, contain or match."""

import re

from fork.gate.probes.json_values import show
from fork.gate.probes.protocol import Wrong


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
