"""Finds a release's version in a reply, as in the footer of an error page."""

import re

from fork.gate.probes.protocol import Exchange

_DOTTED = re.compile(r"\d+\.\d.*")


class VersionMask:
    """Those of `tags`: 1.4.0 for v1.4.0, or the whole tag if it has no dot."""

    def __init__(self, *tags: str) -> None:
        spelled = {found[0] if (found := _DOTTED.search(tag)) else tag for tag in tags}
        any_of = "|".join(map(re.escape, sorted(spelled, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<!\d)(?<!\d\.)(?:{any_of})(?!\.?\d)".encode())

    def are_in(self, text: str) -> bool:
        return bool(self._pattern.search(text.encode()))

    def masked(self, reply: Exchange) -> Exchange:
        return reply._replace(body=self._pattern.sub(b"{version}", reply.body))
