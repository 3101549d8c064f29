"""Measures `compare`: how often `slowdown` is wrong, and its memory under much traffic."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmark.measure import FORK, summary, timed
from benchmark.workload import _commit, git

from fork.context import Context
from fork.gate.plan.builds import plan_gate
from fork.gate.run.cleanup import worker_pool
from fork.gate.run.pair import compare_builds
from fork.gate.runtimes.process import ProcessRuntime
from fork.gate.runtimes.source_tree import Trees

LIMIT = 1.5
MOST_FALSE_ALARMS, LEAST_CAUGHT = 0.01, 0.95
SIZES = (10_000, 100_000)
# It computes rather than sleeps, so that the machine's noise reaches its times.
SERVER = """\
import _socket, os, sys, time

listener = _socket.socket()
listener.bind(("127.0.0.1", int(sys.argv[1])))
listener.listen(128)
while True:
    client = _socket.socket(fileno=listener._accept()[0])
    if words := client.recv(65536).split():
        total = sum(n * n for n in range({work} * (words[1] == b"/work")))
        fields = os.urandom(8).hex().encode(), time.time(), words[1], total, b"x" * 200
        body = b'{{"id": "%s", "at": %f, "path": "%s", "total": %d, "text": "%s"}}' % fields
        client.sendall(b"HTTP/1.0 200 -\\r\\ncontent-length: %d\\r\\n\\r\\n%s" % (len(body), body))
    client.close()
"""
WORK = {"old": 60_000, "same": 60_000, "twice": 120_000}


def slowdown(runs: int, scratch: Path) -> None:
    compare = {"replies": False, "slowdown": LIMIT}
    probe = {"name": "work", "http": {"path": "/work"}, "compare": compare}
    failed = {}
    for tag, what in (("same", "a build against itself"), ("twice", "twice the work")):
        started, context = time.monotonic(), Context(_overlay(scratch / tag, probe, tag))
        planned = plan_gate(context)
        old, new = (planned.plan.arms[name] for name in ("baseline", "candidate"))
        with worker_pool(context) as pool:
            runtime = ProcessRuntime(planned.gate, pool.run, Trees(context.upstream), None)
            results = (compare_builds(old, new, runtime, pool)[1] for _ in range(runs))
            found = [result.probes[0].comparison for result in results]
        if unknown := [each.reason for each in found if not each.slowdown]:
            sys.exit(unknown[0])
        failed[tag] = sum(each.outcome == "slower" for each in found)
        factors = sorted(each.slowdown.factor for each in found)
        boots = statistics.mean(each.slowdown.boots for each in found)
        print(
            f"slowdown: {LIMIT}, {what:22}  {failed[tag]} of {runs} failed; "
            f"factor {statistics.median(factors):.2f} ({factors[0]:.2f} to {factors[-1]:.2f}), "
            f"{boots:.1f} boots an arm, {time.monotonic() - started:.0f} s",
            flush=True,
        )
    if failed["same"] > MOST_FALSE_ALARMS * runs or failed["twice"] < LEAST_CAUGHT * runs:
        sys.exit(f"wanted at most {MOST_FALSE_ALARMS:.0%}, and at least {LEAST_CAUGHT:.0%}")


def traffic(scratch: Path) -> None:
    """As separate arms, so that the result files are measured too."""
    probe = {"name": "all", "repeat": 1, "replay": {"file": "all.har"}, "compare": {}}
    for size in SIZES:
        overlay = _overlay(scratch / f"traffic-{size}", probe, "same")
        with (overlay / "all.har").open("w") as file:
            for n in range(size):
                entry = {"request": {"url": f"http://h/items/{n}"}, "response": {"status": 200}}
                file.write((",\n" if n else '{"log": {"entries": [\n') + json.dumps(entry))
            file.write("]}}\n")
        steps = [["--arm", arm, "--out", f"../out/{arm}.json"] for arm in ("baseline", "candidate")]
        for step in [*steps, ["--join", "../out"]]:
            sample = timed([FORK, "gate", *step], overlay)
            print(
                f"{size:7,} requests, gate {' '.join(step[:2]):16} {summary([sample])}", flush=True
            )
        if f" 0 of {size:,} differ" not in (said := (overlay / "log").read_text()):
            sys.exit(said)


def _overlay(folder: Path, probe: dict, tag: str) -> Path:
    repo, overlay = folder / "repo", folder / "overlay"
    repo.mkdir(parents=True)
    overlay.mkdir()
    git(repo, "init", "-q", "-b", "main")
    stream = (
        _commit(number, name, {"server.py": [SERVER.format(work=work)]})
        + f"reset refs/tags/{name}\nfrom :{number + 1}\n\n"
        for number, (name, work) in enumerate(WORK.items())
    )
    git(repo, "fast-import", "--quiet", stdin="".join(stream).encode())
    (overlay / "series").touch()
    config = overlay / "fork.yaml"
    config.write_text(f"upstream:\n  url: {json.dumps(str(repo))}\n  tag: old\n")
    subprocess.run([FORK, "bump", tag], cwd=overlay, check=True, capture_output=True)
    gate = {
        "runtime": "process",
        "command": [os.path.realpath(sys.executable), "-S", "server.py", "{port}"],
        "ready": {"path": "/health"},
        "probes": [probe],
    }
    config.write_text(f"{config.read_text()}gate: {json.dumps(gate)}\n")
    return overlay
