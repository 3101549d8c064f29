"""An error inside a stream fails every kind of probe, unless the probe asks for that error."""

import gzip
import json

import pytest

from fork.errors import BadInput
from tests.probes.scripted import chunked, message, passed, reply
from tests.probes.test_chat import CHAT, event, serve, stream
from tests.probes.test_command import python

EVENTS, LINES = "text/event-stream", "application/x-ndjson"
DIED = b'data: {"text": "hi"}\n\ndata: {"error": {"message": "engine died"}}\n\ndata: [DONE]\n\n'
FAILING = [
    (EVENTS, DIED),
    ("text/plain", b"\xef\xbb\xbf: ping\r\n\r\n" + DIED.replace(b"\n", b"\r\n")),
    (EVENTS, b"event: error\ndata: engine died\n\n"),
    (EVENTS, b'data: {"object": "error", "message": "engine died"}\n\n'),
    (EVENTS, b'data: {"type": "error",\ndata: "message": "engine died"}\n\n'),
    (EVENTS, b'data: [DONE]\n\ndata:{"error": "engine died"}'),
    (EVENTS, b'data: 1\n\nerror: {"message": "engine died"}\n\n'),
    (EVENTS, b'data: 1\n\n{"error": "engine died"}'),
    (EVENTS, b'event: response.failed\ndata: {"detail": "engine died"}\n\n'),
    (EVENTS, stream({"type": "response.failed", "detail": "engine died"})),
    (EVENTS, stream({"type": "response.done", "response": {"error": {"message": "engine died"}}})),
    (EVENTS, stream({"response": {"status": "failed", "id": "engine died"}})),
    (EVENTS, stream({"errors": [{"message": "engine died"}]})),
    (EVENTS, stream(event("error", content="engine died"), "[DONE]")),
    (EVENTS, stream({"choices": [{}, {"text": "engine died", "finish_reason": "abort"}]})),
    (LINES, b'{"meta_info": {"finish_reason": {"type": "abort", "message": "engine died"}}}\n'),
    (LINES, b'{"error": "engine died"}\n'),
    ("application/json", b'{"text": "hi"}\r\n{"error": "engine died"}\r\n'),
]
HEALTHY = [
    (EVENTS, b'data: {"error": null}\n\ndata: {"error": false}\n\ndata: {"error": 0.25}\n\n'),
    (EVENTS, b"data: error\n\n: error\n\nevent: error-rate\ndata: 0\n\n"),
    (EVENTS, stream(event(content='event: error\ndata: {"error": "x"}'), {"a": {"error": "x"}})),
    (EVENTS, stream({"type": "response.completed", "response": {"error": None}, "errors": []})),
    (EVENTS, stream(event("length", content="abort"), {"type": ["error"], "choices": "failed"})),
    (LINES, b'{"error": null, "text": "error"}\n{"error": ""}\n'),
    ("application/json", b'{"error": "one value is no stream"}\n'),
    ("application/json", b'[\n{"error": "nor is a list"},\n{"error": "of them"}\n]'),
    ("text/plain", b": no error : \r\n" * 100),
    ("application/yaml", b"data: 1\nerror: {}\n"),
    ("text/html", b'<pre>\ndata: {"error": "an example"}\n\n</pre>'),
]


def expecting(expect, path="/"):
    return {"http": {"path": path, "expect": expect}}


def replaying(folder, body, **options):
    (folder / "t.jsonl").write_text(json.dumps({"path": "/", "response": {"body": body.decode()}}))
    return {"replay": {"file": "t.jsonl", **options}}


@pytest.fixture(params=["http", "replay", "command"])
def probe(request, tmp_path):
    kinds = {
        "http": expecting({}),
        "replay": replaying(tmp_path, DIED),
        "command": python("get('/').read()"),
    }
    return kinds[request.param]


