"""However a gate ends, its processes go, and the arms that it finished are not run again."""

import signal
import sys
import time

import pytest

from fork.gate.run.processes import started_at
from tests.gate.shop import PRICE, general_probe, price_probe
from tests.gate.stalling import WAITS, stalled_gate

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")

# A server with a worker that leaves its process group and ignores SIGTERM.
WITH_A_STRAY = [
    "sh",
    "-c",
    'setsid sh -c "trap \'\' TERM; exec sleep 100" & echo $! $$ >> "$WEATHER/pids"; exec "$@"',
    "sh",
    *[sys.executable, "-S", "-m", "shop", "{port}"],
]


def running(fork):
    pids = [int(word) for word in (fork.weather / "pids").read_text().split()]
    assert pids
    return [pid for pid in pids if started_at(pid)]


def assert_nothing_is_left(fork):
    deadline = time.monotonic() + 5
    while running(fork) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert running(fork) == []
    assert list((fork.root / ".fork/arms").iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_process_and_the_next_gate_goes_on_from_there(make_fork, number):
    fork = make_fork(price_probe(), WAITS, command=WITH_A_STRAY, at="v2")
    with stalled_gate(fork) as gate:
        gate.send_signal(number)
        assert gate.wait(30) == 128 + number
    assert_nothing_is_left(fork)
    fork.refuses("retire", saying="no receipt")

    is_fresh = number == signal.SIGTERM
    gated = fork.gate(*["--fresh"] * is_fresh)
    assert [arm["resumed"] for arm in gated.arms.values()] == [False, not is_fresh, not is_fresh]
    assert gated.verdicts == {PRICE: "retirable"}


def test_a_signal_stops_the_tool_of_a_command_probe(make_fork):
    fork = make_fork()
    script = 'echo $$ > "$1/pids"; touch "$1/stalled"; exec sleep 100'
    fork.configure(
        probes=[{"name": "tool", "command": ["sh", "-c", script, "", str(fork.weather)]}]
    )
    with stalled_gate(fork) as gate:
        gate.terminate()
        gate.wait(30)
    assert_nothing_is_left(fork)


def test_the_next_gate_clears_up_after_a_kill_but_spares_a_live_run(make_fork, tmp_path):
    fork = make_fork(WAITS, command=WITH_A_STRAY)
    with stalled_gate(fork) as gate:
        theirs = running(fork)
        fork.gate()
        assert len(theirs) == 2
        assert set(theirs) <= set(running(fork))
        gate.kill()
        gate.wait()
    fork.gate()
    assert_nothing_is_left(fork)


def test_a_time_out_leaves_no_process(make_fork):
    command = [*WITH_A_STRAY[:4], "sh", "-c", "sleep 100 # {port}"]
    fork = make_fork(general_probe(), command=command, ready={"timeout": 0.5})
    assert "not ready after 0.5 s" in fork.gate(expect=1).text
    assert_nothing_is_left(fork)


def test_the_overlay_can_be_edited_meanwhile_which_makes_the_receipt_stale(make_fork):
    fork = make_fork(WAITS)
    with stalled_gate(fork) as gate:
        fork("drop", PRICE, "--reason", "unwanted")
        (fork.weather / "go").touch()
        assert b"already stale" in gate.communicate(timeout=60)[0]
    assert [len(fork.events(kind)) for kind in ("dropped", "gated")] == [1, 1]
    fork("check")
