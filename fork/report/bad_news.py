"""What heads every view of the ledger: regressed patches, and a newest gate that failed."""

import shlex

from fork.ledger.patch_log import BadNews
from fork.report.model import Notice


def notices(news: BadNews) -> list[Notice]:
    found = [
        Notice(
            "warning",
            f"{name} has regressed at {event.tag}: {' '.join(reason.split())}",
            f"run `fork restore {shlex.quote(name)}`, then `fork gate`",
        )
        for name, (event, reason) in sorted(news.regressed.items())
    ]
    if gate := news.failed_gate:
        said = [f"the newest gate failed at {gate.tag}", *(gate.reason or "").splitlines()[:1]]
        found.append(Notice("warning", ": ".join(said)))
    return found
