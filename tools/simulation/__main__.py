"""Plays seeded stories of an upstream and its fork through `fork`, and reports what went wrong."""

import argparse
import os
import queue
import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from .installation import Installation
from .oracle import FINDINGS
from .story import Outcome, play

OWN_FORK = Path(__file__).parents[2] / ".venv" / "bin" / "fork"
# A story spends about half of its time waiting for servers.
JOBS_A_CORE = 2


def seed_range(text: str) -> range:
    first, dash, last = text.partition("-")
    seeds = range(int(first), int(last) + 1) if dash else range(int(first))
    if not seeds:
        raise ValueError(text)
    return seeds


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/simulate", description=__doc__)
    add = parser.add_argument
    add("--fork", type=Path, default=OWN_FORK, metavar="PATH", help="default: this checkout's")
    add("--seeds", type=seed_range, default="50", help="a count, or FIRST-LAST; default: 50")
    add("--jobs", type=int, default=JOBS_A_CORE * (os.cpu_count() or 1), help="stories at once")
    add("--replay", type=int, metavar="SEED", help="print one story, and keep its folder")
    add("--cold", action="store_true", help="start a new interpreter for each command")
    options = parser.parse_args()
    if not (options.fork.is_file() and os.access(options.fork, os.X_OK)):
        parser.error(f"--fork: {options.fork} is not a program")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options


def replay(options: argparse.Namespace) -> list[Outcome]:
    folder = Path(tempfile.mkdtemp(prefix=f"simulation-{options.replay}-"))
    print(f"The story is kept in {folder}")
    with Installation(options.fork, cold=options.cold) as fork:
        return [play(options.replay, fork, folder, print)]


def play_all(options: argparse.Namespace) -> list[Outcome]:
    idle: queue.SimpleQueue[Installation] = queue.SimpleQueue()

    def play_one(seed: int) -> Outcome:
        fork = idle.get()
        try:
            with tempfile.TemporaryDirectory(prefix=f"simulation-{seed}-") as folder:
                outcome = play(seed, fork, Path(folder), lambda line: None)
        except Exception as error:
            error.add_note(f"in the story of seed {seed}")
            raise
        finally:
            idle.put(fork)
        for finding in outcome.findings:
            print(f"seed {seed}: {finding.kind}: {finding.detail}", flush=True)
        return outcome

    jobs = min(options.jobs, len(options.seeds))
    with ExitStack() as stack:
        for _ in range(jobs):
            idle.put(stack.enter_context(Installation(options.fork, cold=options.cold)))
        with ThreadPoolExecutor(jobs) as pool:
            return list(pool.map(play_one, options.seeds))


def summarise(outcomes: list[Outcome], seconds: float) -> None:
    usage = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    cpu_seconds = sum(used.ru_utime + used.ru_stime for used in usage)
    print(
        f"\nSeeds: {len(outcomes)}, with findings: {sum(bool(o.findings) for o in outcomes)}."
        f" Retirements: {sum(o.retirements for o in outcomes)}"
        f" ({sum(o.by_tests_alone for o in outcomes)} by tests alone),"
        f" refused: {sum(o.refusals for o in outcomes)}."
        f" Server boots: {sum(o.boots for o in outcomes)}."
        f"\nTook {seconds:.0f} s, and {cpu_seconds / len(outcomes):.1f} s of CPU a seed."
    )
    for kind, meaning in FINDINGS.items():
        if seeds := [o.seed for o in outcomes if any(found.kind == kind for found in o.findings)]:
            print(f"\n{kind} ({len(seeds)}): {meaning}\n    seeds", *seeds)


def main() -> int:
    options, started = parse_arguments(), time.monotonic()
    outcomes = play_all(options) if options.replay is None else replay(options)
    summarise(outcomes, time.monotonic() - started)
    return int(any(outcome.findings for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
