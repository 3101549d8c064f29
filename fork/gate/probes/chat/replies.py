"""Reads an OpenAI-style reply, whole or as deltas, into the same shape."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from fork.gate.http.streams import read_events
from fork.gate.probes.expect import parse, show
from fork.gate.probes.protocol import EndedEarly, Wrong


class _Function(Struct):
    name: str | None = None
    arguments: str | None = None


class _ToolCall(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Message(Struct):
    content: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _ReplyChoice(Struct):
    index: int = 0
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None


class _Completion(Struct):
    choices: list[_ReplyChoice] | None = None
    error: Any = None


@dataclass
class Call:
    """A tool call, with its arguments as JSON text."""

    id: str = ""
    name: str = ""
    arguments: str = ""


@dataclass
class Answer:
    """One choice of a reply."""

    content: str = ""
    calls: list[Call] = field(default_factory=list)
    finish_reason: str | None = None


def read_whole(text: str) -> list[Answer]:
    answers = []
    for choice in sorted(_choices(text, "the body"), key=lambda choice: choice.index):
        if choice.message is None:
            raise Wrong("a choice has no message:", text)
        draft = _Draft()
        draft.content.append(choice.message.content or "")
        for position, call in enumerate(choice.message.tool_calls or []):
            draft.add_to_call(position, call)
        answers.append(draft.finish(choice.finish_reason))
    if not answers:
        raise Wrong("the reply has no choices:", text)
    return answers


def read_stream(text: str, needs_done: bool = True) -> list[Answer]:
    drafts: dict[int, _Draft] = {}
    reasons: dict[int, str] = {}
    done = False
    for name, data, is_closed in read_events(text):
        if done := data.strip() == "[DONE]":
            break
        if is_closed and data.strip() and name in ("", "message"):
            for choice in _choices(data, "an event"):
                drafts.setdefault(choice.index, _Draft()).add(choice.delta or _Message())
                if choice.finish_reason:
                    reasons[choice.index] = choice.finish_reason
    failure = Wrong if done else EndedEarly
    if not drafts:
        raise failure("expected events with choices, but got", show(text))
    if drafts.keys() - reasons:
        raise failure("the stream ended early, without a finish_reason")
    if needs_done and not done:
        raise EndedEarly("the stream ended early, without [DONE]")
    return [drafts[index].finish(reasons[index]) for index in sorted(drafts)]


def _choices(text: str, what: str) -> list[_ReplyChoice]:
    try:
        completion = msgspec.convert(parse(text, what), _Completion)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Wrong(f"{what} is not a chat completion:", str(error), "in", text) from None
    if completion.error:
        raise Wrong("the server sent an error:", show(completion.error))
    return completion.choices or []


class _Draft:
    """Joins deltas as clients do, so a name that is sent twice comes out doubled."""

    def __init__(self) -> None:
        self.content: list[str] = []
        self._calls: dict[int, list[Call]] = {}
        self._ids: dict[str, int] = {}
        self._latest = -1

    def add(self, delta: _Message) -> None:
        self.content.append(delta.content or "")
        for call in delta.tool_calls or []:
            self.add_to_call(self._index_of(call), call)

    def add_to_call(self, index: int, call: _ToolCall) -> None:
        function = call.function or _Function()
        piece = Call(call.id or "", function.name or "", function.arguments or "")
        self._calls.setdefault(index, []).append(piece)
        self._ids[piece.id] = self._latest = index

    def finish(self, reason: str | None) -> Answer:
        calls = [
            Call(
                next((piece.id for piece in pieces if piece.id), ""),
                _join([piece.name for piece in pieces]),
                _join([piece.arguments for piece in pieces]),
            )
            for _, pieces in sorted(self._calls.items())
        ]
        return Answer(_join(self.content), calls, reason)

    def _index_of(self, call: _ToolCall) -> int:
        """Some servers number no call: there a new id starts the next one."""
        if call.index is not None:
            return call.index
        return self._ids.get(call.id, self._latest + 1) if call.id else max(self._latest, 0)


def _join(pieces: list[str]) -> str:
    """Two deltas may each hold half of a surrogate pair."""
    return "".join(pieces).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
