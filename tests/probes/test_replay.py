import json
import threading

import pytest

from fork.errors import BadInput
from fork.gate.probes.replay.recording import read_recording
from tests.probes.scripted import ScriptedServer, message, passed, reply

pytestmark = pytest.mark.libraries


@pytest.fixture
def recorded(tmp_path):
    def write(*entries, name="t.jsonl", **options):
        if name.endswith(".har"):
            text = json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=1)
        else:
            text = "".join(json.dumps(entry) + "\n" for entry in entries)
        (tmp_path / name).write_text(text)
        return {"replay": {"file": name, **options}}

    return write


def entry(url, status=200, content=None, **request):
    request = {"method": "GET", "url": url, "headers": [], **request}
    return {"request": request, "response": {"status": status, "content": content or {}}}


def test_a_browsers_har_is_replayed_in_order(server, prepared, recorded):
    headers = {":authority": "a", "Host": "a", "Content-Length": "99", "X-Id": "7"}
    headers |= {"Accept-Encoding": "br, gzip, zstd", "Authorization": "old"}
    form = {
        "mimeType": "application/x-www-form-urlencoded",
        "params": [{"name": "a b", "value": "c"}],
    }
    har = recorded(
        entry(
            "https://shop.example/a?x=%2F#top",
            headers=[{"name": name, "value": value} for name, value in headers.items()],
        ),
        entry("data:image/png;base64,AAAA"),
        entry("wss://shop.example/live", status=101),
        entry("https://shop.example/cancelled", status=0),
        entry("https://fonts.example/f.woff"),
        entry("https://shop.example:8443/form", method="POST", postData=form),
        entry(
            "https://shop.example", method="PUT", postData={"text": "/wA=", "encoding": "base64"}
        ),
        name="t.har",
        host="shop.example",
        headers={"authorization": "new"},
    )
    probe = prepared(har)
    assert (list(probe.files), probe.paths) == (["t.har"], ["/a", "/form", "/"])
    tally = probe.send(server.target, 2)
    assert passed(tally)
    assert (tally.rounds, tally.requests) == (2, 6)
    assert [(seen.method, seen.path, seen.body) for seen in server.seen] == 2 * [
        ("GET", "/a?x=%2F", b""),
        ("POST", "/form", b"a+b=c"),
        ("PUT", "/", b"\xff\0"),
    ]
    sent = [
        server.seen[0].headers[name]
        for name in ("host", "x-id", "accept-encoding", "authorization")
    ]
    assert sent == [f"127.0.0.1:{server.port}", "7", "gzip", "new"]


@pytest.mark.parametrize("key", ["url", "path"])
@pytest.mark.parametrize(
    "place", ["http://{0}/a", "HTTP://u:p@{0}", "//{0}/a", "http://{0}//{0}/a", "/@{0}", "/\\{0}"]
)
def test_nothing_goes_to_the_recorded_host(server, send, recorded, key, place):
    production = ScriptedServer()
    host = f"127.0.0.1:{production.port}"
    tally = send(recorded({key: place.format(host), "headers": {"host": host}}))
    production.stop()
    assert passed(tally)
    assert (len(server.seen), production.seen) == (1, [])


def test_a_wrong_status_names_the_line(server, send, recorded):
    server.script = lambda seen: reply(status=404 if seen.path == "/gone" else 200)
    lines = [{"path": "/gone", "status": 404}, {"path": "/a?key=k", "status": 201}, {"path": "/b"}]
    tally = send(recorded(*lines), rounds=2)
    assert message(tally) == "t.jsonl:2: GET /a: expected status 201, got 200"
    assert (tally.requests, tally.failures, tally.wrong_rounds) == (6, 2, 2)


def test_concurrency_spreads_one_round_over_connections(server, send, recorded):
    together = threading.Barrier(4, timeout=20)
    server.script = lambda _: reply(together.wait())
    tally = send(recorded(*[{"path": "/"}] * 8) | {"concurrency": 4})
    assert passed(tally)
    assert (tally.rounds, tally.requests) == (1, 8)


def test_bodies_are_compared_on_request_less_the_ignored_paths(server, send, recorded):
    line = {"path": "/", "response": {"json": {"id": 1, "items": [{"at": 1, "n": 5}], "t": [1]}}}
    ignore = ["$.id", "$..at", "$.t[0]", "$.t", "$.extra"]
    server.script = reply({"items": [{"n": 5, "at": 2}], "id": 2, "t": [], "extra": 0})
    assert passed(send(recorded(line)))
    assert "expected 1 at $.id but got 2" in message(send(recorded(line, bodies=True)))
    assert passed(send(recorded(line, ignore=ignore)))
    server.script = reply({"items": [{"n": 6}]})
    assert "at $.items[0].n" in message(send(recorded(line, ignore=ignore)))


