"""Runs whole processes, and takes their wall time and peak memory."""

import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

FORK = str(Path(sys.executable).with_name("fork"))
# A child's peak memory starts at its parent's, so each run is started from a small process.
LAUNCHER = """
import resource, subprocess, sys, time
with open("log", "wb") as log:
    start = time.perf_counter()
    code = subprocess.call(sys.argv[1:], stdout=log, stderr=log)
print(code, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Sample(NamedTuple):
    seconds: float
    megabytes: float


def sealed_environment(scratch: Path) -> None:
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    os.environ.update(GIT_COMMITTER_NAME="Test", GIT_COMMITTER_EMAIL="test@example.com")
    os.environ.update(FORK_CACHE_DIR=str(scratch / "cache"))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def timed(command: list[str], folder: Path) -> Sample:
    launch = [sys.executable, "-S", "-c", LAUNCHER, *command]
    code, seconds, peak = subprocess.check_output(launch, cwd=folder).split()
    if int(code):
        log = (folder / "log").read_text(errors="replace")
        sys.exit(f"{' '.join(command)} failed:\n{log[-3000:]}")
    return Sample(float(seconds), int(peak) / (1024**2 if sys.platform == "darwin" else 1024))


def median(samples: list[Sample]) -> float:
    return statistics.median(sample.seconds for sample in samples)


def summary(samples: list[Sample]) -> str:
    times = [sample.seconds for sample in samples]
    peak = max(sample.megabytes for sample in samples)
    return f"{median(samples):6.2f} s ({min(times):.2f} to {max(times):.2f}), {peak:4.0f} MB"
