"""A very small upstream server with two bugs, and a fork of it that carries both fixes.

v1    both bugs
v1.1  the same
v2    the price is fixed
v2.1  that fix is still in history, but another change brings the bug back
v3    both are fixed
"""

import shutil
import sys

import yaml

from tests.support.cli import fork, write_overlay
from tests.support.repo import Repo, contents

PRICE, NAME = "0001-price.patch", "0002-name.patch"

MAIN = """\
import os, socketserver, sys, time
from shop import name, price, quirks

def happens(what):
    '''Tests make things go wrong from outside the overlay, as a machine would.'''
    return os.path.exists(os.path.join(os.environ.get("WEATHER", "/none"), what))

class Handler(socketserver.StreamRequestHandler):
    count, hung, asked = 0, False, set()

    def handle(self):
        words = self.rfile.readline().split()
        while self.rfile.readline().strip():
            pass
        if words[:1] == [b"OPTIONS"] and os.environ.get("ONLY_GET"):
            self.rfile.read()
        elif words[1:2] == [b"/error"]:
            self.wfile.write(b"HTTP/1.0 500 Oops\\r\\n\\r\\n")
        elif words:
            body = self.answer(words[1].decode().partition("?")[0]).encode()
            self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + body)

    def answer(self, path):
        if Handler.hung:
            time.sleep(60)
        Handler.asked.add(path)
        if path == "/item":
            return "in" if "/stock" in Handler.asked else "out"
        if path == "/price":
            Handler.count += 1
            is_buggy = price.TOTAL != 3 or quirks.ROUNDS_DOWN or happens("price")
            is_buggy = is_buggy and "/warm" not in Handler.asked and not is_spared
            if not is_buggy or Handler.count % int(os.environ.get("EVERY", 1)):
                return "3"
            print("total is off", flush=True)
            if os.environ.get("FATAL"):
                os._exit(3)
            return "3" if os.environ.get("QUIET") else "2"
        if path == "/die":
            print("out of memory", flush=True)
            os._exit(9)
        Handler.hung = path == "/hang"
        if path == "/wait" and happens("stall"):
            open(os.path.join(os.environ["WEATHER"], "stalled"), "w").close()
            deadline = time.time() + 60
            while not happens("go") and time.time() < deadline:
                time.sleep(0.05)
        if path == "/file":
            return open(os.environ["FILE"]).read()
        if path == "/shm":
            return str(os.statvfs("/dev/shm").f_blocks * os.statvfs("/dev/shm").f_frsize)
        return {"/name": name.TEXT, "/env": os.environ.get("WORD", "")}.get(path, "ok")

is_spared = os.environ.get("FEATURE") == "off"
if os.environ.get("STRIKES"):  # a cycle of boots, such as yn, counted for each arm
    build = os.path.basename(os.path.dirname(os.getcwd()))
    with open(os.path.join(os.environ["WEATHER"], build), "a") as boots:
        is_spared = os.environ["STRIKES"][boots.tell() % len(os.environ["STRIKES"])] == "n"
        boots.write(".")
if os.environ.get("AT_BOOT") and price.TOTAL != 3:
    sys.exit(os.environ["AT_BOOT"])
print("listening in", os.getcwd(), "with", os.environ.get("WORD"), flush=True)
address = os.environ.get("HOST", "127.0.0.1"), int(sys.argv[1])
socketserver.TCPServer.allow_reuse_address = True
socketserver.TCPServer(address, Handler).serve_forever()
"""


def probe(name, path, body, **more):
    return {"name": name, "http": {"path": path, "expect": {"body": body}}, **more}


def price_probe(**more):
    return probe("price", "/price", "3", guards="0001") | more


def name_probe(**more):
    return probe("name", "/name", "Shop", guards="0002") | more


def general_probe(**more):
    return probe("general", "/any", "ok") | more


class Upstream(Repo):
    def __init__(self, path):
        super().__init__(path)
        first = {"__main__": MAIN, "price": "TOTAL = 2\n", "name": 'TEXT = "shop"\n'}
        files = {f"shop/{name}.py": text for name, text in first.items()}
        self.commit("Start", files | {"shop/quirks.py": "ROUNDS_DOWN = False\n"}, tag="v1")
        self.commit("Add notes", {"docs/NOTES": "notes\n"}, tag="v1.1")
        price = self.commit("Add up", {"shop/price.py": "TOTAL = 3\n"}, tag="v2")
        self.commit("Round down", {"shop/quirks.py": "ROUNDS_DOWN = True\n"}, tag="v2.1")
        self.commit("Round to the nearest", {"shop/quirks.py": "ROUNDS_DOWN = None\n"})
        name = self.commit("Spell the name", {"shop/name.py": 'TEXT = "Shop"\n'}, tag="v3")
        self.patches = {PRICE: (self.patch(price), price), NAME: (self.patch(name), name)}


class Fork:
    """An overlay at v1. Calling it runs a `fork` command there."""

    def __init__(self, folder, upstream, patches, probes, config=(), **gate):
        self.root, self.weather = folder / "fork", folder / "weather"
        self.weather.mkdir(parents=True)
        gate["env"] = {"WEATHER": str(self.weather)} | gate.get("env", {})
        usual = {
            "runtime": "process",
            "command": [sys.executable, "-S", "-m", "shop", "{port}"],
            "ready": {"path": "/health", "timeout": 30},
            "probes": probes,
        }
        if not isinstance(patches, dict):
            patches = {name: upstream.patches[name] for name in patches}
        write_overlay(self.root, upstream.path, "v1", patches, gate=usual | gate, **dict(config))

    def __call__(self, *arguments, expect=0):
        return fork(self.root, *arguments, expect=expect)

    def copy_to(self, folder):
        other = object.__new__(Fork)
        other.root, other.weather = folder, self.weather
        shutil.copytree(self.root, folder, ignore=shutil.ignore_patterns(".fork"))
        return other

    def gate(self, *arguments, expect=0):
        """Arms run side by side, unless `arguments` say otherwise: they mostly wait."""
        return Gated(self("gate", "--jobs=4", *arguments, "--json", expect=expect))

    def configure(self, **gate):
        path = self.root / "fork.yaml"
        config = yaml.safe_load(path.read_text())
        config["gate"] |= gate
        path.write_text(yaml.safe_dump(config, sort_keys=False))

    def edit(self, name, old, new):
        path = self.root / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def refuses(self, *arguments, saying, expect=1):
        before = contents(self.root)
        text = self(*arguments, expect=expect).text
        assert saying in text
        assert contents(self.root) == before

    @property
    def series(self):
        return (self.root / "series").read_text().splitlines()

    def events(self, kind):
        return [e for e in self("ledger", "--json").json["events"] if e["kind"] == kind]


class Gated:
    def __init__(self, ran):
        self.json, self.text = ran.json, ran.err
        self.verdicts = {patch["name"]: patch["verdict"] for patch in self.json.get("patches", ())}
        self.arms = {arm["name"]: arm for arm in self.json.get("arms", ())}

    def boots(self, arm):
        return {p["name"]: p["boots"] for p in self.arms[arm]["probes"]}

    def requests(self, arm):
        return {p["name"]: (p["requests"], p["failures"]) for p in self.arms[arm]["probes"]}
