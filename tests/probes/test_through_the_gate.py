"""What the gate must hand to its probes."""

import sys

from tests.support.cli import fork, write_overlay
from tests.support.repo import contents

SERVER = """\
import http.server, os, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/health" else 500)
        self.end_headers()
        self.wfile.write(b"." * 90 + os.environ["TOKEN"].encode() + b"." * 300)
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
ASK = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1]).read()"


def test_probes_know_the_ready_path_and_the_servers_secrets(upstream, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "hush-0123456789-0123456789")
    upstream.commit("Serve", {"server.py": SERVER}, tag="v1")
    patch = upstream.patch(upstream.commit("Add a note", {"note": "text\n"}))
    boot_only = [sys.executable, "-c", ASK, "{url}/health"]
    gate = {
        "runtime": "process",
        "command": [sys.executable, "server.py", "{port}"],
        "env": {"TOKEN": "${TOKEN}"},
        "ready": {"path": "/health"},
        "probes": [
            {"name": "echo", "repeat": 1, "http": {"path": "/"}},
            {"name": "boot", "repeat": 1, "guards": "0001", "command": boot_only},
        ],
    }
    patches = {"0001-note.patch": (patch, "none")}
    overlay = write_overlay(tmp_path / "overlay", upstream.path, "v1", patches, gate=gate)

    said = fork(overlay, "gate", expect=1).text

    assert "asked only for ready.path" in said
    assert "${TOKEN}" in said
    assert "hush" not in said + str(contents(overlay))
