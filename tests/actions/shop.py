"""A one-file server with a wrong price, and a fork of it that `fork init` gave workflows."""

import sys

import yaml

from tests.support.cli import fork
from tests.support.repo import write_files

SERVER = """\
import http.server, os, socketserver, sys
import prices

assert "FORK_GIT_TOKEN" not in os.environ

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(prices.TOTAL + {surcharge}).encode())

socketserver.TCPServer((sys.argv[2], int(sys.argv[1])), Handler).serve_forever()
"""
PATCH = "0001-total.patch"
PROBE = {"name": "total", "guards": PATCH, "http": {"path": "/", "expect": {"body": "10"}}}
PROCESS = {"runtime": "process", "command": [sys.executable, "server.py", "{port}", "127.0.0.1"]}


class Shop:
    """Pinned at v1.0. The fix is on a branch until `release` merges it."""

    def __init__(self, upstream, hub, directory="."):
        self.upstream, self.hub, self.overlay = upstream, hub, hub.person.path / directory
        files = {"server.py": SERVER.format(surcharge=0), "prices.py": "TOTAL = 9\n"}
        upstream.commit("Start", files, tag="v1.0")
        upstream.git("checkout", "-q", "-b", "fix")
        self.fix = upstream.commit("Correct the total", {"prices.py": "TOTAL = 10\n"})
        upstream.git("checkout", "-q", "main")
        self.overlay.mkdir(parents=True, exist_ok=True)
        self.fork("init", upstream.url, "v1.0")
        backport = {f"patches/{PATCH}": upstream.patch(self.fix), "series": f"{PATCH}\n"}
        write_files(self.overlay, backport | {"upstream.map": f"{PATCH} {self.fix}\n"})
        self.configure(gate=PROCESS | {"probes": [PROBE]})

    def configure(self, **sections):
        file = self.overlay / "fork.yaml"
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | sections))
        self.fork("ledger", "--update")
        self.hub.push("Set up the fork")

    def release(self, tag, files=None, *, fixed=False):
        if fixed:
            self.upstream.git("merge", "-q", "--no-edit", "fix")
        self.upstream.commit("Release", files, tag=tag)

    def fork(self, *arguments, expect=0):
        return fork(self.overlay, *arguments, expect=expect)

    def events(self, branch):
        self.hub.switch(branch)
        return self.fork("ledger", "--json").json["events"]
