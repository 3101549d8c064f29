"""A receipt that a runner wrote, in a checkout that converts line ends."""

import json
import sys

from tests.actions.shop import PROBE, PROCESS, Shop
from tests.support.cli import fork
from tests.support.repo import write_files

SEND = "import sys, urllib.request\nurllib.request.urlopen(sys.argv[1])\n"


def test_a_checkout_with_autocrlf_keeps_its_receipt_until_a_real_change(upstream, hub, tmp_path):
    def receipt(folder):
        return fork(folder, "gate", "--list-arms", "--json").json["receipt"]

    shop = Shop(upstream, hub, "fork")
    write_files(shop.overlay, {"probe.py": SEND, "helper.py": "A = 1\n"})
    command = [sys.executable, "{overlay}/probe.py", "{url}"]
    probes = [PROBE, {"name": "script", "repeat": 1, "command": command}]
    shop.configure(gate=PROCESS | {"probes": probes})
    shop.release("v1.1", fixed=True)
    shop.fork("bump", "v1.1")
    shop.fork("gate")
    hub.push("Gate it")
    hub.person.git("clone", "-q", "-c", "core.autocrlf=true", ".", str(tmp_path / "windows"))
    clone = tmp_path / "windows/fork"
    for name in ("Dockerfile", "probe.py", "helper.py"):
        converted = (clone / name).read_bytes()
        assert b"\r\n" in converted
        write_files(clone, {name: converted + b"# more\r\n"})
        assert receipt(clone) is None
        write_files(clone, {name: converted})

    # A bug that another run saw on this build counts here too.
    [gated] = (clone / "ledger").glob("*-gated-*.json")
    arms = json.loads(gated.read_text())["detail"]["arms"]
    [arm] = (each for each in arms if each["role"] == "candidate")
    [script] = (each for each in arm["probes"] if each["name"] == "script")
    seen = {"probe": "script", "identity": script["identity"], "signature": True, "reason": "boom"}
    seen |= {"artifact": arm["artifact"], "content": arm["content"], "time": arm["finished"]}
    write_files(clone, {".fork/sightings.jsonl": json.dumps(seen)})
    assert "has shown its bug" in fork(clone, "retire", expect=1).text
    write_files(clone, {".fork/sightings.jsonl": None})
    assert fork(clone, "retire", "--json").json["retired"]

    # Here git would commit the CRLF.
    assert receipt(shop.overlay)["passed"]
    write_files(shop.overlay, {"probe.py": SEND.replace("\n", "\r\n")})
    assert receipt(shop.overlay) is None
