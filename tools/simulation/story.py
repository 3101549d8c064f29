"""One seed's story: an upstream's releases, and a user who follows them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

from .actions import act
from .bugs import BUGS
from .events import write_history
from .installation import Installation, sealed_environment
from .oracle import Finding, Oracle
from .overlay import RETIRING, Launch, Overlay, Setup
from .upstream import Upstream
from .user import User

# Every fifth seed is clean: only harmless things happen, and every landed patch must retire.
CLEAN_EVERY = 5


@dataclass(frozen=True)
class Outcome:
    seed: int
    findings: list[Finding]
    retirements: int
    by_tests_alone: int
    refusals: int
    boots: int


def play(seed: int, fork: Installation, folder: Path, tell: Callable[[str], None]) -> Outcome:
    random, clean = Random(seed), seed % CLEAN_EVERY == 0
    tell(f"seed {seed}{', a clean story' if clean else ''}")
    possible = [bug for bug in BUGS if not (clean and bug.per_boot)]
    bugs = random.sample(possible, random.choice([1, 1, 1, 1, 2, 2, 3]))
    upstream = Upstream(folder / "upstream.git", sealed_environment(folder), tell)
    write_history(upstream, bugs, random, clean=clean)
    user = start_fork(fork, upstream, _choose_setup(fork, random), random, tell)
    for tag in list(upstream.releases)[1:]:
        (_follow_with_care if clean else _follow_carelessly)(user, tag)
    oracle, counter = user.oracle, folder / "boots"
    boots = counter.stat().st_size if counter.exists() else 0
    counts = oracle.retirements, oracle.by_tests_alone, oracle.refusals, boots
    return Outcome(seed, [*oracle.findings.values()], *counts)


def start_fork(
    fork: Installation,
    upstream: Upstream,
    setup: Setup,
    random: Random,
    tell: Callable[[str], None],
) -> User:
    """An overlay on v1, beside the upstream, with a backport for each bug.

    Each gets a sound probe, unless the user relies on the test that came with it.
    """
    folder, first = upstream.folder.parent, upstream.releases["v1"]
    env = sealed_environment(folder)
    launch = Launch(first.flag, draft_from=random.choice(["gate", "variable", "profile"]))
    tell(f"user takes DRAFT from the {launch.draft_from}; {setup}")
    overlay = Overlay(folder / "overlay", upstream.folder, launch, setup)
    user = User(fork, upstream, overlay, Oracle(upstream, overlay, env, tell), env, random, tell)
    for module in first.modules.values():
        user.backport(module.bug)
    for patch in overlay.patches:
        if not user.oracle.has_tests(patch) or random.random() < 0.3:
            user.guard(patch)
    for patch in overlay.patches[:1]:
        user.keep_some_traffic(patch)
    overlay.save()
    return user


def _choose_setup(fork: Installation, random: Random) -> Setup:
    tests, library, proposed = (random.random() < share for share in (0.6, 0.3, 0.4))
    return Setup(
        tests=tests and fork.knows("tests"),
        server=not (library and fork.knows("server")),
        leave_out="proposed" if proposed and fork.knows("leave_out") else "all",
    )


def _follow_with_care(user: User, tag: str) -> None:
    if user.random.random() < 0.4:
        user.gate()
    _act(user, [0, 1], clean=True)
    user.bump(tag, look_first=True, gate=user.random.random() < 0.5)
    user.oracle.expect_pin(tag)
    if user.overlay.listed(RETIRING):
        _act(user, [0, 1], clean=True)
        for _ in range(user.random.choice([1, 1, 2])):
            user.gate()
        user.retire()
    user.oracle.expect_retirements()


def _follow_carelessly(user: User, tag: str) -> None:
    random = user.random
    _act(user, [0, 0, 1])
    if user.overlay.listed() and random.random() < 0.7:
        user.gate()
    _act(user, [0, 1, 1, 1])
    user.bump(tag, look_first=random.random() < 0.3, gate=random.random() < 0.3)
    # A user who is refused changes something, and tries again.
    for edits in ([0, 0, 1], [1, 1, 2])[: random.choice([1, 2])]:
        if not user.overlay.listed(RETIRING):
            break
        _act(user, edits)
        for _ in range(random.choice([0, 1, 1, 1, 1, 1, 2])):
            user.gate()
        _act(user, [0, 0, 0, 1])
        user.retire()


def _act(user: User, counts: list[int], *, clean: bool = False) -> None:
    for _ in range(user.random.choice(counts)):
        act(user, clean=clean)
