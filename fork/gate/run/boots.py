"""Sends one arm's probes, on as many fresh servers as they need.

Results of two arms are compared, so each probe has to meet its server in the same state on both.
Every boot therefore gets its profile's probes from the first on, in order, each the same number of
times. Rounds beyond that number are sent only where no probe that is compared comes after them.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import IO

from fork.gate.compare.pace import Pace
from fork.gate.config.launch import Launch
from fork.gate.config.probes import ReadyProbe
from fork.gate.decide.probe_outcome import Observed, captures_of, score
from fork.gate.plan.arms import Arm
from fork.gate.plan.make_plan import RoundBudget
from fork.gate.probes.protocol import Tally, Target
from fork.gate.run import health, hooks
from fork.gate.run.cleanup import GateRun
from fork.gate.run.logs import ArmLog, Matches
from fork.gate.run.processes import MARKER
from fork.gate.runtimes.protocol import Built, Launcher, Server
from fork.ledger.receipts import BASELINE, CANDIDATE

_SPARE_SECONDS = 30


class Boots:
    def __init__(
        self,
        arm: Arm,
        launcher: Launcher,
        run: GateRun,
        log: ArmLog,
        owed: Callable[[ReadyProbe], RoundBudget],
        pace: Pace | None = None,
    ) -> None:
        """`pace` is for an arm whose probes are compared with those of another."""
        self._arm, self._launcher, self._run = arm, launcher, run
        self._log, self._owed, self._pace = log, owed, pace
        self._is_baseline = arm.role == BASELINE
        self._patterns = [c.config.signature for c in arm.probes if c.config.signature]
        self._logged = Matches()  # on all boots
        self._topped_up: set[str] = set()
        self.seen: dict[str, list[Observed]] = defaultdict(list)  # by probe, one for each boot
        self.count = 0
        self.faults: list[str] = []  # broken log rules
        self.last_words: list[str] = []  # the end of the first log that went wrong
        self.profile_logs: dict[str, list[str]] = {}  # the same for each named profile
        self.profile: str | None = None  # the one whose probes are being sent

    def send_all(self, built: Built) -> None:
        for profile in dict.fromkeys(probe.config.profile for probe in self._arm.probes):
            probes = [probe for probe in self._arm.probes if probe.config.profile == profile]
            self.profile = profile
            while due := [index for index, probe in enumerate(probes) if self._is_due(probe)]:
                self._send_in_order(built, probes[: due[-1] + 1])
        self.profile = None

    def total(self, probe: ReadyProbe) -> Observed:
        """Over all boots. In an arm that should be free of the bug, a signature counts wherever
        it was logged; in one that should show it, only where this probe set it off."""
        boots, signature = self.seen[probe.name], probe.config.signature or ""
        own_hits = sum(boot.log_hits for boot in boots)
        return Observed(
            Tally.sum([boot.tally for boot in boots]),
            next((boot.trouble for boot in boots if boot.trouble), None),
            own_hits if self._arm.patch else self._logged.counts[signature],
            self._logged.lines.get(signature, ""),
            next((boot.cut_off_by for boot in boots if boot.cut_off_by), None),
            all(boot.booted for boot in boots),
        )

    def _is_due(self, probe: ReadyProbe) -> bool:
        if not (boots := self.seen[probe.name]):
            return True
        outcomes = {score(probe.config, boot).outcome for boot in boots}
        is_wanted = self._arm.patch in probe.guards or self._arm.role == "control-with"
        # The baseline need not pass: the probe may expect what only the new release does.
        may_go_on = boots[-1].tally.captures and (outcomes == {"passed"} or self._is_baseline)
        if may_go_on and self._pace and self._pace.wants_boot(probe.config, captures_of(boots)):
            return True
        if "failed" in outcomes or ("bug" in outcomes and self._arm.patch is None):
            return False
        if not is_wanted and self._arm.role != CANDIDATE:
            return False  # it is sent here only because it comes before another
        return len(boots) < self._owed(probe).boots or self._lacks_rounds(probe)

    def _lacks_rounds(self, probe: ReadyProbe) -> bool:
        owed, sent = self._owed(probe), sum(boot.tally.rounds for boot in self.seen[probe.name])
        is_open = self._arm.role == CANDIDATE and probe.name not in self._topped_up
        return is_open and sent < owed.least + owed.spare

    def _send_in_order(self, built: Built, probes: list[ReadyProbe]) -> None:
        """A crash costs the probe that met it. A fresh server then gets the others."""
        found: dict[str, Observed] = {}
        crash_logs: dict[str, Matches] = {}
        occasion = hooks.HookedLaunch.of(self._arm, built, self.profile)
        while len(found) < len(probes):
            surviving = [probe for probe in probes if probe.name not in crash_logs]
            self._log.forget_tail()
            with hooks.around(self._run, self._log, probes[0].launch, occasion):
                observed, logged = self._boot(built, surviving)
                for probe in (c for c in surviving if c.name in observed and c.name not in found):
                    signature, seen = probe.config.signature or "", observed[probe.name]
                    # A crash that showed this probe's own bug is no other traffic: it is the bug.
                    crashed = (n for n, log in crash_logs.items() if not log.counts[signature])
                    found[probe.name] = seen._replace(cut_off_by=next(crashed, seen.cut_off_by))
                    self.seen[probe.name].append(found[probe.name])
            crash_logs |= {name: logged for name, seen in observed.items() if seen.trouble}

    def _boot(self, built: Built, probes: list[ReadyProbe]) -> tuple[dict[str, Observed], Matches]:
        faults = len(self.faults)
        with self._log.section(f"server, profile {self.profile or 'default'}") as output:
            observed = self._serve(built, probes, output)
            logged = Matches().search(output, self._patterns)
            self._logged.search(output, self._patterns)
        is_bad = any(seen.trouble or seen.tally.failed_rounds for seen in observed.values())
        if is_bad or len(self.faults) > faults:
            self.last_words = self.last_words or self._log.tail
            if self.profile is not None and self._log.tail:
                self.profile_logs.setdefault(self.profile, self._log.tail)
        return observed, logged

    def _serve(
        self, built: Built, probes: list[ReadyProbe], output: IO[bytes]
    ) -> dict[str, Observed]:
        """One boot. It ends at the first probe that the server does not outlive."""
        launch = probes[0].launch
        if built.tree and not launch.takes_port:
            self._owed(probes[0])  # it may wait for the controls, which need the same fixed port
        self.count += 1
        with self._launcher.start(built, launch, output) as server:
            with self._run.progress(f"{self._arm.name}: waiting for the server"):
                trouble = health.wait_until_up(server, launch.ready)
            at_boot = {probe.name: self._hits(probe, server, output) for probe in probes}
            observed = {
                probe.name: Observed(Tally(), trouble, at_boot[probe.name], booted=False)
                for probe in probes
                if trouble
            }
            cut_off_by = None
            for index, probe in enumerate(() if trouble else probes):
                by_others = self._hits(probe, server, output) - at_boot[probe.name]
                tally = self._send(probe, probes[index + 1 :], server, built)
                # A crash, or the signature in the log, may come a moment after the last reply.
                is_decided = tally.wrong_rounds > 0 and probe.config.signature is None
                is_decided |= self._is_only_measured(probe)
                may_follow = (probe is probes[-1] and not is_decided) or self._counts_hits(probe)
                trouble = health.afterwards(
                    server,
                    launch.ready,
                    speaks_http=not probe.config.runs_a_program,
                    settle=may_follow or tally.completed < tally.requests,
                )
                hits = self._hits(probe, server, output) - by_others
                observed[probe.name] = Observed(tally, trouble, hits, cut_off_by=cut_off_by)
                if trouble:
                    break
                if tally.rounds < probe.config.rounds_per_boot:
                    cut_off_by = cut_off_by or probe.name
            server.flush_log()
            if self._arm.role == CANDIDATE:
                is_first = not self.seen[probes[0].name]  # only that boot gets every probe
                self._apply_rules(launch, output, got_all=is_first and not trouble)
        return observed

    def _is_only_measured(self, probe: ReadyProbe) -> bool:
        """This boot is there for a comparison, and the probe is judged on others."""
        is_extra = len(self.seen[probe.name]) >= self._owed(probe).boots
        return self._is_baseline or (probe.config.is_timed and is_extra)

    def _counts_hits(self, probe: ReadyProbe) -> bool:
        """Whether to count the signature for each probe: only where the bug should show."""
        return probe.config.signature is not None and self._arm.patch in probe.guards

    def _hits(self, probe: ReadyProbe, server: Server, output: IO[bytes]) -> int:
        """How often the log holds its signature so far."""
        if not (signature := probe.config.signature) or not self._counts_hits(probe):
            return 0
        server.flush_log()
        return Matches().search(output, [signature]).counts[signature]

    def _send(
        self, probe: ReadyProbe, later: Sequence[ReadyProbe], server: Server, built: Built
    ) -> Tally:
        target = Target(
            server.endpoint,
            built.tree,
            lambda: health.is_alive(server),
            self._run.redact,
            probe.launch.ready.path,
            {MARKER: self._run.id},
            self._run.replies,
            lacks_baseline=self._arm.role == CANDIDATE and not self._arm.is_compared,
        )
        owed, earlier = self._owed(probe), self.seen[probe.name]
        rounds, spare = probe.config.rounds_per_boot, 0
        is_last_boot = len(earlier) + 1 >= owed.boots
        would_disturb = any(self._owed(p).is_compared or p.config.compare for p in later)
        if is_last_boot and not would_disturb and self._lacks_rounds(probe):
            self._topped_up.add(probe.name)
            rounds = max(rounds, owed.least - sum(boot.tally.rounds for boot in earlier))
            spare = owed.spare
        times = "once" if rounds == 1 else f"{rounds:,} times"
        with self._run.progress(f"{self._arm.name}: sending {probe.name}, {times}"):
            tally = probe.prepared.send(target, rounds)
            deadline = time.monotonic() + _SPARE_SECONDS
            while spare and not tally.failed_rounds and time.monotonic() < deadline:
                fitting = (deadline - time.monotonic()) * tally.rounds / max(tally.seconds, 1e-6)
                batch = max(min(spare, tally.rounds, int(fitting)), 1)
                tally = Tally.sum([tally, probe.prepared.send(target, batch)])
                spare -= batch
        return tally

    def _apply_rules(self, launch: Launch, output: IO[bytes], *, got_all: bool) -> None:
        rules = launch.log
        found = Matches().search(output, rules.must_appear + rules.must_not_appear)
        for pattern in rules.must_not_appear:
            if found.counts[pattern]:
                self.faults.append(f"the log must not match /{pattern}/: {found.lines[pattern]}")
        if got_all:
            lacking = (pattern for pattern in rules.must_appear if not found.counts[pattern])
            self.faults += [f"the log must match /{pattern}/, and does not" for pattern in lacking]
