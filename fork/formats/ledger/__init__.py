"""The formats of `fork ledger --format`. A new one is a module here and a line in `FORMATS`."""

from typing import Protocol

from fork.formats.ledger import cyclonedx, html, in_toto, markdown, openvex, text
from fork.formats.report import Report
from fork.ledger.patch_log import LedgerView


class LedgerFormat(Protocol):
    """What a format's module defines."""

    ATTESTS: bool  # it describes one image that passed the gate, and so needs `view.attested`
    FOR_SCANNERS: bool  # it says which security ids are fixed, and so needs `view.vex`

    def render(self, view: LedgerView) -> Report:
        """The report's `document`, if it has one, is printed in place of its tables."""


FORMATS: dict[str, LedgerFormat] = {
    "text": text,
    "markdown": markdown,
    "html": html,
    "in-toto": in_toto,
    "openvex": openvex,
    "cyclonedx": cyclonedx,
}
