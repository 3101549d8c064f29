"""Sets a candidate's result against the baseline's, for each probe that has `compare`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from fork.formats.report import count
from fork.gate.compare import slowdown
from fork.gate.compare.remembered import last_comparison, still_open
from fork.gate.compare.replies.clock import Clock
from fork.gate.compare.replies.grouping import FindingGroups
from fork.gate.compare.replies.matching import compare_captures
from fork.gate.compare.replies.versions import VersionMask
from fork.gate.compare.store import ReplyStore
from fork.gate.config.probes import ReadyProbe
from fork.ledger.measurements import BaselineComparison, Difference, Noise
from fork.ledger.receipts import ArmResult, ProbeResult
from fork.overlay.config.probes import Compare

_LISTED = 50  # differences, and fields of noise: a receipt stays small
_ROUNDING_SECONDS = 0.05  # of an arm's `seconds`
USE_THE_TREE = 'start the server from `{tree}`, as with `env: {PYTHONPATH: "{tree}"}`'
_REPAIR = "read the baseline's log; `gate.until` can build and start the old pin its own way"


class _CouldNotTell(Exception):
    """Its argument says why."""


@dataclass(frozen=True)
class BaselineJudge:
    """Needs neither a plan nor the ledger."""

    baseline: ArmResult | None  # None if there is no previous pin
    store: ReplyStore
    redact: Callable[[str], str]
    others: Sequence[ArmResult] = ()  # arms that must not have run while these two were timed
    earlier: Sequence[ArmResult] = ()  # the candidates of past gates, newest first
    sent_to_baseline: Sequence[ReadyProbe] = ()  # each with its launch there

    def judged(self, candidate: ArmResult, probes: Sequence[ReadyProbe]) -> ArmResult:
        """The candidate, with each comparison and what follows from it.

        A difference makes a probe `failed`, never `bug`: it may be meant, so it guards no patch.
        """
        results, faults, doubts = {p.name: p for p in candidate.probes}, [], []
        for probe in probes:
            if probe.config.compare is None or (tried := results.get(probe.name)) is None:
                continue
            found = self._compare(probe, candidate, tried)
            results[probe.name] = replace(tried, comparison=found)
            if not tried.passed or found.outcome in ("same", "no-baseline"):
                continue
            if found.outcome == "unknown" and not tried.advisory:
                doubts.append(f"{probe.name}: {found.reason}")
            if not probe.guards:
                results[probe.name] = replace(
                    results[probe.name],
                    outcome="unclear" if found.outcome == "unknown" else "failed",
                    reason=found.reason,
                    failures=found.differing if found.outcome == "differs" else 0,
                )
            elif found.outcome != "unknown":  # which says nothing of the patch that it guards
                faults.append(f"{probe.name}: {found.reason}")
        judged = replace(candidate, probes=[*results.values()], faults=candidate.faults + faults)
        if doubts and not judged.failures:
            hint = USE_THE_TREE if candidate.tree_unused else None
            if self.baseline and self.baseline.failures:
                hint = (self.baseline.state != "unbuilt" and self.baseline.hint) or _REPAIR
            judged = replace(judged, state="undetermined", faults=doubts, hint=hint)
        # The log of a server that answered all its requests does not explain a difference.
        return replace(judged, log=[]) if judged.failures and not candidate.failures else judged

    def _compare(
        self, sent: ReadyProbe, candidate: ArmResult, new: ProbeResult
    ) -> BaselineComparison:
        probe, wanted = sent.config, sent.config.compare or Compare()
        if (baseline := self.baseline) is None:
            return BaselineComparison("no-baseline", "there is no previous pin to compare with")
        found = BaselineComparison("same", baseline=baseline.tag, boots=probe.boots)
        try:
            old = _usable(baseline, new)
            if wanted.replies:
                captures = (*old.captures, *old.rechecks, *new.captures)
                if not all(each.replies in self.store for each in captures):
                    raise _CouldNotTell("a result file lacks its replies: it was cut or edited")
                clock = Clock([span_of(baseline), span_of(candidate)])
                versions = (
                    VersionMask(baseline.tag, candidate.tag) if wanted.ignore_version else None
                )
                rechecks = old.rechecks or None
                groups, uncompared = compare_captures(
                    probe, old.captures, new.captures, self.store, clock, versions, rechecks
                )
                last = last_comparison(self.earlier, candidate, new, baseline.tag)
                found = replace(found, boots=max(probe.boots, last.boots if last else 0))
                found = self._with_replies(found, wanted, groups, still_open(last, probe, versions))
                if uncompared:
                    unsent = f"the baseline did not answer {count(uncompared, 'request')} twice"
                    raise _CouldNotTell(f"{unsent}: {old.reason}")
            if baseline.tree_unused and candidate.tree_unused and self._starts_alike(sent):
                raise _CouldNotTell("neither server read its own tree, so both ran the same code")
            if wanted.slowdown is not None:
                _require_a_fair_race(baseline, candidate, new.name, self.others)
                found = _with_speed(found, wanted.slowdown, old, new)
        except _CouldNotTell as doubt:
            if found.outcome == "same":
                reason = f"could not be compared with {baseline.tag}: {doubt}"
                return replace(found, outcome="unknown", reason=reason)
        return found

    def _starts_alike(self, sent: ReadyProbe) -> bool:
        """Otherwise the launch may itself pick the release, as with `{tag}`."""
        return all(p.launch == sent.launch for p in self.sent_to_baseline if p.name == sent.name)

    def _with_replies(
        self,
        found: BaselineComparison,
        wanted: Compare,
        groups: FindingGroups,
        remembered: Sequence[Difference],
    ) -> BaselineComparison:
        accepted = wanted.accepted(found.baseline or "")
        differences = [*map(self._redacted, groups.differences())]
        seen = {each.name for each in differences}
        differences += (each for each in remembered if each.name not in seen)
        differences = [replace(each, accepted=each.name in accepted) for each in differences]
        differences.sort(key=lambda each: each.accepted)
        noise = [
            Noise(self.redact(n.path), self.redact(n.field), n.count, n.partly)
            for n in groups.noise()[:_LISTED]
        ]
        found = replace(
            found,
            replies=groups.replies,
            differing=groups.differing(),
            differences=differences[:_LISTED],
            noise=noise,
            all_noise=bool(noise or wanted.ignore) and not (groups.has_substance or differences),
        )
        if not (unmeant := [each for each in differences if not each.accepted]):
            return found
        first, more = unmeant[0], len(unmeant) - 1
        differs = "in an earlier gate, this same build differed" if first.remembered else "differs"
        reason = (
            f"{differs} from {found.baseline} at {first.name}: was {first.baseline}, "
            f"is {first.candidate}{f'; and at {more:,} more' if more else ''}"
        )
        return replace(found, outcome="differs", reason=reason)

    def _redacted(self, difference: Difference) -> Difference:
        texts = ("path", "field", "request", "baseline", "candidate")
        return replace(difference, **{key: self.redact(getattr(difference, key)) for key in texts})


def _usable(baseline: ArmResult, new: ProbeResult) -> ProbeResult:
    """The same probe on the baseline, if both met the same traffic. It need not have passed."""
    old = baseline.probe(new.name)
    if baseline.state != "ran" or old is None:
        raise _CouldNotTell(
            f"baseline: {next(iter(baseline.faults), 'it was not sent this probe')}"
        )
    for name, tried in (("baseline", old), ("candidate", new)):
        if not tried.captures or not tried.booted:
            raise _CouldNotTell(f"{name}: {tried.reason}")
        if tried.cut_off_by:
            cause = f"the {name} did not get through {tried.cut_off_by}, which is sent before it"
            raise _CouldNotTell(f"{cause}; list {new.name} first")
    return old


def _require_a_fair_race(
    baseline: ArmResult, candidate: ArmResult, probe: str, others: Sequence[ArmResult]
) -> None:
    cure = "run `fork gate --arm baseline --arm candidate`, with no other arm beside it"
    if not (baseline.machine and candidate.machine and baseline.machine == candidate.machine):
        raise _CouldNotTell(f"`slowdown` needs both arms on one machine; {cure}")
    beside = [arm for arm in others if arm.machine and arm.machine.id == candidate.machine.id]
    busy = {arm.name: [span_of(arm)] for arm in beside}
    busy[baseline.name] = list(_busy(baseline))
    for timed in (candidate, baseline):
        for name, spans in busy.items():
            mine = _busy(timed, probe) if name != timed.name else ()
            if any(max(a, c) + _ROUNDING_SECONDS < min(b, d) for a, b in mine for c, d in spans):
                raise _CouldNotTell(f"{name} ran while the {timed.name} was timed; {cure}")


def _busy(arm: ArmResult, probe: str | None = None) -> Iterator[tuple[float, float]]:
    tried = (each for each in arm.probes if probe in (None, each.name))
    return ((capture.started, capture.ended) for each in tried for capture in each.captures)


def span_of(arm: ArmResult) -> tuple[float, float]:
    ended = datetime.fromisoformat(arm.finished).timestamp()
    return ended - arm.seconds, ended


def _with_speed(
    found: BaselineComparison, limit: float, old: ProbeResult, new: ProbeResult
) -> BaselineComparison:
    before, after = ([c.seconds for c in each.captures if c.seconds] for each in (old, new))
    for name, tried, seconds in (("baseline", old, before), ("candidate", new, after)):
        if len(seconds) < len(tried.captures) or (tried is new and not tried.passed):
            raise _CouldNotTell(f"the {name} could not be timed: {tried.reason}")
    if min(len(before), len(after)) < slowdown.LEAST_BOOTS:
        raise _CouldNotTell("too few boots were timed")
    speed = slowdown.measure(before, after, limit)
    if speed.at_least <= limit or found.outcome != "same":
        return replace(found, slowdown=speed)
    reason = (
        f"takes {speed.factor:.2f} times as long as {found.baseline}, and beyond doubt "
        f"{speed.at_least:.2f} times; `slowdown` is {limit:g}"
    )
    return replace(found, outcome="slower", reason=reason, slowdown=speed)
