"""For `--all`: a command's report on one overlay, summed up as a row of the overview."""

import posixpath
import re
import shlex
from typing import NamedTuple

from fork.errors import Exit, located
from fork.formats.report import Cell, Notice, Report, Tone

# Most urgent first.
_TONES: dict[str, Tone] = {
    **dict.fromkeys(("regressed", "failed gate", "damaged", "failed", "conflict"), "bad"),
    **dict.fromkeys(("unknown", "warnings"), "warn"),
    "ok": "good",
}
# Commands that a hint means to be run in the overlay. A `git fetch` may be for upstream's clone.
_IN_THE_OVERLAY = r"`(?:fork (?!-C )|git (?=log |checkout |check-ignore ))"


class OverlayReport(NamedTuple):
    path: str
    report: Report

    @property
    def state(self) -> Cell:
        data, code = self.report.data, self.report.exit
        patches = data.get("patches", ())
        failed = {each["name"] for each in data.get("checks", ()) if each["result"] == "failed"}
        regressed = data.get("regressed") or any(p.get("regressed") for p in patches)
        holds = {
            "regressed": regressed or "regressed" in failed,
            "failed gate": data.get("failed_gate"),
            "damaged": code is Exit.BAD_INPUT or "ledger" in failed,
            "failed": code in (Exit.NO, Exit.CONFLICT),
            "conflict": any(p.get("action") == "conflict" for p in patches),
            "unknown": code is Exit.UNDETERMINED,
            "warnings": self.notices,
        }
        word = next((word for word in _TONES if holds.get(word)), "ok")
        return Cell(word, _TONES[word])

    @property
    def rank(self) -> int:
        return list(_TONES).index(self.state.text)

    @property
    def needs_attention(self) -> bool:
        return self.state.tone != "good"

    @property
    def summary(self) -> str:
        if self.report.title:
            return self.report.title
        error = self.notices[0]
        return located(error.message, error.file, error.line)

    @property
    def notices(self) -> list[Notice]:
        """Its errors and warnings, with hints that can be run from where the search began."""
        return [
            block._replace(hint=block.hint and self.from_above(block.hint))
            for block in self.report.blocks
            if isinstance(block, Notice) and block.level != "note"
        ]

    def from_above(self, hint: str) -> str:
        option = "" if self.path == "." else f"-C {shlex.quote(self.path)} "
        return re.sub(_IN_THE_OVERLAY, lambda command: command[0] + option, hint)

    def placed(self, notice: Notice) -> Notice:
        """The notice among those of other overlays, where it must say whose it is."""
        if notice.file is None or posixpath.isabs(notice.file):
            return notice._replace(message=f"{self.path}: {notice.message}")
        return notice._replace(file=posixpath.normpath(posixpath.join(self.path, notice.file)))