def test_an_error_in_a_stream_is_a_wrong_reply(server, send, probe):
    for content_type, body in FAILING:
        pieces = [body[start : start + 7] for start in range(0, len(body), 7)]
        server.script = list(chunked(pieces, content_type=content_type))
        tally = send(probe | {"signature": "engine died"})
        assert (tally.wrong_rounds, tally.signature_rounds) == (1, 1), body
        assert "sent an error in the stream" in message(tally)


def test_talk_of_errors_is_no_error(server, send, probe):
    for content_type, body in HEALTHY:
        server.script = reply(body, content_type=content_type)
        assert passed(send(probe)), body


def test_compression_hides_no_error(server, send, probe):
    server.script = reply(gzip.compress(DIED), content_type=EVENTS, content_encoding="gzip")
    assert "engine died" in message(send(probe))


@pytest.mark.parametrize(
    "error", [stream({"object": "error", "message": "died"}), b"event: error\n\n"]
)
def test_a_chat_stream_that_is_otherwise_whole_fails(server, send, error):
    text, end = stream(event("stop", content="hi")), stream("[DONE]")
    for body in (text + error + end, text + end + error):
        serve(server, body, [], "hi")
        assert "sent an error in the stream" in message(send(CHAT))


def test_a_chat_probe_may_expect_the_server_to_give_up_but_not_an_error_with_it(server, send):
    probe = {"chat": CHAT["chat"] | {"expect": {"finish_reason": "abort"}}}
    whole = reply({"choices": [{"message": {"content": "hi"}, "finish_reason": "abort"}]})
    for extra, failed in (({}, 0), ({"type": "error"}, 1)):
        events = reply(stream(event("abort", content="hi") | extra, "[DONE]"))
        server.script = lambda seen, s=events: s if json.loads(seen.body)["stream"] else whole
        assert send(probe).failed_rounds == failed


@pytest.mark.parametrize(
    "expect",
    [
        {"body_contains": "engine"},
        {"body_contains": 'data: {"error"'},
        {"body_matches": r"engine\s+died"},
        {"body": DIED.decode()},
        {"status": 200},
        {"error": "hi"},
    ],
)
def test_only_asking_for_that_error_excuses_it(server, send, expect):
    server.script = reply(DIED, content_type=EVENTS)
    assert "sent an error in the stream" in message(send(expecting(expect)))


def test_each_expected_error_must_come_and_no_other(server, send):
    both = DIED + stream({"error": 'no "café" here'})
    server.script = reply(both, content_type=EVENTS)
    assert passed(send(expecting({"error": ["engine died", 'no "café"']})))
    assert "here" in message(send(expecting({"error": "engine died"})))
    server.script = reply(stream({"text": "engine died"}), content_type=EVENTS)
    assert "expected a stream with the error" in message(send(expecting({"error": "engine died"})))


@pytest.mark.parametrize("text", ["", ["died", " "], "${NOTHING}"])
def test_an_empty_error_is_refused(send, monkeypatch, text):
    monkeypatch.setenv("NOTHING", "")
    with pytest.raises(BadInput, match=r"`error` is empty|NOTHING"):
        send(expecting({"error": text}))


def test_a_recorded_error_is_expected_only_where_bodies_must_agree(server, send, tmp_path):
    server.script = reply(DIED, content_type=EVENTS)
    assert passed(send(replaying(tmp_path, DIED, bodies=True)))
    server.script = reply(stream({"n": 1, "error": "died"}), content_type=EVENTS)
    assert "died" in message(send(replaying(tmp_path, stream({"n": 1}), ignore=["$.error"])))


@pytest.mark.parametrize(("expected", "failed"), [("engine died", 0), ("too long", 1)])
def test_a_command_expects_an_error_with_a_header(server, send, expected, failed):
    server.script = reply(DIED, content_type=EVENTS)
    request = f"urllib.request.Request(sys.argv[1], headers={{'X-Expect-Error': '{expected}'}})"
    assert send(python(f"urllib.request.urlopen({request}).read()")).failed_rounds == failed
