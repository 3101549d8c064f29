"""An error inside a stream fails every kind of probe, unless the probe asks for that error."""

import gzip
import json

import pytest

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
    (LINES, b'{"error": "engine died"}\n'),
    ("application/json", b'{"text": "hi"}\r\n{"error": "engine died"}\r\n'),
]
HEALTHY = [
    (EVENTS, b'data: {"error": null}\n\ndata: {"error": false}\n\ndata: {"error": 0.25}\n\n'),
    (EVENTS, b"data: error\n\n: error\n\nevent: error-rate\ndata: 0\n\n"),
    (EVENTS, stream(event(content='event: error\ndata: {"error": "x"}'), {"a": {"error": "x"}})),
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


@pytest.mark.parametrize(
    ("expect", "is_named"),
    [
        ({"body_contains": "engine died"}, True),
        ({"body_contains": ["hi", 'data: {"error"']}, True),
        ({"body_matches": r"(?s)hi.*\bengine\s+\w+"}, True),
        ({"body": DIED.decode()}, True),
        ({"status": 200}, False),
        ({"body_contains": ["data:", "message", "[DONE]", "hi"]}, False),
        ({"body_matches": "(?s)data: .+"}, False),
    ],
)
def test_a_probe_may_expect_the_error_by_naming_it(server, send, expect, is_named):
    server.script = reply(DIED, content_type=EVENTS)
    assert send(expecting(expect)).failed_rounds == (not is_named)


def test_neither_an_echo_nor_a_status_nor_another_error_names_it(server, send):
    server.script = reply(stream({"error": "cannot say hello"}), content_type=EVENTS)
    assert "cannot say" in message(send(expecting({"body_contains": "hello"}, "/?say=hello")))
    server.script = reply(DIED, status=500, content_type=EVENTS)
    assert "in the stream" in message(send(expecting({"status": 500})))
    server.script = reply(DIED + stream({"error": "disk full"}), content_type=EVENTS)
    assert "disk full" in message(send(expecting({"body_contains": "engine died"})))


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
