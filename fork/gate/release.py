"""May this patch retire? Only if both witnesses say so. A pure function."""

from typing import NamedTuple

from fork.errors import Exit
from fork.gate.verdicts import ALLOWS_RETIREMENT
from fork.history.model import History
from fork.ledger.receipts import Verdict


class Traffic(NamedTuple):
    """What the newest receipt says of one patch, and what has come up since."""

    verdict: Verdict | None  # None if no gate has judged it
    reason: str
    objection: str | None = None


def may_retire(history: History, traffic: Traffic) -> Exit:
    """OK is the only yes. A no outranks a witness that could not tell."""
    by_history = Exit.UNDETERMINED if history is History.UNKNOWN else Exit.NO
    is_released = traffic.verdict in ALLOWS_RETIREMENT and not traffic.objection
    if not is_released:
        return Exit.NO
    return Exit.OK if history.landed else by_history
