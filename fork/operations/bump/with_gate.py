"""The rest of `fork bump --gate`: gate the new pin, and retire what may go.

It is a module of its own so that a plain bump does not load the gate.
"""

from typing import NamedTuple

from fork.context import Context
from fork.errors import ForkError
from fork.operations.gate import Gated, GateOptions, gate
from fork.operations.retire import Retirement, retire


class AfterBump(NamedTuple):
    """A step that did not finish is None, and `error` is what stopped it, if anything did."""

    gated: Gated | None = None
    retirement: Retirement | None = None
    error: ForkError | None = None


def gate_and_retire(context: Context) -> AfterBump:
    """The bump stands whatever follows, so an error is returned with what came before it."""
    gated = None
    try:
        gated = gate(context, GateOptions())
        receipt = gated.judged.receipt
        may_retire = receipt.candidate_passed and receipt.binding.proposed
        return AfterBump(gated, retire(context) if may_retire else None)
    except ForkError as error:
        return AfterBump(gated, error=error)
