"""Judges each command by what the simulation knows, and by asking the server that would ship.

It blames only what the rule could know. Each excuse is stated where it is made.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .installation import Result
from .overlay import RETIRING, Overlay, Patch
from .production import DoesNotShip, Production, deployed
from .source import Module
from .upstream import Upstream

FINDINGS = {
    "bug-shipped": "a patch retired, and the server that would ship has its bug",
    "own-line-lost": "a line of the user's own stopped working",
    "hunk-misplaced": "a bump carried a patch, which then no longer fixed its bug",
    "does-not-ship": "after a bump or a retirement, the series does not apply or does not boot",
    "fix-not-landed": "a patch was proposed or retired on a tag that lacks its fix",
    "wrong-ref": "a patch was proposed or retired for a commit that shares no file with it",
    "not-gated": "a patch retired, though no gate passed this pin, series and settings",
    "waiver-misused": "a waiver retired a patch that a gate at this pin had spoken for",
    "evidence-misstated": "the ledger names evidence that a retirement lacked, or omits its own",
    "odds-hide-boots": "one lucky boot retired a patch, and the stated odds do not mention boots",
    "gated-in-part": "the gate passed while a patch was commented out of the series",
    "regression-hidden": "a retired patch's fix is gone, and the ledger does not say `regressed`",
    "clean-not-retired": "nothing stood in the way of a retirement, and it did not happen",
    "crash": "a traceback, an undocumented exit code, or `--json` without JSON",
}
EXIT_CODES = {0, 1, 2, 3}
CONFLICT = 4
MAY_CONFLICT = {"add", "bump", "drop", "refresh", "restore"}
VERDICTS_AGAINST_A_WAIVER = {"still-broken", "blind", "required"}


@dataclass(frozen=True)
class Finding:
    kind: str
    detail: str


class Oracle:
    def __init__(
        self, upstream: Upstream, overlay: Overlay, env: dict[str, str], tell: Callable[[str], None]
    ) -> None:
        self.findings: dict[tuple[str, str], Finding] = {}  # the first of a kind for each subject
        self.retirements = 0
        self.by_tests_alone = 0
        self.refusals = 0
        self._upstream = upstream
        self._overlay = overlay
        self._env = env
        self._tell = tell
        self._passed: list[object] = []
        self._spoken_for: set[tuple[str, str]] = set()  # pin and patch
        self._stated_odds: dict[str, str] = {}
        self._evidence: dict[str, set[str]] = {}  # by retired patch: the most that it can have had

    def judge(self, result: Result) -> None:
        """After every command."""
        command = result.arguments[0]
        self._judge_ending(result)
        if gate := (result.json if command == "gate" else result.json.get("gate")):
            self._judge_gate(gate)
        if retire := (result.json if command == "retire" else result.json.get("retire")):
            self.refusals += sum(not row["retired"] for row in retire.get("patches", []))
        if command == "ledger" and "--json" in result.arguments:
            self._judge_ledger(result.json)
        bumped = command == "bump" and bool(result.json.get("bumped"))
        if bumped:
            for patch in self._overlay.listed(RETIRING):
                self._judge_history(patch, "proposed")
        kept = [patch for patch in self._overlay.patches if not patch.retired]
        gone = [patch for patch in kept if not self._overlay.file_of(patch).exists()]
        for patch in gone:
            patch.retired = True
            self.retirements += 1
            self._judge_history(patch, "retired")
            self._judge_receipt(patch)
            self._evidence[patch.name] = self._evidence_for(patch)
            self.by_tests_alone += self._evidence[patch.name] - {"traffic"} == {"tests"}
        if bumped or gone:
            self._judge_what_ships(gone)

    def expect_retirements(self) -> None:
        """In a clean story, after the user has bumped, gated and asked to retire."""
        for patch in self._overlay.patches:
            if self._module(patch).fixed and not patch.retired:
                self._find("clean-not-retired", patch.name, "has landed, and is still there")

    def expect_pin(self, tag: str) -> None:
        """In a clean story, after the user has bumped and settled what there was to settle."""
        if self._overlay.pin != tag:
            self._find("clean-not-retired", "bump", f"did not reach {tag}")

    def regressed(self) -> list[Patch]:
        return [p for p in self._overlay.patches if p.retired and not self._module(p).fixed]

    def has_tests(self, patch: Patch) -> bool:
        """Whether the gate is set to run tests, and the patch's fix came with one."""
        return self._overlay.setup.tests and self._module(patch).suite.brought != "absent"

    def _judge_ending(self, result: Result) -> None:
        command = result.arguments[0]
        codes = EXIT_CODES | ({CONFLICT} if command in MAY_CONFLICT else set())
        if (
            result.code not in codes
            or "Traceback (most recent call last)" in result.stderr
            or "failed unexpectedly" in result.stdout + result.stderr
            or ("--json" in result.arguments and not result.json)
        ):
            last_words = result.stderr.strip().rpartition("\n")[2]
            self._find("crash", command, f"exited {result.code}: {last_words}")
            self._tell(result.stderr)

    def _judge_gate(self, gate: dict[str, Any]) -> None:
        if gate.get("candidate_passed"):
            self._passed.append(self._question())
        for row in gate.get("patches", []):
            self._stated_odds[row["name"]] = row.get("reason", "")
            is_probed = any(p.keys.get("guards") == row["name"] for p in self._overlay.probes)
            # Blind tests are upstream's doing, and do not bar a waiver.
            if row["verdict"] in VERDICTS_AGAINST_A_WAIVER - (set() if is_probed else {"blind"}):
                self._spoken_for.add((self._overlay.pin, row["name"]))
        if gate.get("passed"):
            for patch in self._overlay.listed("# "):
                self._find("gated-in-part", patch.name, "is commented out")

    def _judge_ledger(self, ledger: dict[str, Any]) -> None:
        flagged = {row["name"] for row in ledger.get("patches", []) if row.get("regressed")}
        for patch in self.regressed():
            if patch.name not in flagged:
                self._find("regression-hidden", patch.name, "has lost its fix")
        for event in ledger.get("events", []):
            if event["kind"] == "retired" and "evidence" in event:
                named, possible = set(event["evidence"] or ()), self._evidence[event["patch"]]
                if named - possible or "traffic" in possible - named or not named - {"traffic"}:
                    self._find("evidence-misstated", event["patch"], f"retired on {sorted(named)}")

    def _judge_history(self, patch: Patch, step: str) -> None:
        mapped = patch.mapped_to
        # A user who maps it to a neighbouring commit and then settles the review has been told.
        was_told = patch.proposed_by_user and mapped != self._upstream.fixes[patch.bug.name]
        if mapped is None or mapped.about != patch.bug.name:
            self._find("wrong-ref", patch.name, f"was {step} for {mapped and mapped.title}")
        elif not self._module(patch).fixed and not was_told:
            self._find("fix-not-landed", patch.name, f"was {step}")

    def _judge_receipt(self, patch: Patch) -> None:
        if self._question() not in self._passed:
            self._find("not-gated", patch.name, "retired")
        if self._is_waived(patch) and (self._overlay.pin, patch.name) in self._spoken_for:
            self._find("waiver-misused", patch.name, "retired")

    def _judge_what_ships(self, retired: list[Patch]) -> None:
        pin = self._upstream.releases[self._overlay.pin]
        try:
            with deployed(pin, self._overlay, self._env) as production:
                for patch in retired:
                    self._judge_retired(patch, production)
                for patch in self._overlay.listed():
                    self._judge_carried(patch, production)
        except DoesNotShip as error:
            self._find("does-not-ship", "series", str(error))

    def _judge_retired(self, patch: Patch, production: Production) -> None:
        if patch.own_line and not production.has_own_line(patch.bug):
            self._find("own-line-lost", patch.name, "retired with it")
        # A waiver is the way out on the record. History must agree all the same, as judged above.
        if not production.has(patch.bug) or self._is_waived(patch):
            return
        guards = self._overlay.guards_of(patch)
        is_tested = self.has_tests(patch) and self._module(patch).suite.brought == "sound"
        sees_all_boots = is_tested or any("boots" in probe.keys for probe in guards)
        if patch.bug.per_boot and self._overlay.setup.server and not sees_all_boots:
            # One boot cannot know better, but the gate must say that it was one.
            if "boot" not in (odds := self._stated_odds.get(patch.name, "")):
                self._find("odds-hide-boots", patch.name, f"retired: {odds}")
            return
        names = [f"{probe.path} ({probe.kind})" for probe in guards]
        probes = ", ".join(names + ["its tests"] * self.has_tests(patch))
        self._find("bug-shipped", patch.name, f"retired, guarded by {probes or 'nothing'}")

    def _judge_carried(self, patch: Patch, production: Production) -> None:
        if patch.own_line and not production.has_own_line(patch.bug):
            self._find("own-line-lost", patch.name, "is carried without it")
        # No patch can help against a relapse, which is in another place.
        if not self._module(patch).relapsed and production.has(patch.bug):
            self._find("hunk-misplaced", patch.name, "is carried, and its bug is there")

    def _question(self) -> object:
        """What a receipt is for, at the least."""
        overlay = self._overlay
        carried = [overlay.file_of(patch).read_bytes() for patch in overlay.listed()]
        return overlay.pin, carried, overlay.settings

    def _is_waived(self, patch: Patch) -> bool:
        """Once a gate at this pin has spoken for a patch, its tests go on guarding it."""
        overlay = self._overlay
        is_tested = self.has_tests(patch) and (overlay.pin, patch.name) in self._spoken_for
        return patch.name in overlay.waivers and not overlay.guards_of(patch) and not is_tested

    def _evidence_for(self, patch: Patch) -> set[str]:
        had = {
            "tests": self.has_tests(patch),
            "probe": bool(self._overlay.guards_of(patch)),
            "waiver": self._is_waived(patch),
            "traffic": self._overlay.setup.server,
        }
        return {kind for kind in had if had[kind]}

    def _module(self, patch: Patch) -> Module:
        return self._upstream.releases[self._overlay.pin].modules[patch.bug.name]

    def _find(self, kind: str, subject: str, what: str) -> None:
        assert kind in FINDINGS
        finding = Finding(kind, f"at {self._overlay.pin}, {subject} {what}")
        if self.findings.setdefault((kind, subject), finding) is finding:
            self._tell(f"FINDING {kind}: {finding.detail}")
