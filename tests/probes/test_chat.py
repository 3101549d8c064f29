import itertools
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fork.errors import BadInput
from tests.probes.scripted import ScriptedServer, chunked, head, message, passed, reply

CALLS = [("station", '{"city": "Milano 🚆"}'), ("weather", '{"city": "Zürich", "days": [1, 2]}')]
CHAT = {"chat": {"request": {"model": "m", "messages": []}}}
SCHEMA = {
    "type": "object",
    "required": ["age"],
    "properties": {"age": {"$ref": "#/$defs/age"}},
    "$defs": {"age": {"type": "integer"}},
}
shares_a_server = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def chat(request=None, **more):
    return {"chat": {"request": CHAT["chat"]["request"] | (request or {}), **more}}


def structured(schema):
    return chat({"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}})


def piece(index, name=None, arguments=None):
    start = {"id": f"call_{index}", "type": "function"} if name else {}
    return {"index": index, **start, "function": {"name": name, "arguments": arguments}}


def event(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def stream(*events):
    texts = (item if isinstance(item, str) else json.dumps(item) for item in events)
    return "".join(f"data: {text}\n\n" for text in texts).encode()


def stream_of(*pieces):
    return stream(*(event(tool_calls=[one]) for one in pieces), event("tool_calls"), "[DONE]")


def serve(server, streamed, calls=CALLS, content=None):
    """`streamed` is the body, or its pieces."""
    whole = {"content": content, "tool_calls": [piece(i, *call) for i, call in enumerate(calls)]}
    server.script = lambda seen: (
        chunked([streamed] if isinstance(streamed, bytes) else streamed)
        if json.loads(seen.body)["stream"]
        else reply({"choices": [{"message": whole, "finish_reason": "stop"}]})
    )


def serve_text(server, unstreamed, streamed):
    serve(
        server,
        stream(*(event(content=c) for c in streamed), event("stop"), "[DONE]"),
        [],
        unstreamed,
    )


def cut(draw, whole):
    places = sorted(draw(st.lists(st.integers(0, len(whole)), max_size=6)))
    return [whole[start:end] for start, end in itertools.pairwise([0, *places, len(whole)])]


def any_cutting(draw, calls):
    """The calls as a valid stream: interleaved, grouped into events and cut into bytes anyhow."""
    queues = [
        [piece(index, name=part) for part in cut(draw, name) if part]
        + [piece(index, arguments=part) for part in cut(draw, arguments)]
        for index, (name, arguments) in enumerate(calls)
    ]
    turns = draw(st.permutations([queue for queue in queues for _ in queue]))
    events = [event(role="assistant", content=None)]
    events += (event(tool_calls=group) for group in cut(draw, [queue.pop(0) for queue in turns]))
    events[-1]["choices"][0]["finish_reason"] = "tool_calls"
    events += [{"choices": [], "usage": {}}] * draw(st.integers(0, 1))
    style = {"ensure_ascii": draw(st.booleans()), "indent": draw(st.sampled_from([None, 0]))}
    field = draw(st.sampled_from(["data: ", "data:", ": ping\ndata: ", "event: message\ndata: "]))
    text = draw(st.sampled_from(["", "\ufeff", ": hello\n\n"])) + "".join(
        "".join(f"{field}{line}\n" for line in data.split("\n")) + "\n"
        for data in [*(json.dumps(item, **style) for item in events), "[DONE]"]
    )
    return cut(draw, text.replace("\n", draw(st.sampled_from(["\n", "\r\n", "\r"]))).encode())


@shares_a_server
@given(st.data())
def test_whole_calls_pass_however_the_stream_is_cut(server, send, data):
    serve(server, any_cutting(data.draw, CALLS))
    expected = [{"name": name, "arguments": json.loads(arguments)} for name, arguments in CALLS]
    tally = send(json.dumps(chat(expect={"tool_calls": expected}), ensure_ascii=False)[1:-1])
    assert passed(tally)
    assert (tally.rounds, tally.requests, tally.completed) == (1, 2, 2)


DAMAGED = {
    "first dropped": CALLS[1:],
    "second dropped": CALLS[:1],
    "no arguments": [("station", ""), CALLS[1]],
    "call doubled": [*CALLS, CALLS[1]],
    "arguments doubled": [("station", CALLS[0][1] * 2), CALLS[1]],
    "name doubled": [("stationstation", CALLS[0][1]), CALLS[1]],
    "no name": [("", CALLS[0][1]), CALLS[1]],
    "arguments cut short": [CALLS[0], ("weather", CALLS[1][1][:-1])],
    "a value changed": [CALLS[0], ("weather", CALLS[1][1].replace("1", "true"))],
    "swapped": CALLS[::-1],
}


@pytest.mark.parametrize("damage", DAMAGED)
@settings(shares_a_server, max_examples=15)
@given(st.data())
def test_damaged_calls_fail_however_the_stream_is_cut(server, send, damage, data):
    serve(server, any_cutting(data.draw, DAMAGED[damage]))
    tally = send(CHAT)
    assert message(tally).startswith("streamed: ")
    assert (tally.wrong_rounds, tally.failures) == (1, 1)


def test_the_message_names_the_call_that_lost_its_arguments(server, send):
    serve(server, stream_of(piece(0, "station", ""), piece(1, *CALLS[1])))
    assert message(send(CHAT)) == "streamed: tool call 1 (station) never got its arguments"


def test_arguments_agree_as_json_not_as_text(server, send):
    respelled = json.dumps(json.loads(CALLS[1][1]), indent=2)
    serve(server, stream_of(piece(0, *CALLS[0]), piece(1, "weather", respelled)))
    assert passed(send(CHAT))


def test_calls_without_an_index_are_told_apart_by_id(server, send):
    pieces = [piece(0, "station"), piece(0, arguments=CALLS[0][1]), piece(1, *CALLS[1])]
    serve(server, stream_of(*(one | {"index": None} for one in pieces)))
    assert passed(send(CHAT))


def test_a_call_that_loses_its_id_fails(server, send):
    serve(server, stream_of(piece(0, *CALLS[0]) | {"id": None}, piece(1, *CALLS[1])))
    assert "tool call 1 has no id" in message(send(CHAT))


def test_two_replies_that_agree_must_still_be_the_expected_ones(server, send):
    serve(server, stream_of(piece(0, *CALLS[0])), calls=CALLS[:1])
    tally = send(chat(expect={"tool_calls": [{"name": "station"}, {"name": "weather"}]}))
    assert 'expected ["station", "weather"] but got ["station"]' in message(tally)
    assert tally.failures == 2


def test_a_stream_that_ends_at_any_earlier_byte_fails(server, prepared):
    body = stream_of(piece(0, "f", "{}"))
    probe = prepared(CHAT)
    for end in range(len(body.rstrip())):
        serve(server, body[:end], calls=[("f", "{}")])
        assert probe.send(server.target, 1).failures == 1, body[:end]
    serve(server, body.rstrip(), calls=[("f", "{}")])
    assert passed(probe.send(server.target, 1))


def test_an_early_end_is_a_wrong_reply_only_if_the_server_meant_to_end_there(server, send):
    start = stream(event(content="hi"))
    serve(server, start, [], "hi")
    assert send(CHAT).wrong_rounds == 1
    whole = server.script
    server.script = lambda seen: head() + start if b'"stream":true' in seen.body else whole(seen)
    tally = send(CHAT)
    assert message(tally) == "streamed: the stream ended early, without a finish_reason"
    assert (tally.wrong_rounds, tally.completed) == (0, 1)


def test_done_may_be_waived_but_not_the_finish_reason(server, send):
    serve(server, stream(event("stop", content="hi")), [], "hi")
    assert "without [DONE]" in message(send(CHAT))
    assert passed(send(chat(needs_done=False)))
    serve(server, stream(event(content="hi"), "[DONE]"), [], "hi")
    assert "without a finish_reason" in message(send(chat(needs_done=False)))


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (stream({"error": {"message": "engine dead"}}, "[DONE]"), "engine dead"),
        (b"event: error\ndata: engine dead\n\n", "engine dead"),
        (stream(event("abort", content="hi"), "[DONE]"), "gave up"),
        (stream("{oops"), "an event is not JSON"),
        (stream({"choices": [{"delta": {"content": 5}}]}), "not a chat completion"),
        (b'{"choices": []}', "expected events"),
    ],
)
def test_a_stream_that_is_no_answer_fails(server, send, body, complaint):
    serve(server, body, [], "hi")
    assert complaint in message(send(CHAT))


def test_free_text_must_agree_only_on_request(server, send):
    same = chat(expect={"same_content": True, "content_contains": "Hi", "finish_reason": "stop"})
    serve_text(server, "Hi you", "Hi there")
    assert passed(send(CHAT))
    assert 'expected the content "Hi you" but got "Hi there"' in message(send(same))
    serve_text(server, "Hi 🚆", ["Hi \ud83d", "\ude86"])
    assert passed(send(same))
    serve_text(server, "Hi", [])
    assert "differs from the unstreamed reply" in message(send(CHAT))


@pytest.mark.parametrize(
    ("streamed", "complaint"),
    [
        ('{"age": "7"}', "does not fit the schema at $.age: '7' is not of type 'integer'"),
        ('{"age": 7', "the content is not JSON"),
        ('{"age": NaN}', "the content is not JSON"),
    ],
)
@pytest.mark.libraries
def test_structured_output_must_fit_the_requests_schema(server, send, streamed, complaint):
    serve_text(server, '{"age": 7}', '{"age": 8}')
    assert passed(send(structured(SCHEMA)))
    serve_text(server, '{"age": 7}', streamed)
    assert complaint in message(send(structured(SCHEMA)))


@pytest.mark.libraries
def test_a_strict_tools_arguments_must_fit_its_parameters(server, send):
    serve(server, stream_of(piece(0, *CALLS[0])), calls=CALLS[:1])
    function = {"name": "station", "parameters": SCHEMA}
    assert passed(send(chat({"tools": [{"function": function}]})))
    strict = chat({"tools": [{"function": function | {"strict": True}}]})
    assert "'age' is a required property" in message(send(strict))


@pytest.mark.libraries
def test_a_schema_is_checked_beforehand_and_never_fetched(prepared):
    with pytest.raises(BadInput, match="schema is not valid"):
        prepared(structured({"type": "thing"}))
    elsewhere = ScriptedServer()
    with pytest.raises(BadInput, match="which is not in it"):
        prepared(structured({"items": {"$ref": f"http://127.0.0.1:{elsewhere.port}/s.json"}}))
    elsewhere.stop()
    assert elsewhere.seen == []


def test_stream_options_go_only_with_the_stream(server, send):
    send(chat({"stream": True, "stream_options": {"include_usage": True}}))
    assert [seen.path for seen in server.seen] == ["/v1/chat/completions"] * 2
    bodies = [json.loads(seen.body) for seen in server.seen]
    assert [(b["stream"], "stream_options" in b) for b in bodies] == [(False, False), (True, True)]
