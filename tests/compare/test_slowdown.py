import random
import threading
from datetime import UTC, datetime
from itertools import product
from types import SimpleNamespace

import pytest

from fork.gate.compare.judge import BaselineJudge
from fork.gate.compare.pace import Pace, Turns
from fork.gate.compare.slowdown import DOUBT, MOST_BOOTS, measure
from fork.gate.decide.verdicts import candidate_exit
from fork.gate.probes.timings import Histogram
from fork.ledger.measurements import Capture, Machine
from fork.ledger.receipts import ArmResult, ProbeResult
from fork.overlay.config.probes import Compare, HttpProbe, Probe

TIMED = Probe("p", http=HttpProbe("/"), compare=Compare(replies=False, slowdown=1.5))


@pytest.mark.parametrize("boots", [3, 6, 9])
def test_a_build_right_at_its_limit_is_blamed_no_more_often_than_the_doubt_allows(boots):
    luck = [(1.03**n, 1.03**-n) for n in range(1, boots + 1)]
    blamed = [
        measure([1] * boots, [1.5 * each for each in drawn], 1.5).at_least > 1.5
        for drawn in product(*luck)
    ]
    assert (DOUBT / 2 if boots > 3 else 0) <= sum(blamed) / len(blamed) <= DOUBT


def race(seconds_of):
    """The order of the boots, and each arm's times."""
    turns, order, times = Turns(), [], {"baseline": [], "candidate": []}

    def run(role):
        pace, mine = Pace(role, turns), times[role]
        with turns.taken_by(role):
            while not mine or pace.wants_boot(TIMED, [Capture(0, 0, None, t) for t in mine]):
                mine.append(seconds_of(role, len(order)))
                order.append(role[0])

    threads = [threading.Thread(target=run, args=(role,), daemon=True) for role in times]
    for thread in reversed(threads):
        thread.start()
    for thread in threads:
        thread.join(30)
        assert not thread.is_alive()
    return "".join(order), *times.values()


@pytest.mark.parametrize(
    ("factor", "order"), [(1, "bccbbc"), (2, "bccbbccbbccb"), (None, "bcb")], ids=str
)
def test_arms_take_turns_until_the_answer_is_clear(factor, order):
    assert race(lambda role, _: factor if role == "candidate" else 1)[0] == order


def test_a_machine_that_drifts_is_not_blamed_on_the_candidate():
    rng = random.Random(1)
    order, old, new = race(lambda _, boot: 1.2**boot * rng.uniform(0.9, 1.1))
    assert measure(old, new, 1.5).at_least < 1
    assert len(order) <= 2 * MOST_BOOTS


def arm(name, start, seconds, machine="one"):
    """Six boots, one a second from `start`."""
    captures = [Capture(start + n, start + n + 1, None, seconds) for n in range(6)]
    return ArmResult(
        *(name, name, "v1", "", "ran"),
        probes=[ProbeResult("p", "", "passed", captures=captures)],
        finished=datetime.fromtimestamp(start + 6, UTC).isoformat(),
        seconds=6,
        machine=Machine(machine, "", "", 1, 1),
    )


@pytest.mark.parametrize(
    ("candidate", "other", "outcome", "code"),
    [
        (arm("candidate", 10, 1.4), arm("minus", 20, 1), "same", 0),
        (arm("candidate", 10, 1.6), arm("minus", 12, 1, "another"), "slower", 1),
        (arm("candidate", 10, 1), arm("minus", 12, 1), "unknown", 3),
        (arm("candidate", 3, 1), arm("minus", 20, 1), "unknown", 3),
        (arm("candidate", 10, 1, "another"), arm("minus", 20, 1), "unknown", 3),
        (arm("candidate", 10, None), arm("minus", 20, 1), "unknown", 3),
    ],
)
@pytest.mark.parametrize("guards", [[], ["a.patch"]])
def test_times_count_only_from_one_machine_that_ran_nothing_else(
    candidate, other, outcome, code, guards
):
    probe = SimpleNamespace(name="p", config=TIMED, guards=guards)
    judged = BaselineJudge(arm("baseline", 0, 1), None, str, [other]).judged(candidate, [probe])
    assert (judged.probes[0].comparison.outcome, candidate_exit(judged)) == (outcome, code)
    assert judged.probes[0].passed == (code == 0 or bool(guards))  # a patch is not blamed


def test_percentiles_are_within_a_third_of_a_percent():
    halves = Histogram(), Histogram()
    for n in range(1, 1001):
        halves[n % 2].add(n / 1000)
    found = (halves[0] + halves[1]).percentiles()
    assert (found.p50, found.p95) == pytest.approx((0.5, 0.95), rel=0.003)
    halves[0].add(3600)
    assert halves[0].trimmed_mean() == pytest.approx(0.502, rel=0.003)
    assert Histogram().percentiles() is None
