"""Describes this machine for a receipt, without naming it."""

import os
import platform
import re
from functools import cache
from pathlib import Path

from fork.ledger.ledger import digest_of
from fork.ledger.measurements import Machine

# Containers on one host share it, while their host names differ.
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_GPUS = Path("/proc/driver/nvidia/gpus")


@cache
def this_machine() -> Machine:
    can_use = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    gpus = (_entry(path, "Model") for path in sorted(_GPUS.glob("*/information")))
    return Machine(
        id=digest_of(os.fsencode(_text(_BOOT_ID) or platform.node()))[:12],
        system=f"{platform.system()} {platform.release()} {platform.machine()}",
        cpu=_entry(Path("/proc/cpuinfo"), "model name") or platform.machine(),
        cores=len(can_use) or os.cpu_count() or 1,
        memory=os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        gpus=[gpu for gpu in gpus if gpu],
    )


def _entry(path: Path, name: str) -> str | None:
    found = re.search(rf"^{name}\s*:\s*(.+)", _text(path), re.MULTILINE)
    return found[1].strip() if found else None


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
