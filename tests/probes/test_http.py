import gzip
import hashlib
import itertools
import json
import subprocess
import sys
import threading
import time
import zlib

import pytest

from fork.errors import BadInput
from fork.limits import MIB
from tests.probes.scripted import ScriptedServer, chunked, config_with, head, message, passed, reply

GET = "http: {path: /}\n"
DOCUMENT = {"ok": True, "count": 1, "items": [{"n": 2}, {"n": 2}], "text": "héllo"}


def expecting(expect):
    return f"http: {{path: /, expect: {{{expect}}}}}"


@pytest.mark.libraries
@pytest.mark.parametrize(
    "expect",
    [
        "",
        "status: [200, 204]",
        "headers: {Content-Type: application/json, content-encoding: null}",
        "body_contains: [count, items], body_matches: 'count.: \\d'",
        "json: {$.ok: true, $.count: 1.0, $.text: héllo}",
        "json: {'$.items[*].n': 2, '$..n': [2, 2], '$.errors[*]': []}",
        "json: {'$.items[0,1].n': [2, 2], '$.items[1:].n': [2], '$.items[?@.n > 2]': []}",
    ],
)
def test_a_right_reply_passes(server, send, expect):
    server.script = reply(DOCUMENT, content_type="application/json; charset=utf-8")
    tally = send(expecting(expect), rounds=3)
    assert passed(tally)
    assert (tally.rounds, tally.requests, tally.completed) == (3, 3, 3)


@pytest.mark.libraries
@pytest.mark.parametrize(
    ("expect", "complaint"),
    [
        ("status: 201", "expected status 201, got 200"),
        ("headers: {etag: x}", "but it is absent"),
        ("headers: {content-type: null}", "expected no header content-type"),
        ("headers: {content-type: application/js}", 'but got "application/json"'),
        ("body: ok", 'expected the body "ok"'),
        ("body_contains: [count, missing]", 'to contain "missing"'),
        ("body_matches: ^count", 'to match "^count"'),
        ("json: {$.ok: 1}", "$.ok: expected 1 but got true"),
        ("json: {$.gone: null}", "$.gone: expected null but it is not in"),
        ("json: {'$.items[0]': {n: 3}}", "expected 3 at $.n but got 2"),
        ("json: {'$.items[*].m': 2}", "but it is not in"),
        ("json: {$.count: [1]}", "expected [1] but got 1"),
        ("""json: {"$['a*,b:..?']": []}""", "but it is not in"),
    ],
)
def test_a_wrong_reply_is_a_completed_failure(server, send, expect, complaint):
    server.script = reply(DOCUMENT, content_type="application/json")
    tally = send(expecting(expect), rounds=2)
    assert complaint in message(tally)
    assert (tally.wrong_rounds, tally.completed, len(tally.examples)) == (2, 2, 1)


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        (b"", "closed the connection without a reply"),
        (b"SSH-2.0\r\n", "not HTTP"),
        (head(content_length=10) + b"short", "ended early"),
        (b"HTTP/1.1 200 OK\r\n", "ended early"),
        (b"HTTP/1.1 200 OK\r\nContent-Le", "ended early"),
        (head(transfer_encoding="chunked") + b"2\r\nok\r\n", "ended early"),
        (head(transfer_encoding="chunked") + b"-5\r\nok\r\n0\r\n\r\n", "ended early"),
    ],
)
def test_a_reply_that_is_not_whole_never_counts_as_wrong(server, send, script, complaint):
    server.script = script
    tally = send(GET)
    assert complaint in message(tally)
    assert (tally.wrong_rounds, tally.completed, tally.examples[0].completed) == (0, 0, False)


@pytest.mark.parametrize("alive", [True, False])
def test_a_reply_without_a_length_is_whole_only_if_the_server_lives(server, send, alive):
    server.script, server.alive = head() + b"hal", alive
    tally = send(expecting("body: half"))
    assert (tally.failed_rounds, tally.wrong_rounds) == (1, int(alive))


def test_the_request_goes_as_written(server, send):
    send("http: {method: post, path: '/a/../b c/é?x=%20', headers: {X-A: b}, json: {no: no}}")
    [seen] = server.seen
    assert (seen.method, seen.path) == ("POST", "/a/../b%20c/%C3%A9?x=%20")
    assert (seen.headers["x-a"], seen.headers["content-type"]) == ("b", "application/json")
    assert json.loads(seen.body) == {"no": "no"}


def test_a_body_file_is_sent_byte_for_byte_and_bound_by_digest(server, prepared, tmp_path):
    data = b"\xef\xbb\xbf${HOME}\r\n" + bytes(range(256)) * 4000
    (tmp_path / "upload.bin").write_bytes(data)
    probe = prepared("http: {method: PUT, path: '/up?x=1', body_file: ./upload.bin}")
    assert probe.files == {"upload.bin": hashlib.sha256(data).hexdigest()}
    assert probe.paths == ["/up"]
    assert passed(probe.send(server.target, 1))
    assert server.seen[0].body == data


def test_neither_a_redirect_nor_a_proxy_takes_a_request_elsewhere(server, send, monkeypatch):
    elsewhere = ScriptedServer()
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{elsewhere.port}")
    monkeypatch.setenv("no_proxy", "")
    server.script = reply(status=302, location=f"http://127.0.0.1:{elsewhere.port}/")
    assert message(send(GET)) == "expected status 2xx, got 302"
    elsewhere.stop()
    assert elsewhere.seen == []


