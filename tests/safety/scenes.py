"""For each command that writes, an overlay on which it has something to write."""

import re
import sys

from tests.support.repo import contents, write_files
from tests.support.story import source

SERVER = """\
import socket, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with server.accept()[0] as client, client.makefile("rb") as request:
        while request.readline().strip():
            pass
        status = 200 if "fixed" in open("a.py").read() else 500
        client.send(b"HTTP/1.0 %d Status\\r\\n\\r\\n" % status)
"""
GATE = {
    "runtime": "process",
    "command": [sys.executable, "-S", "{overlay}/server.py", "{port}"],
    "probes": [{"name": "fixed", "guards": "0001", "repeat": 3, "http": {"path": "/fixed"}}],
}


def lay_out(story):
    story.fix("0001.patch", {"a.py": source("a", l5="fixed = True")})
    story.carry("0002.patch", {"b.py": source("b", l15="ours = 1")}, refs="none")
    story.upstream.commit("Shift", {"b.py": "import os\n" + source("b")}, tag="v2")
    story.later = story.upstream.commit("Later", {"c.py": source("c", l5="later = 1")})
    story.upstream.commit("Clash", {"b.py": source("b", l15="theirs = 1")}, tag="v3")
    page = "# Fork\n<!-- forkgate:ledger -->\n<!-- /forkgate:ledger -->\n"
    files = {"Dockerfile": "ARG TAG=v1\n", "server.py": SERVER, "FORK.md": page}
    story.write(files, pins=[{"file": "Dockerfile", "pattern": "ARG TAG={tag}"}], gate=GATE)


def prepare(story, scene):
    """Returns the command's arguments."""
    if scene in ("init", "adopt"):
        story.folder.rename(theirs := story.folder.with_name("theirs"))
        story.folder.mkdir()
        if scene == "init":
            return ["init", story.upstream.path, "v1"]
        return ["adopt", theirs, "--upstream", story.upstream.path, "--tag", "v1"]
    if scene == "restore":
        story.fork("drop", "0002", "--reason", "x")
    if scene == "refresh":
        moved = story.read("patches/0002.patch").replace("-12,7 +12,7", "-9,7 +9,7")
        write_files(story.folder, {"patches/0002.patch": moved})
    if scene == "continue":
        story.fork("bump", "v3", expect=4)
        write_files(story.folder, {".fork/conflict/b.py": source("b", l15="both = 1")})
    if scene == "retire":
        story.fork("bump", "v2")
        story.fork("gate")
    if scene == "export":
        story.fork("checkout", "work")
        work = type(story.upstream)(story.folder / "work")
        work.commit("Ours", {"new.py": "new = 1\n"})
    return {
        "bump": ["bump", "v2"],
        "continue": ["bump", "--continue"],
        "add": ["add", story.later],
        "map": ["map", "0002", story.later],
        "drop": ["drop", "0002", "--reason", "x"],
        "restore": ["restore", "0002"],
        "export": ["export", "work"],
        "ledger": ["ledger", "--update"],
    }.get(scene, [scene])


def state(folder):
    """The overlay's files, with events told by their kind, since ids hold the time."""
    files = contents(folder)
    events = [re.sub(r".*Z-(\w+)-.*", r"\1", path) for path in files if path.endswith(".json")]
    return {path: data for path, data in files.items() if not path.endswith(".json")}, events
