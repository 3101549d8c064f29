"""HTTP requests and replies as plain data, and the rules for them that all probes share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fork.errors import BadInput
from fork.gate.config.secrets import expand
from fork.gate.probes.protocol import LeftToCompare, Wrong

Headers = list[tuple[str, str]]

NOT_IN_A_HEADER = re.compile(r"[\0\r\n]")


class HttpRequest(NamedTuple):
    method: str
    path: str  # with its query
    headers: Headers
    body: bytes | None = None


@dataclass
class Reply:
    """As much of a reply as came. The body is decompressed."""

    status: int = 0
    reason: str = ""
    headers: Headers = field(default_factory=list)
    body: bytes = b""
    spread: float = 0.0  # seconds from the body's first byte to its last
    framed: bool = True  # False if only a closed connection marked its end
    unfinished: str | None = None  # why it is not whole
    garbled: str | None = None  # why it cannot be decompressed
    timed_out: bool = False
    seconds: float = 0.0  # from before the connection was made
    arrivals: list[tuple[int, float]] = field(default_factory=list)  # the body's size, and when

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def header(self, name: str) -> str | None:
        values = [value for key, value in self.headers if key.lower() == name.lower()]
        return ", ".join(values) if values else None

    def transcript(self) -> str:
        head = [f"{self.status} {self.reason}"] if self.status else []
        return "\n".join([*head, *(f"{key}: {value}" for key, value in self.headers), self.text])


def require_status(
    reply: Reply, wanted: int | list[int] | None = None, *, is_compared: bool = False
) -> None:
    statuses = [wanted] if isinstance(wanted, int) else wanted
    if reply.status not in (statuses or range(200, 300)):
        if is_compared:
            raise LeftToCompare
        expected = " or ".join(map(str, statuses)) if statuses else "2xx"
        said = reply.text.strip()
        raise Wrong(f"expected status {expected}, got {reply.status}{':' if said else ''}", said)


def overridden(headers: Headers, configured: Mapping[str, str]) -> Headers:
    """`headers` plus the probe's own from fork.yaml, which replace any of the same name."""
    own = [(name, expand(value).strip()) for name, value in configured.items()]
    for name, value in own:
        if NOT_IN_A_HEADER.search(value):
            raise BadInput(f"the header {name} holds a line break", hint="give it one line")
    replaced = {name.lower() for name in configured}
    return [header for header in headers if header[0].lower() not in replaced] + own