def test_a_recorded_stream_is_compared_event_by_event(server, send, recorded):
    events = 'data: {"id": 1, "text": "a"}\n\ndata: [DONE]\n\n'
    har = recorded(entry("http://h/", content={"text": events}), name="t.har", ignore=["$.id"])
    server.script = reply(events.replace("1", "2").encode(), content_type="text/event-stream")
    assert passed(send(har))
    server.script = reply(events.replace('"a"', '"b"').encode(), content_type="text/event-stream")
    assert 'expected "a" at $[0].data.text but got "b"' in message(send(har))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n \n"])
def test_json_lines_read_the_same_however_they_were_saved(
    server, send, tmp_path, encoding, newline
):
    lines = [
        '{"method": "post", "path": "/a", "body": "é\u2028"}',
        '\t{"path": "/b", "status": "200"}',
    ]
    (tmp_path / "t.jsonl").write_bytes(newline.join(lines).encode(encoding))
    assert passed(send("replay: {file: t.jsonl}"))
    assert [(seen.path, seen.body.decode()) for seen in server.seen] == [
        ("/a", "é\u2028"),
        ("/b", ""),
    ]


@pytest.mark.parametrize("size", [1, 7, 50])
def test_a_har_reads_the_same_wherever_a_read_ends(tmp_path, monkeypatch, size):
    monkeypatch.setattr("fork.gate.probes.replay.recording._READ_LENGTH", size)
    texts = ['\0\xff"' * n for n in range(1, 30)]
    entries = [entry("http://h/", postData={"text": text}, bodySize=len(text)) for text in texts]
    log = {"pages": [{"entries": [1]}], "version": 1.25, "entries": entries, "comment": None}
    lines = json.dumps({"log": log}, indent="\t").splitlines()
    (path := tmp_path / "t.har").write_bytes("\r\n".join(lines).encode("utf-16"))
    read = [(lines[line], each.request.body) for line, each in read_recording(path, "t.har")]
    assert read == [('\t\t\t\t"request": {', text.encode("latin-1")) for text in texts]


GOOD = json.dumps(entry("http://h/")).encode()


@pytest.mark.parametrize(
    ("name", "data", "line", "complaint"),
    [
        ("t.jsonl", b'{"path": "/"}\n\n{"path": \n', 3, "not valid JSON"),
        ("t.jsonl", b'{"path": "/"}\n{"path": "/caf\xe9"}', 2, "not UTF-8"),
        ("t.jsonl", b'{"pth": "/"}', 1, "needs a `path`"),
        ("t.jsonl", b'{"url": "localhost:80/a"}', 1, "needs a `path`"),
        ("t.jsonl", b'{"path": "/", "status": "fine"}', 1, "$.status"),
        ("t.jsonl", b'{"path": "/", "method": "GET /x"}', 1, "one word"),
        ("t.jsonl", b'{"path": "/", "headers": {"a": "b\\r\\nc: d"}}', 1, "cannot be sent"),
        ("t.jsonl", b'{"path": "/", "body_base64": "%"}', 1, "base64"),
        pytest.param("t.jsonl", b"[" * 1_000_000, 1, "nested too deeply", id="deep"),
        ("t.jsonl", b"\n", None, "holds no answered HTTP request"),
        ("t.har", b'{"log": {"entries": [\n%s,\n\n {"request": 5}]}}' % GOOD, 4, "$.request"),
        ("t.har", b'{"log": {"entries": [\n%s,\n' % GOOD, 2, "not valid JSON"),
        ("t.json", b'[\n{"path": "/"},\n{"path": 5}]', 3, "$.path"),
        ("t.jsonl", b'# first\n{"method": " get ", "path": "/"}\n[]', 3, "Expected `object`"),
        ("t.har", b"", None, "holds no answered HTTP request"),
        ("t.har", b'{"log": {}}', 1, "log.entries"),
    ],
)
def test_a_fault_in_a_recording_names_its_line(prepared, tmp_path, name, data, line, complaint):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(BadInput) as refused:
        prepared({"replay": {"file": name}})
    assert (refused.value.file, refused.value.line) == (name, line)
    assert complaint in refused.value.message


def test_a_body_that_was_not_recorded_cannot_be_compared(prepared, recorded):
    with pytest.raises(BadInput, match=r"t\.jsonl:2: the reply's body was not recorded"):
        prepared(recorded({"path": "/", "status": 204}, {"path": "/"}, bodies=True))
