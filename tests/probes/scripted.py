"""A real server whose every byte a test chooses, and probes written as in fork.yaml."""

import contextlib
import json
import socketserver
import textwrap
import threading
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from fork.gate.http.endpoint import Endpoint
from fork.gate.probes.protocol import Target
from fork.overlay.config.file import ConfigFile


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


def reply(body=b"", status=200, **headers):
    """A whole reply. A body that is not bytes is sent as JSON."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return head(status, content_length=len(body), **headers) + body


def head(status=200, **headers):
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} Status\r\n{lines}\r\n".encode()


def chunked(pieces, **headers):
    yield head(transfer_encoding="chunked", **headers)
    yield from (b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces if piece)
    yield b"0\r\n\r\n"


class ScriptedServer(socketserver.ThreadingTCPServer):
    """`script` is bytes, or a function from a request to bytes or to several pieces of them."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.seen, self.alive = reply(), [], True
        self.closing = threading.Event()
        self.port = self.server_address[1]
        self.target = Target(Endpoint("127.0.0.1", self.port), None, lambda: self.alive)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def hang(self, _request):
        self.closing.wait(30)
        return b""

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = Seen(self.command, self.requestline.split()[1], headers, body)
        self.server.seen.append(seen)
        script = self.server.script
        pieces = script(seen) if callable(script) else script
        with contextlib.suppress(OSError):
            for piece in [pieces] if isinstance(pieces, bytes) else pieces:
                self.wfile.write(piece)

    do_GET = do_HEAD = do_POST = do_PUT = answer


def config_with(probe):
    """`probe` is its lines in fork.yaml, which start on line 5, or the same as a dict."""
    if isinstance(probe, dict):
        probe = "\n".join(f"{key}: {json.dumps(value)}" for key, value in probe.items())
    lines = textwrap.indent(textwrap.dedent(probe).strip(), "    ")
    text = f"upstream: {{url: u, tag: v1}}\ngate:\n  probes:\n  - name: p\n{lines}\n"
    return ConfigFile(text.encode()).config


def message(tally):
    assert tally.failed_rounds == tally.rounds > 0
    return tally.examples[0].message


def passed(tally):
    assert tally.examples == []
    return tally.failed_rounds == tally.failures == 0 and tally.completed > 0
