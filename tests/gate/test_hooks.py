"""`before` and `after`: around each launch, however it ends, and part of the question."""

import signal
import time

import pytest

from fork.gate.config.launch import launch_of
from fork.gate.config.named_files import of_hooks
from fork.gate.run.processes import started_at
from fork.overlay.overlay import Overlay
from tests.gate.shop import PRICE, general_probe, price_probe
from tests.gate.stalling import WAITS, stalled_gate
from tests.support.cli import write_overlay
from tests.support.repo import write_files


def notes(word):
    return ["sh", "-c", f'echo {word} >> "$WEATHER/order"']


def order(fork):
    words = (fork.weather / "order").read_text().split()
    (fork.weather / "order").unlink()
    return words


def test_launches_take_turns_between_the_gates_hooks_and_the_profiles(make_fork):
    inner = {"before": notes("in-{tag}"), "after": notes("out")}
    probes = price_probe(), general_probe(profile="inner")
    fork = make_fork(*probes, before=notes("up"), after=notes("down"), profiles={"inner": inner})
    assert fork.gate().verdicts == {PRICE: "required"}
    assert order(fork) == ["up", "down", "up", "in-v1", "out", "down", "up", "down"]


def test_a_failed_before_cannot_tell_and_voids_no_pass(make_fork):
    """The script fails from the launch on that the weather names."""
    script = 'echo up >> "$WEATHER/order"\ntest ! -e "$WEATHER/$(grep -c up "$WEATHER/order")"\n'
    probes = price_probe(), general_probe(profile="second")
    hooks = {"before": ["sh", "check.sh"], "after": notes("down")}
    fork = make_fork(*probes, profiles={"second": {}}, **hooks, at="v2")
    write_files(fork.root, {"check.sh": script})

    (fork.weather / "2").touch()
    gated = fork.gate(expect=3)
    assert gated.verdicts == {PRICE: "inconclusive"}
    assert "`before` exited with status 1: sh check.sh" in gated.text
    assert order(fork) == ["up", "down"] * 4
    fork.refuses("retire", saying="inconclusive")

    (fork.weather / "2").unlink()
    assert fork.gate().verdicts == {PRICE: "retirable"}
    order(fork)
    (fork.weather / "2").touch()
    gated = fork.gate(expect=3)
    assert gated.requests("candidate")["price"][0] > 0
    assert "profile second: `before` exited" in gated.text

    write_files(fork.root, {"check.sh": "true\n"})
    fork.refuses("retire", saying="check.sh changed")
    assert fork("gate", "--plan", "--json").json["reused"] == []
    write_files(fork.root, {"check.sh": script})
    assert fork("retire", "--json").json["retired"] == [PRICE]


@pytest.mark.parametrize(
    ("hooks", "said"),
    [
        ({"before": ["sleep", "100"], "ready": {"timeout": 0.2}}, "did not end within 0.2 s"),
        ({"before": ["no-such-program"]}, "cannot run no-such-program"),
        ({"after": ["sh", "-c", "echo still there; exit 4"]}, "| still there"),
    ],
)
def test_a_hook_that_hangs_is_missing_or_fails_is_never_a_pass(make_fork, hooks, said):
    gated = make_fork(price_probe(), **hooks).gate(expect=3)
    assert said in gated.text
    assert gated.verdicts == {PRICE: "inconclusive"}
    assert gated.arms["minus-0001-price"]["boots"] == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_after_runs_on_a_signal_or_in_the_next_gate(make_fork, number):
    service = ["sh", "-c", 'sleep 100 & echo $! > "$WEATHER/pid"; echo up >> "$WEATHER/order"']
    fork = make_fork(WAITS, patches=(), before=service, after=notes("down"))
    with stalled_gate(fork) as gate:
        pid = int((fork.weather / "pid").read_text())
        assert started_at(pid)
        gate.send_signal(number)
        gate.wait(60)
    is_killed = number == signal.SIGKILL
    assert order(fork) == ["up"] + ["down"] * (not is_killed)
    if is_killed:
        fork.gate()
        assert order(fork) == ["down", "up", "down"]
    deadline = time.monotonic() + 10
    while started_at(pid):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("command", "covered"),
    [
        (["psql", "--file={overlay}/seed/a.sql"], ["seed/a.sql"]),
        (["sh", "-c", "psql < ./seed/a.sql > live.db"], ["seed/a.sql"]),
        (["cp", "seed/a.sql", "live.db"], ["seed/a.sql"]),
        (["sh", "-c", "rm -rf cache/* live.db && cp -r seed /tmp/x"], ["seed/a.sql"]),
        (["rm", "-r", "{overlay}/cache"], []),
    ],
)
def test_a_receipt_covers_what_a_hook_reads_and_not_what_it_resets(tmp_path, command, covered):
    write_overlay(tmp_path, "upstream", "v1", gate={"before": command})
    write_files(tmp_path, {"seed/a.sql": "a", "live.db": "b", "cache/entry": "c"})
    overlay = Overlay(tmp_path)
    assert list(of_hooks(overlay, launch_of(overlay.config.gate, None, "v1"))) == covered


def test_a_hook_has_no_server_to_talk_to(make_fork):
    fork = make_fork(price_probe(), before=["curl", "{url}"])
    fork.refuses("check", saying="while no server does: no {url}")
