"""What one probe's traffic and the server's log amount to: a pass, the bug, or another failure."""

from collections.abc import Iterable
from typing import NamedTuple

from fork.gate.probes.protocol import Tally
from fork.ledger.measurements import Capture
from fork.ledger.receipts import ProbeOutcome
from fork.overlay.config.probes import Probe


class Observed(NamedTuple):
    tally: Tally
    trouble: str | None = None  # the server never came up, died or hung
    log_hits: int = 0  # of the probe's signature
    log_line: str = ""  # the first of them
    cut_off_by: str | None = None  # a probe before it that its server did not get in full
    booted: bool = True


class Score(NamedTuple):
    outcome: ProbeOutcome
    reason: str = ""
    bug_rounds: int = 0


def score(probe: Probe, seen: Observed, *, only_signature: bool = False) -> Score:
    """`only_signature` is for an arm that lacks other patches too, whose bugs would look alike."""
    plain = _score(probe, seen, only_signature)
    if not probe.xfail:
        return plain
    if plain.outcome == "passed":
        return Score("failed", "is marked `xfail`, but passed; remove the mark")
    as_known = plain.outcome == "bug" or (probe.signature is None and seen.tally.failed_rounds)
    if as_known and seen.tally.requests and not seen.trouble:
        return Score("xfailed", plain.reason)
    return Score("failed", plain.reason)


def captures_of(boots: Iterable[Observed]) -> list[Capture]:
    """The first captured replies of each boot. Later ones met the server in another state."""
    return [capture for boot in boots for capture in boot.tally.captures[:1]]


def warning(tally: Tally) -> str | None:
    """A reason to doubt a probe that does not change its outcome."""
    if tally.only_compared:
        return (
            f"{tally.only_compared:,} of {tally.completed:,} replies lack the expected status, "
            "which only `compare` judges"
        )
    if not tally.passed_on_5xx:
        return None
    return (
        f"the command exited with 0 though every reply was a 5xx, in {tally.passed_on_5xx} of "
        f"{tally.rounds} rounds; have it check the status, as `curl --fail` does"
    )


def _score(probe: Probe, seen: Observed, only_signature: bool) -> Score:
    tally, examples = seen.tally, seen.tally.examples
    if probe.signature is not None and (tally.signature_rounds or seen.log_hits):
        # One failure may log the signature twice, and a server may log it yet reply rightly.
        logged = min(seen.log_hits, tally.failed_rounds or tally.rounds)
        shown = next((e.message for e in examples if e.shows_signature), f"logged: {seen.log_line}")
        return Score("bug", shown, max(tally.signature_rounds, logged))
    if probe.signature is None and tally.wrong_rounds and not only_signature:
        shown = next((e.message for e in examples if e.completed), "a wrong reply")
        return Score("bug", shown, tally.wrong_rounds)
    if seen.trouble:
        return Score("failed", seen.trouble)
    if tally.failed_rounds:
        return Score("failed", examples[0].message if examples else "a request failed")
    if probe.replay and 0 < tally.completed == tally.only_compared:
        return Score("failed", "no reply has its recorded status; check the keys and the data")
    return Score("passed") if tally.completed else Score("failed", "no request was completed")
