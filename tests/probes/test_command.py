import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fork.errors import BadInput
from fork.gate.decide.probe_outcome import warning
from fork.gate.probes.command.proxy import Counts, ReplyWatcher
from tests.probes.scripted import head, message, passed, reply
from tests.support.repo import write_files

FETCH = (
    "import sys, urllib.request; get = lambda path: urllib.request.urlopen(sys.argv[1] + path)\n"
)
# Leaves a child behind, which holds the write end of a named pipe for as long as it lives.
LEAVES_A_CHILD = "import subprocess; subprocess.Popen(['sleep', '60'], stdout=open('pipe', 'w'))\n"


def python(code, **more):
    return {"command": [sys.executable, "-c", FETCH + code, "{url}"], **more}


@pytest.fixture
def child_is_gone(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen(["cat", tmp_path / "pipe"]) as reader:
        yield lambda: reader.wait(20) == 0
        reader.kill()


def test_requests_are_counted_as_they_pass(server, send, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.port}")
    monkeypatch.setenv("no_proxy", "")
    server.script = reply(b"x" * 1_000_000)
    tally = send(python("for path in '/a', '/b': assert len(get(path).read()) == 10**6"), rounds=2)
    assert passed(tally)
    assert (tally.rounds, tally.requests, tally.completed) == (2, 4, 4)
    assert [seen.path for seen in server.seen] == ["/a", "/b"] * 2


def test_placeholders_and_secrets_are_filled_in(server, prepared, tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "hunter2")
    words = ["{url}", "{port}", "{tree}", "{overlay}", "${KEY}", "{other}"]
    code = "get('/'); assert sys.argv[1].endswith(sys.argv[2]); sys.exit(' '.join(sys.argv[3:]))"
    probe = prepared({"command": [sys.executable, "-c", FETCH + code, *words]})
    tally = probe.send(server.target._replace(tree=Path("/t")), 1)
    assert message(tally) == f"the command exited with 1: /t {tmp_path} ${{KEY}} {{other}}"
    with pytest.raises(BadInput, match="only the process runtime"):
        probe.send(server.target, 1)


@pytest.mark.parametrize(
    ("probe", "complaint"),
    [
        (python("print('all 100 requests passed')"), "exited with 0 without sending anything"),
        (python("sys.exit('boom')"), "exited with 1 without sending anything"),
        (
            python("import socket; socket.create_connection(('127.0.0.1', sys.argv[1][17:]))"),
            "without sending anything",
        ),
        ({"command": ["./boom", "{url}"]}, "could not start"),
    ],
)
def test_a_command_that_sent_nothing_neither_passes_nor_shows_the_bug(send, probe, complaint):
    tally = send(probe | {"signature": "boom"})
    assert complaint in message(tally)
    assert (tally.requests, tally.wrong_rounds, tally.signature_rounds) == (0, 0, 0)


@pytest.mark.parametrize(
    ("script", "code", "wrong"),
    [
        (reply(status=500), "get('/')", 1),
        (b"", "get('/')", 0),
        (b"", "try: get('/')\nexcept OSError: pass", 0),
        (reply(), "get('/'); import os; os.kill(os.getpid(), 9)", 0),
    ],
)
def test_a_failure_is_a_wrong_reply_only_if_the_server_answered(server, send, script, code, wrong):
    server.script = script
    tally = send(python(code, signature="Error 500"))
    assert (tally.failed_rounds, tally.wrong_rounds, tally.signature_rounds) == (1, wrong, wrong)


def test_a_command_that_only_asks_whether_the_server_is_up_guards_nothing(server, prepared):
    target = server.target._replace(ready_path="/health")
    assert passed(prepared(python("get('/health')")).send(target, 1))
    assert passed(prepared(python("get('/health'); get('/a')", guards="1")).send(target, 1))
    tally = prepared(python("get('/health')", guards="1")).send(target, 1)
    assert "asked only for ready.path" in message(tally)


@pytest.mark.parametrize(
    ("paths", "warns"),
    [
        (["/500", "/503"], True),
        (["/200", "/500"], True),
        (["/500", "/404"], False),
        (["/200"], False),
    ],
)
def test_a_command_that_passes_on_nothing_but_5xx_draws_a_warning(server, prepared, paths, warns):
    server.script = lambda seen: head(100) + reply(status=int(seen.path[1:]))
    probe = prepared(python(f"for path in {paths}:\n try: get(path)\n except OSError: pass"))
    tally = probe.send(server.target._replace(ready_path="/200"), 2)
    assert passed(tally)
    assert ("every reply was a 5xx, in 2 of 2 rounds" in (warning(tally) or "")) == warns


def test_each_reply_on_a_connection_that_stays_open_is_heard():
    counts = Counts()
    watcher = ReplyWatcher(counts)
    for status in (500, 200, 502):
        watcher.asked(b"POST / HTTP/1.1\r\nExpect: 100-continue\r\n\r\n", is_to_ready_path=False)
        watcher.answered(head(100))
        watcher.asked(b"the body", is_to_ready_path=False)
        for byte in reply(b"text", status):
            watcher.answered(bytes([byte]))
    watcher.finish()
    assert counts == Counts(server_errors=2, other_replies=1)


def test_the_files_that_a_command_names_are_bound(prepared, tmp_path):
    named = ["api.hurl", "body.json", "run.sh", "suite/test_a.py", "two words"]
    others = ["out.txt", "other", "suite/__pycache__/a.pyc"]
    write_files(tmp_path, dict.fromkeys(named + others, "text"))
    words = ["{overlay}/api.hurl", "--data=@body.json", "./run.sh > out.txt", "suite", "two words"]
    probe = prepared({"command": ["tool", *words, "{overlay}", "/bin/sh", "x" * 5000]})
    assert sorted(probe.files) == named


def test_no_process_outlives_a_pass(send, child_is_gone):
    assert passed(send(python(LEAVES_A_CHILD + "get('/')")))
    assert child_is_gone()


def test_no_process_outlives_a_timeout(server, send, child_is_gone):
    server.script = server.hang
    tally = send(python(LEAVES_A_CHILD + "get('/')", timeout=2))
    assert "timed out after 2 s" in message(tally)
    assert tally.wrong_rounds == 0
    assert child_is_gone()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_us(server, tmp_path, child_is_gone, ending):
    server.script = server.hang
    program = f"""
import pathlib, signal
from fork.gate.probes import kinds, protocol
from fork.overlay.config.probes import Probe
signal.signal(signal.SIGINT, signal.default_int_handler)
probe = kinds.prepare(Probe("p", **{python(LEAVES_A_CHILD + "get('/')")!r}), pathlib.Path())
probe.send(protocol.Target(protocol.Endpoint("127.0.0.1", {server.port}), None, lambda: True), 1)
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as sender:
        while not server.seen and sender.poll() is None:
            time.sleep(0.01)
        sender.send_signal(ending)
        assert sender.wait(20) == -ending
    assert child_is_gone()
