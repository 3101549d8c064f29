"""The `gate.probes` part of fork.yaml."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class Section(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A mapping in fork.yaml. `__post_init__` may refuse it with a ValueError that says why."""


class HttpExpect(Section, frozen=True):
    status: int | list[int] | None = None
    headers: dict[str, str] = {}
    body: str | None = None
    body_contains: str | list[str] = []
    body_matches: str | None = None
    json: dict[str, Any] = {}


class HttpProbe(Section, frozen=True):
    path: str
    method: str = "GET"
    headers: dict[str, str] = {}
    json: Any | UnsetType = UNSET
    body: str | None = None
    body_file: str | None = None
    expect: HttpExpect = HttpExpect()


class ExpectedCall(Section, frozen=True):
    name: str
    arguments: dict[str, Any] | None = None


class ChatExpect(Section, frozen=True):
    tool_calls: list[ExpectedCall] | None = None


class ChatProbe(Section, frozen=True):
    request: dict[str, Any]
    expect: ChatExpect | None = None


class ReplayProbe(Section, frozen=True):
    file: str


class Probe(Section, frozen=True):
    """Requests to send, and what a right reply is. One of http, chat, replay and command."""

    name: str
    guards: str | list[str] = []
    signature: str | None = None
    profile: str | None = None
    repeat: Count = 5
    concurrency: Count = 1
    timeout: Seconds = 60
    xfail: bool = False
    http: HttpProbe | None = None
    chat: ChatProbe | None = None
    replay: ReplayProbe | None = None
    command: list[str] | None = None

    @property
    def guarded(self) -> list[str]:
        """As written: file names or unique prefixes."""
        return [self.guards] if isinstance(self.guards, str) else self.guards
