"""Servers that die, hang, log, or are not who they seem, on the process runtime."""

import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.gate.shop import PRICE, general_probe, price_probe, probe


def test_a_crash_shows_its_last_words_and_the_other_probes_still_run(make_fork):
    gated = make_fork(probe("fatal", "/die", "ok"), general_probe()).gate(expect=1)
    assert gated.requests("candidate") == {"fatal": (1, 1), "general": (5, 0)}
    assert "fatal: the server exited with status 9" in gated.text
    assert "out of memory" in gated.text


@pytest.mark.parametrize("ready", [{"path": "/health"}, {}])
def test_a_server_that_hangs_after_its_last_reply_fails(make_fork, ready):
    fork = make_fork(probe("last", "/hang", "ok", repeat=1), ready=ready | {"timeout": 1.5})
    gated = fork.gate(expect=1)
    assert gated.requests("candidate") == {"last": (1, 0)}
    assert "stopped answering" in gated.text


def test_a_server_that_leaves_unknown_methods_unanswered_has_not_hung(make_fork):
    make_fork(general_probe(), ready={"timeout": 30}, env={"ONLY_GET": "1"}).gate()


def test_log_rules_hold_for_the_gate_and_for_each_profile(make_fork):
    loud = {"env": {"WORD": "turbo"}, "log": {"must_appear": ["with turbo$"]}}
    probes = general_probe(), probe("word", "/env", "turbo", profile="loud")
    fork = make_fork(*probes, profiles={"loud": loud}, log={"must_not_appear": ["Traceback"]})
    fork.gate()
    fork.configure(log={"must_appear": ["warmed up"], "must_not_appear": ["with tur"]})
    assert fork.gate(expect=1).arms["candidate"]["faults"] == [
        "the log must match /warmed up/, and does not",
        "the log must not match /with tur/: listening in {tree} with turbo",
    ]


def test_no_secret_and_no_path_of_this_machine_is_written_down(make_fork, monkeypatch, tmp_path):
    fork = make_fork(probe("word", "/env", "other"), env={"WORD": "${SHOP_TOKEN}"})
    fork.refuses("gate", saying="${SHOP_TOKEN}, which is not set", expect=2)
    monkeypatch.setenv("SHOP_TOKEN", "s3cret-value")
    ran = fork("gate", "--json", "--junit", "report.xml", expect=1)

    receipt = next((fork.root / "ledger").glob("*.json")).read_text()
    assert "listening in {tree} with ${SHOP_TOKEN}" in receipt
    assert str(tmp_path) not in receipt
    assert "${SHOP_TOKEN}" in (fork.root / ".fork/logs/candidate.log").read_text()
    files = (path.read_text() for path in fork.root.rglob("*") if path.is_file())
    assert not any("s3cret" in text for text in (ran.text, *files))


def test_build_runs_in_each_arms_tree_and_its_failure_is_shown(make_fork):
    reads_the_build = probe("built", "/file", "TOTAL = 3\n", guards="0001")
    fork = make_fork(reads_the_build, build=["cp", "shop/price.py", "out"], env={"FILE": "out"})
    assert fork.gate().verdicts == {PRICE: "required"}
    fork.configure(build=["sh", "-c", "echo no compiler; exit 2"])
    gated = fork.gate(expect=1)
    assert gated.verdicts == {PRICE: "inconclusive"}
    assert "no compiler" in gated.text


def test_a_command_probe_that_asks_only_for_the_ready_path_retires_nothing(make_fork):
    fetch = "import socket; s = socket.create_connection(('127.0.0.1', {port})); "
    fetch += "s.sendall(b'GET /health HTTP/1.0\\r\\n\\r\\n'); s.makefile().read()"
    boot = {"name": "boot", "guards": "0001", "signature": "total is off", "repeat": 1}
    boot["command"] = [sys.executable, "-Sc", fetch]
    fork = make_fork(boot, env={"AT_BOOT": "total is off"}, at="v2")
    assert "asked only for ready.path" in fork.gate(expect=1).text
    fork.configure(probes=[boot | {"guards": []}], waivers={"0001": "no hardware"})
    assert "a boot alone is not a pass" in fork.gate(expect=1).text


def test_a_command_that_does_not_exist_is_never_a_pass(make_fork):
    gated = make_fork(price_probe(), command=["no-such-server", "{port}"]).gate(expect=3)
    assert not gated.json["candidate_passed"]
    assert "cannot run no-such-server" in gated.text


def test_the_artifact_is_gits_own_id_of_the_tree(make_fork, shop):
    fork = make_fork(general_probe(), at="v1.1")
    assert fork.gate().json["artifact"] == shop.git("rev-parse", "v2^{tree}")


class SaysOk(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"ok")


def test_a_fixed_port_that_is_taken_is_not_probed(make_fork):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        command = [sys.executable, "-S", "-m", "shop", str(port)]
        fork = make_fork(general_probe(), command=command, port=port)
        assert "already in use" in fork.gate(expect=3).text
    fork.gate()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_replies_from_another_process_on_the_port_do_not_count(make_fork):
    fork = make_fork(general_probe(), ready={"path": "/health", "timeout": 1})
    told = fork.weather / "port"
    subprocess.run(["mkfifo", told], check=True)
    fork.configure(command=["sh", "-c", f"echo {{port}} > {json.dumps(str(told))}; sleep 30"])
    servers = []

    def take_the_port():
        servers.append(HTTPServer(("127.0.0.1", int(told.read_text())), SaysOk))
        servers[0].serve_forever(0.05)

    threading.Thread(target=take_the_port, daemon=True).start()
    try:
        gated = fork.gate(expect=1)
    finally:
        servers[0].shutdown()
        servers[0].server_close()
    assert "another process listens on its port" in gated.text
    assert gated.requests("candidate") == {"general": (0, 0)}


def test_a_candidate_does_not_hold_a_fixed_port_while_it_waits_for_its_controls(make_fork):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    reusing = "import socketserver as s, runpy; s.TCPServer.allow_reuse_address = True"
    command = [sys.executable, "-S", "-c", f"{reusing}; runpy.run_module('shop')", str(port)]
    slow_controls = {"v1": {"build": ["sleep", "1"]}}
    fork = make_fork(price_probe(), command=command, port=port, until=slow_controls, at="v2")
    assert fork.gate().verdicts == {PRICE: "retirable"}
