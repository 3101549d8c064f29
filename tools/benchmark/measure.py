"""Runs whole processes, and takes their wall time and peak memory."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

FORK = str(Path(sys.executable).with_name("fork"))


class Sample(NamedTuple):
    seconds: float
    megabytes: float


def sealed_environment(scratch: Path) -> None:
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    os.environ.update(GIT_COMMITTER_NAME="Test", GIT_COMMITTER_EMAIL="test@example.com")
    os.environ.update(FORK_CACHE_DIR=str(scratch / "cache"))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def timed(command: list[str], folder: Path) -> Sample:
    log = folder / "log"
    with log.open("wb") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{log.read_text(errors='replace')[-3000:]}")
    return Sample(seconds, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024))


def median(samples: list[Sample]) -> float:
    return statistics.median(sample.seconds for sample in samples)


def summary(samples: list[Sample]) -> str:
    times = [sample.seconds for sample in samples]
    peak = max(sample.megabytes for sample in samples)
    return f"{median(samples):6.2f} s ({min(times):.2f} to {max(times):.2f}), {peak:4.0f} MB"
