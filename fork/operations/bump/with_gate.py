"""What `fork bump --gate` does after the bump: `gate`, then `retire`."""

from typing import NamedTuple

from fork.context import Context
from fork.errors import ForkError
from fork.operations.gate import Gated, GateOptions, gate
from fork.operations.retire import Retirement, retire


class AfterBump(NamedTuple):
    """An error is returned, not raised, since the steps before it stand and must be reported."""

    gated: Gated | ForkError
    retirement: Retirement | ForkError | None = None


def gate_and_retire(context: Context) -> AfterBump:
    try:
        gated = gate(context, GateOptions())
    except ForkError as error:
        return AfterBump(error)
    receipt = gated.judged.receipt
    if not (receipt.candidate_passed and receipt.binding.proposed):
        return AfterBump(gated)
    try:
        return AfterBump(gated, retire(context))
    except ForkError as error:
        return AfterBump(gated, error)
