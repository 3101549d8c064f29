"""Counts the servers that one bump starts, carrying many probed patches and retiring a few."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmark.workload import NEW, OLD, _commit, git

CARRIED, RETIRED = 40, 2
# With `leave_out: proposed`. On GPUs a boot takes minutes, so this many make a short job.
MOST_BOOTS = 8
# Every arm is sent the probes, so five rounds of each would only make the count slow to take.
CARRIED_PROBE = {"repeat": 1}
FIXED = "def answer():\n    return 200\n"
WRONG = "def answer():\n    return 500\n"
CRASHING = 'def answer():\n    raise SystemExit("out of memory")\n'
SYMPTOMS = {"answer wrongly": WRONG, "crash the server": CRASHING}
SERVER = """\
import os, socket, sys

with open(os.environ["BOOT_COUNTER"], "a") as counter:
    counter.write(".")
names = [file.removesuffix(".py") for file in os.listdir("parts")]
parts = {name: __import__("parts." + name, fromlist=["*"]) for name in names}
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
listener.settimeout(300)
while True:
    with listener.accept()[0] as client, client.makefile("rb") as request:
        if head := list(iter(lambda: request.readline().strip(), b"")):
            part = parts.get(head[0].split()[1][1:].decode())
            status = part.answer() if part else 200
            client.sendall(b"HTTP/1.0 %d -\\r\\ncontent-length: 0\\r\\n\\r\\n" % status)
"""


def report(fork: Path, scratch: Path) -> None:
    has_leave_out = b'"leave_out":' in subprocess.check_output([fork, "schema"])
    print(f"servers started by a bump that carries {CARRIED} probed patches and retires {RETIRED}")
    rows = [(s, way) for way in ["proposed"] * has_leave_out + ["all"] for s in SYMPTOMS]

    def count(symptom: str, leave_out: str) -> int:
        folder = scratch / f"boots-{symptom.split()[0]}-{leave_out}"
        return _count(fork, folder, SYMPTOMS[symptom], leave_out)

    with ThreadPoolExecutor() as pool:  # nothing is timed, so they may run side by side
        counts = pool.map(count, *zip(*rows, strict=True))
        for (symptom, leave_out), boots in zip(rows, counts, strict=True):
            print(f"  leave_out: {leave_out:8}  the two bugs {symptom:16} {boots:4}", flush=True)
            if leave_out == "proposed" and boots > MOST_BOOTS:
                sys.exit(f"that is more than {MOST_BOOTS}")


def _count(fork: Path, folder: Path, bug: str, leave_out: str) -> int:
    """No gate has run before, so there is no control to reuse."""
    repo, overlay, counter = folder / "repo", folder / "overlay", folder / "counter"
    parts = [f"part{number:02}" for number in range(RETIRED + CARRIED)]
    _write_upstream(repo, {part: bug if part in parts[:RETIRED] else WRONG for part in parts})
    _write_series(overlay, repo, parts)
    probes = [{"name": p, "guards": f"{p}.patch", "http": {"path": f"/{p}"}} for p in parts]
    # A crash counts as the bug only if the probe knows it by its signature.
    signature = {"signature": "out of memory"} if bug == CRASHING else {}
    gate = {
        "runtime": "process",
        "command": [os.path.realpath(sys.executable), "-S", "server.py", "{port}"],
        "ready": {"path": "/health"},
        "env": {"BOOT_COUNTER": str(counter)},
        "probes": [probe | signature for probe in probes[:RETIRED]]
        + [probe | CARRIED_PROBE for probe in probes[RETIRED:]],
    } | ({} if leave_out == "all" else {"leave_out": leave_out})
    upstream = f"upstream:\n  url: {json.dumps(str(repo))}\n  tag: {OLD}\n"
    (overlay / "fork.yaml").write_text(f"{upstream}gate: {json.dumps(gate)}\n")
    done = subprocess.run(
        [fork, "bump", NEW, "--gate"], cwd=overlay, capture_output=True, text=True
    )
    kept = sorted(path.stem for path in (overlay / "patches").iterdir())
    if done.returncode or kept != parts[RETIRED:]:
        said = (done.stderr + done.stdout)[-6000:]
        sys.exit(f"the bump exited with {done.returncode} and kept {len(kept)} patches:\n{said}")
    return counter.stat().st_size


def _write_upstream(repo: Path, bugs: dict[str, str]) -> None:
    """Each bug is fixed by a commit of its own, and only the first few fixes are released."""
    repo.mkdir(parents=True)
    git(repo, "init", "-q", "-b", "main")
    files = {"server.py": [SERVER]} | {f"parts/{part}.py": [bug] for part, bug in bugs.items()}
    stream = [_commit(0, "Start", files), f"reset refs/tags/{OLD}\nfrom :1\n\n"]
    for number, part in enumerate(bugs, 1):
        stream.append(_commit(number, f"Fix {part}", {f"parts/{part}.py": [FIXED]}))
    stream.append(f"reset refs/tags/{NEW}\nfrom :{RETIRED + 1}\n\n")
    git(repo, "fast-import", "--quiet", stdin="".join(stream).encode())


def _write_series(overlay: Path, repo: Path, parts: list[str]) -> None:
    (overlay / "patches").mkdir(parents=True)
    commits = git(repo, "rev-list", "--reverse", f"{OLD}..main").decode().split()
    fixes = {f"{part}.patch": fix for part, fix in zip(parts, commits, strict=True)}
    for name, fix in fixes.items():
        (overlay / "patches" / name).write_bytes(git(repo, "format-patch", "-1", "--stdout", fix))
    (overlay / "series").write_text("".join(f"{name}\n" for name in fixes))
    (overlay / "upstream.map").write_text("".join(f"{n} {fix}\n" for n, fix in fixes.items()))