def test_interim_replies_are_passed_over(server, send):
    server.script = head(100) + head(103, link="</a.css>") + reply(b"ok")
    assert passed(send(expecting("body: ok")))


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("gzip", gzip.compress(b"he", mtime=0) + gzip.compress(b"llo", mtime=0)),
        ("deflate", zlib.compress(b"hello")),
        ("deflate", zlib.compress(b"hello", wbits=-15)),
    ],
)
def test_a_compressed_body_is_read(server, send, encoding, body):
    server.script = reply(body, content_encoding=encoding)
    assert passed(send(expecting("body: hello")))


@pytest.mark.parametrize("body", [b"plain", gzip.compress(b"hello", mtime=0)[:-4]])
def test_a_damaged_compressed_body_is_wrong(server, send, body):
    server.script = reply(body, content_encoding="gzip")
    assert "not valid gzip" in message(send(GET))


@pytest.mark.parametrize("size", [64 * MIB, 64 * MIB + 1])
@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_a_reply_may_hold_64_mib_once_decompressed(server, send, size, encoding):
    body = gzip.compress(bytes(size), 1) if encoding == "gzip" else bytes(size)
    server.script = reply(body, content_encoding=encoding)
    refusals = [example.message for example in send(GET).examples]
    assert refusals == ["the reply is over the limit of 64 MiB"] * (size > 64 * MIB)


def test_spread_tells_events_that_come_one_by_one_from_a_held_back_stream(server, send):
    def slowly(pieces):
        for piece in pieces:
            yield piece
            time.sleep(0.4)

    server.script = lambda _: chunked(slowly([b"data: 1\n\n", b"data: 2\n\n"]))
    assert passed(send(expecting("spread: 0.1")))
    # A compressor sends its header at once, and holds back the rest.
    packed = gzip.compress(b"data: 1\n\ndata: 2\n\n")
    server.script = lambda _: chunked(slowly([packed[:10], packed[10:]]), content_encoding="gzip")
    assert "spread over 0.1 s or more" in message(send(expecting("spread: 0.1")))


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nx: ", head()], ids=["headers", "body"])
def test_the_timeout_ends_a_dripping_reply(server, send, start):
    def drip(_):
        yield start
        while not server.closing.wait(0.01):
            yield b"."

    server.script = drip
    tally = send(GET + "timeout: 0.2")
    assert message(tally) == "timed out: no whole reply within 0.2 s"
    assert tally.wrong_rounds == 0


def test_sending_stops_when_the_server_keeps_hanging(server, send):
    server.script = server.hang
    tally = send(GET + "timeout: 0.05", rounds=1000)
    assert tally.rounds == 3


def test_sending_stops_when_the_server_is_dead(server, send):
    server.script, server.alive = b"", False
    tally = send(GET, rounds=1000)
    assert tally.rounds == 1


def test_concurrency_keeps_that_many_requests_open(server, send):
    together = threading.Barrier(8, timeout=20)
    server.script = lambda _: reply(together.wait())
    tally = send(GET + "concurrency: 8", rounds=24)
    assert passed(tally)
    assert (tally.rounds, len(server.seen)) == (24, 24)


@pytest.mark.parametrize(
    ("script", "shown"),
    [
        (reply(b"x" * 999 + b"bad dim" + b"x" * 999, status=500), 1),
        (head(content_length=99) + b"bad dim", 1),
        (reply(status=503), 1),
        (reply(b"out of memory", status=500), 0),
        (reply(b"bad dim"), 0),
    ],
)
def test_the_signature_is_sought_in_failed_replies_and_their_messages(server, send, script, shown):
    server.script = script
    assert send(GET + "signature: bad dim|got 503").signature_rounds == shown


def test_a_late_failure_with_the_signature_is_among_the_few_examples(server, send):
    numbers = itertools.count()
    server.script = lambda _: reply(next(numbers), status=500)
    tally = send(GET + "signature: ': 19$'", rounds=20)
    assert [example.shows_signature for example in tally.examples] == [False] * 5 + [True]


@pytest.mark.libraries
@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("repeat: 2", "exactly one of"),
        (GET + "command: [curl]", "exactly one of"),
        ("signature: '('\n" + GET, "not a regular expression"),
        ("signature: 'boom|'\n" + GET, "matches empty text"),
        ("xfail: true\nguards: '0001'\n" + GET, "cannot guard"),
        ("http: {path: 'http://example.com/'}", "must start with /"),
        ("http: {path: /, body: a, json: b}", "one body"),
        ("http: {path: /, headers: {'a b': c}}", "not a header's name"),
        ("chat: {request: {}, expect: {}}\nguards: '0001'", "needs `expect`"),
        (expecting("json: {ok: true}"), "write '$.ok'"),
        (expecting("status: 2000"), "<= 599"),
        ("command: []", "length >= 1"),
    ],
)
def test_a_faulty_probe_is_refused_with_its_line(lines, complaint):
    with pytest.raises(BadInput) as refused:
        config_with(lines)
    assert complaint in refused.value.message
    assert refused.value.line == (4 if "exactly" in complaint else 5)


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("http: {path: /, body_file: gone.bin}", "'gone.bin' does not exist"),
        ("http: {path: /, body_file: ../x}", "not inside the overlay"),
        (expecting("json: {'$.a[': 1}"), "is not a JSONPath"),
    ],
)
@pytest.mark.libraries
def test_prepare_refuses_what_could_not_be_sent(prepared, lines, complaint):
    with pytest.raises(BadInput, match=f"probe p: .*{complaint}"):
        prepared(lines)


def test_preparing_loads_no_heavy_library():
    code = "import sys, fork.gate.probes.kinds; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"httpx", b"jsonschema", b"jsonpath_rfc9535", b"asyncio"} & set(loaded.split())
