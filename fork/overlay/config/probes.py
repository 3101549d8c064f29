"""The `gate.probes` part of fork.yaml, and the types that the file's other parts share."""

import math
import re
from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]  # more than a day is a slip of the unit
Status = Annotated[int, Meta(ge=100, le=599)]

HTTP_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_KINDS = ("http", "chat", "replay", "command")


class ConfigSection(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A mapping in fork.yaml. `__post_init__` may refuse it with a ValueError that says why."""


def require_regex(key: str, pattern: str | None) -> None:
    try:
        re.compile(pattern or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"`{key}` is not a regular expression: {error}") from None


def _require_path(path: str) -> None:
    if not path.startswith("/"):
        raise ValueError("`path` must start with /; the host is always the arm")


def _require_header_names(names: Iterable[str]) -> None:
    for name in names:
        if not HTTP_TOKEN.fullmatch(name):
            raise ValueError(f"`headers` holds '{name}', which is not a header's name")


def _require_json_paths(key: str, paths: Iterable[str]) -> None:
    for path in paths:
        if not path.startswith("$"):
            raise ValueError(f"`{key}` takes JSONPaths: write '$.{path}'")


def _require_ignorable(paths: list[str]) -> None:
    _require_json_paths("ignore", paths)
    if "$" in paths:
        raise ValueError("`ignore` holds $, which leaves nothing to compare")


class HttpExpect(ConfigSection, frozen=True):
    """A right reply. Without a status, any 2xx. A header set to null must be absent."""

    status: Status | Annotated[list[Status], Meta(min_length=1)] | None = None
    headers: dict[str, str | None] = {}
    body: str | None = None
    body_contains: str | list[str] = []
    body_matches: str | None = None
    json: dict[str, Any] = {}
    spread: Seconds | None = None
    error: str | list[str] = []  # part of each error that the stream must hold

    def __post_init__(self) -> None:
        require_regex("body_matches", self.body_matches)
        _require_header_names(self.headers)
        _require_json_paths("json", self.json)
        if not all(text.strip() for text in self.errors):
            raise ValueError("`error` is empty, so any error would do: give part of its message")

    @property
    def errors(self) -> list[str]:
        return [self.error] if isinstance(self.error, str) else self.error


class HttpProbe(ConfigSection, frozen=True):
    """One request, and what a right reply is."""

    path: str
    method: str = "GET"
    headers: dict[str, str] = {}
    json: Any | UnsetType = UNSET
    body: str | None = None
    body_file: str | None = None
    expect: HttpExpect = HttpExpect()

    def __post_init__(self) -> None:
        _require_path(self.path)
        _require_header_names(self.headers)
        if not HTTP_TOKEN.fullmatch(self.method):
            raise ValueError("`method` must be one word, such as POST")
        if (self.json is not UNSET) + (self.body is not None) + (self.body_file is not None) > 1:
            raise ValueError("a request has one body: keep one of `json`, `body` and `body_file`")


class ExpectedCall(ConfigSection, frozen=True):
    """A tool call. Without arguments, any JSON object will do."""

    name: str
    arguments: dict[str, Any] | None = None


class ChatExpect(ConfigSection, frozen=True):
    """What both the streamed and the unstreamed reply must hold."""

    tool_calls: list[ExpectedCall] | None = None
    content: str | None = None
    content_contains: str | list[str] = []
    content_matches: str | None = None
    json: dict[str, Any] = {}
    finish_reason: str | None = None
    same_content: bool = False

    def __post_init__(self) -> None:
        require_regex("content_matches", self.content_matches)
        _require_json_paths("json", self.json)


class ChatProbe(ConfigSection, frozen=True):
    """An OpenAI-style request, sent streamed and unstreamed."""

    request: dict[str, Any]
    path: str = "/v1/chat/completions"
    headers: dict[str, str] = {}
    needs_done: bool = True
    expect: ChatExpect | None = None

    def __post_init__(self) -> None:
        _require_path(self.path)
        _require_header_names(self.headers)


class ReplayProbe(ConfigSection, frozen=True):
    """Recorded requests, as HAR or JSON Lines. `ignore` lists JSONPaths, and implies `bodies`."""

    file: str
    headers: dict[str, str] = {}
    host: str | None = None
    bodies: bool = False
    ignore: list[str] = []

    def __post_init__(self) -> None:
        _require_header_names(self.headers)
        _require_ignorable(self.ignore)


class Compare(ConfigSection, frozen=True):
    """Set the candidate against the previous pin. `accept` has intended differences, by tag."""

    replies: bool = True
    ignore: list[str] = []
    slowdown: Annotated[float, Meta(ge=1, le=1000)] | None = None
    accept: dict[str, list[str]] = {}
    ignore_version: bool = False

    def __post_init__(self) -> None:
        _require_ignorable(self.ignore)
        if not self.replies and (self.ignore or self.accept):
            raise ValueError(
                "`ignore` and `accept` are about replies, so they need `replies: true`"
            )
        if not self.replies and self.slowdown is None:
            raise ValueError("nothing is compared: set `replies: true` or `slowdown`")

    def accepted(self, baseline: str) -> set[str]:
        return {" ".join(name.split()) for name in self.accept.get(baseline, ())}


class Probe(ConfigSection, frozen=True):
    """Requests to send, and what a right reply is. One of http, chat, replay and command."""

    name: str
    guards: str | list[str] = []
    signature: str | None = None
    profile: str | None = None
    repeat: Count = 5
    boots: Annotated[int, Meta(ge=1, le=100)] = 1  # each is a fresh server
    concurrency: Annotated[int, Meta(ge=1, le=1024)] = 1  # each is a thread and a socket
    timeout: Seconds = 60
    xfail: bool = False
    advisory: bool = False
    http: HttpProbe | None = None
    chat: ChatProbe | None = None
    replay: ReplayProbe | None = None
    command: Annotated[list[str], Meta(min_length=1)] | None = None
    compare: Compare | None = None

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise ValueError("`name` cannot be empty")
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError("a probe needs exactly one of `http`, `chat`, `replay` and `command`")
        require_regex("signature", self.signature)
        if self.signature is not None and re.search(self.signature, ""):
            raise ValueError("`signature` matches empty text, so any failure would count")
        if self.xfail and self.guarded:
            raise ValueError("`xfail` marks a known failure, so this probe cannot guard a patch")
        if self.compare and self.command:
            raise ValueError("`compare` needs replies, so it is for `http`, `chat` and `replay`")
        if self.compare and self.xfail:
            raise ValueError("`xfail` cannot go with `compare`: use `compare.accept`")
        if self.guarded and self.chat and self.chat.expect in (None, ChatExpect()):
            raise ValueError(
                "`chat` needs `expect` to guard a patch, because two wrong replies can agree"
            )

    @property
    def guarded(self) -> list[str]:
        """The patches that it guards, as written: file names or unique prefixes."""
        return [self.guards] if isinstance(self.guards, str) else self.guards

    @property
    def server(self) -> tuple[str | None, bool]:
        """Probes share a boot if this is the same. One that only informs never goes before one
        that counts."""
        return self.profile, self.advisory

    @property
    def rounds_per_boot(self) -> int:
        """A probe that is timed gets one more, to warm up."""
        return math.ceil(self.repeat / self.boots) + self.is_timed

    @property
    def is_timed(self) -> bool:
        return self.compare is not None and self.compare.slowdown is not None

    @property
    def compares_statuses(self) -> bool:
        """Whether the baseline decides which status is right: not if it looks for one bug."""
        return bool(self.compare and self.compare.replies and not (self.guarded or self.signature))

    @property
    def runs_a_program(self) -> bool:
        """The user's own, which may speak any protocol and read any file."""
        return self.command is not None

    @property
    def kind(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind) is not None)
