"""The `chat` probe: one request, streamed and unstreamed, whose tool calls must agree."""

from functools import partial
from threading import Event
from typing import Any

from fork.gate.config.named_files import NamedFiles
from fork.gate.config.secrets import expand, expand_within
from fork.gate.http.client import Caller
from fork.gate.http.messages import HttpRequest, Reply, overridden, require_status
from fork.gate.http.streams import GAVE_UP, require_no_error
from fork.gate.probes.chat.agreement import Agreement
from fork.gate.probes.chat.replies import Answer, Call, read_stream, read_whole
from fork.gate.probes.chat.schemas import argument_schemas, content_schema
from fork.gate.probes.chat.speed import generation_of, tokens_of
from fork.gate.probes.expect import (
    difference,
    encode,
    parse,
    query,
    require_text,
    require_values,
    show,
    with_secrets,
)
from fork.gate.probes.protocol import Fault, ProbeStep, StepResult, Target, Wrong
from fork.overlay.config.probes import ChatExpect, ExpectedCall, Probe


class ChatSender:
    """A round is the request sent both ways, and again if the two replies differ."""

    def __init__(self, probe: Probe, files: NamedFiles) -> None:
        assert probe.chat is not None
        self._chat, self._timeout = probe.chat, probe.timeout
        self._content_schema = content_schema(self._chat.request)
        self._argument_schemas = argument_schemas(self._chat.request)
        for path in self._chat.expect.json if self._chat.expect else ():
            query(path)
        self.paths = [self._chat.path]

    def steps(self, target: Target) -> list[ProbeStep]:
        expect = with_secrets(self._chat.expect or ChatExpect())
        return [partial(self._ask_both_ways, Caller(target, self._timeout), expect, Agreement())]

    def _ask_both_ways(
        self, caller: Caller, expect: ChatExpect, agreement: Agreement, cancelled: Event
    ) -> StepResult:
        results: list[StepResult] = []
        replies: list[Reply] = []

        def ask(stream: bool) -> list[Answer] | None:
            answers: list[Answer] = []

            def check(reply: Reply) -> None:
                answers.extend(self._checked(self._read(reply, expect, stream=stream), expect))
                replies.append(reply)

            label = "streamed:" if stream else "unstreamed:"
            results.append(caller.ask(self._request(stream=stream), check, label, cancelled))
            return answers or None

        unstreamed, streamed = ask(False), ask(True)
        faults, generation = [], None
        if unstreamed and streamed:
            is_alike = [*map(_said, unstreamed)] == [*map(_said, streamed)]
            generation = generation_of(replies[1], tokens_of(replies[0]) if is_alike else None)
            try:
                _require_same_form(unstreamed, streamed)
                if expect.same_content or agreement.is_damaged(unstreamed, streamed, ask):
                    for whole, rebuilt in zip(unstreamed, streamed, strict=True):
                        _require_same(whole, rebuilt, expect.same_content)
            except Wrong as wrong:
                parts = ("streamed:", "differs from the unstreamed reply:", *wrong.args)
                faults.append(Fault(parts, True, replies[1].transcript()))
        faults += (fault for result in results for fault in result.faults)
        return StepResult(
            len(results),
            sum(result.completed for result in results),
            faults,
            exchanges=[*results[0].exchanges, *results[1].exchanges],  # all arms send these two
            generation=generation,
        )

    def _read(self, reply: Reply, expect: ChatExpect, *, stream: bool) -> list[Answer]:
        require_status(reply)
        asked_for = expect.finish_reason
        require_no_error(reply, lambda error: bool(asked_for) and error.finish_reason == asked_for)
        return read_stream(reply.text, self._chat.needs_done) if stream else read_whole(reply.text)

    def _request(self, *, stream: bool) -> HttpRequest:
        body = expand_within(self._chat.request) | {"stream": stream}
        if not stream:
            body.pop("stream_options", None)  # servers refuse it without a stream
        headers = overridden([("Content-Type", "application/json")], self._chat.headers)
        return HttpRequest("POST", expand(self._chat.path), headers, encode(body))

    def _checked(self, answers: list[Answer], expect: ChatExpect) -> list[Answer]:
        for answer in answers:
            if answer.finish_reason in GAVE_UP and expect.finish_reason is None:
                raise Wrong(f"the server gave up, with finish_reason {answer.finish_reason}")
            for number, call in enumerate(answer.calls, 1):
                _arguments(call, number)
                if schema := self._argument_schemas.get(call.name):
                    schema.require(call.arguments, f"the JSON of tool call {number}")
            if self._content_schema and not answer.calls:
                self._content_schema.require(answer.content, "the content")
            _require_expected(answer, expect)
        return answers


def _said(answer: Answer) -> list[str]:
    return [answer.content, *(call.name + call.arguments for call in answer.calls)]


def _arguments(call: Call, number: int) -> dict[str, Any]:
    """A tool call's parsed arguments. Raises Wrong if it lacks them, or a name."""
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
        require_values(parse(content, "the content"), expect.json)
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


def _require_same_form(unstreamed: list[Answer], streamed: list[Answer]) -> None:
    """The number of choices and the calls' ids are up to the server, so they never vary."""
    if len(unstreamed) != len(streamed):
        raise Wrong(f"expected {len(unstreamed)} choices but got {len(streamed)}")
    for whole, rebuilt in zip(unstreamed, streamed, strict=True):
        gives_ids = whole.calls and all(call.id for call in whole.calls)
        for number, call in enumerate(rebuilt.calls, 1):
            if gives_ids and not call.id:
                raise Wrong(f"tool call {number} has no id")


def _require_same(whole: Answer, rebuilt: Answer, texts_too: bool) -> None:
    calls = [ExpectedCall(call.name, _arguments(call, 0)) for call in whole.calls]
    _require_calls(calls, rebuilt.calls)
    lost_all_text = not calls and whole.content.strip() and not rebuilt.content.strip()
    if lost_all_text or (texts_too and whole.content != rebuilt.content):
        raise Wrong("expected the content", show(whole.content), "but got", show(rebuilt.content))
