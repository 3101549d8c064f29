"""The `chat` probe: one request, streamed and unstreamed, whose tool calls must be the same."""

from functools import partial
from threading import Event
from typing import Any

from fork.gate.probes import json_values
from fork.gate.probes.answers import Answer, Call, read_stream, read_whole
from fork.gate.probes.caller import Caller
from fork.gate.probes.expectations import require_text, with_secrets
from fork.gate.probes.files import NamedFiles
from fork.gate.probes.json_values import difference, parse, show
from fork.gate.probes.messages import Reply, Request, overridden, require_status
from fork.gate.probes.protocol import Outcome, Step, Target, Wrong
from fork.gate.probes.schemas import argument_schemas, content_schema
from fork.gate.secrets import expand, expand_within
from fork.overlay.probe_config import ChatExpect, ExpectedCall, Probe


class ChatSender:
    def __init__(self, probe: Probe, files: NamedFiles) -> None:
        assert probe.chat is not None
        self._chat, self._timeout = probe.chat, probe.timeout
        self._content_schema = content_schema(self._chat.request)
        self._argument_schemas = argument_schemas(self._chat.request)
        for path in self._chat.expect.json if self._chat.expect else ():
            json_values.query(path)
        self.paths = [self._chat.path]

    def steps(self, target: Target) -> list[Step]:
        expect = with_secrets(self._chat.expect or ChatExpect())
        return [partial(self._ask_both_ways, Caller(target, self._timeout), expect)]

    def _ask_both_ways(self, caller: Caller, expect: ChatExpect, cancelled: Event) -> Outcome:
        unstreamed: list[Answer] = []

        def check_whole(reply: Reply) -> None:
            require_status(reply)
            unstreamed.extend(self._checked(read_whole(reply.text), expect))

        def check_stream(reply: Reply) -> None:
            require_status(reply)
            streamed = self._checked(read_stream(reply.text, self._chat.needs_done), expect)
            if unstreamed:
                _require_agreement(unstreamed, streamed, expect.same_content)

        first = caller.ask(self._request(stream=False), check_whole, "unstreamed:", cancelled)
        second = caller.ask(self._request(stream=True), check_stream, "streamed:", cancelled)
        return Outcome(2, first.completed + second.completed, first.faults + second.faults)

    def _request(self, *, stream: bool) -> Request:
        body = expand_within(self._chat.request) | {"stream": stream}
        if not stream:
            body.pop("stream_options", None)  # servers refuse it without a stream
        headers = overridden([("Content-Type", "application/json")], self._chat.headers)
        return Request("POST", expand(self._chat.path), headers, json_values.encode(body))

    def _checked(self, answers: list[Answer], expect: ChatExpect) -> list[Answer]:
        for answer in answers:
            if answer.finish_reason in ("error", "abort") and expect.finish_reason is None:
                raise Wrong(f"the server gave up, with finish_reason {answer.finish_reason}")
            for number, call in enumerate(answer.calls, 1):
                _arguments(call, number)
                if schema := self._argument_schemas.get(call.name):
                    schema.require(call.arguments, f"the JSON of tool call {number}")
            if self._content_schema and not answer.calls:
                self._content_schema.require(answer.content, "the content")
            _require_expected(answer, expect)
        return answers


def _arguments(call: Call, number: int) -> dict[str, Any]:
    """Refuses a call that is not whole."""
    if not call.name:
        raise Wrong(f"tool call {number} has no name")
    if not call.arguments.strip():
        raise Wrong(f"tool call {number}", f"({call.name})", "never got its arguments")
    try:
        arguments = parse(call.arguments, "it")
    except Wrong:
        arguments = None
    if not isinstance(arguments, dict):
        problem = "has arguments that are not a JSON object:"
        raise Wrong(f"tool call {number}", f"({call.name})", problem, call.arguments)
    return arguments


def _require_expected(answer: Answer, expect: ChatExpect) -> None:
    if expect.tool_calls is not None:
        _require_calls(expect.tool_calls, answer.calls)
    content = answer.content
    require_text(
        "the content", content, expect.content, expect.content_contains, expect.content_matches
    )
    if expect.json:
        json_values.require_values(parse(content, "the content"), expect.json)
    if expect.finish_reason not in (None, answer.finish_reason):
        raise Wrong("finish_reason:", *difference(expect.finish_reason, answer.finish_reason) or ())


def _require_calls(expected: list[ExpectedCall], calls: list[Call]) -> None:
    if words := difference([call.name for call in expected], [call.name for call in calls]):
        raise Wrong("tool calls:", *words)
    for number, (wanted, call) in enumerate(zip(expected, calls, strict=True), 1):
        if wanted.arguments is not None and (
            words := difference(wanted.arguments, _arguments(call, number))
        ):
            raise Wrong(f"tool call {number}", f"({call.name}):", *words)


def _require_agreement(unstreamed: list[Answer], streamed: list[Answer], texts_too: bool) -> None:
    try:
        if len(unstreamed) != len(streamed):
            raise Wrong(f"expected {len(unstreamed)} choices but got {len(streamed)}")
        for whole, rebuilt in zip(unstreamed, streamed, strict=True):
            _require_same(whole, rebuilt, texts_too)
    except Wrong as wrong:
        raise Wrong("differs from the unstreamed reply:", *wrong.args) from None


def _require_same(whole: Answer, rebuilt: Answer, texts_too: bool) -> None:
    calls = [ExpectedCall(call.name, _arguments(call, 0)) for call in whole.calls]
    _require_calls(calls, rebuilt.calls)
    for number, (call, again) in enumerate(zip(whole.calls, rebuilt.calls, strict=True), 1):
        if call.id and not again.id:
            raise Wrong(f"tool call {number} has no id")
    lost_all_text = not calls and whole.content.strip() and not rebuilt.content
    if lost_all_text or (texts_too and whole.content != rebuilt.content):
        raise Wrong("expected the content", show(whole.content), "but got", show(rebuilt.content))
