"""`fork gate`: runs the arms, or joins what other machines ran, and writes the receipt."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from fork.context import Context
from fork.errors import BadInput, Exit, ForkError, Refused, writing
from fork.gate.compare.store import ReplyStore
from fork.gate.config.gate import GateConfig, read_gate
from fork.gate.decide.make_receipt import JudgedGate, make_receipt
from fork.gate.decide.retirement import CurrentReceipt
from fork.gate.decide.verdicts import candidate_exit
from fork.gate.inside.running import BoxRun, run_inside
from fork.gate.plan.arms import Arm
from fork.gate.plan.builds import Planned, plan_gate
from fork.gate.plan.inputs import binding_of
from fork.gate.run.results import result_files
from fork.gate.run.results.join import collect, read_results, superseded
from fork.gate.run.runner import Runner
from fork.history.model import Finding
from fork.ledger.events import Event
from fork.ledger.receipts import BASELINE, CANDIDATE, ArmResult, Build, BuiltImage, details
from fork.series.fixes import entry_for, find_patch_fixes
from fork.series.publish import publish


@dataclass(frozen=True)
class GateOptions:
    prebuilt: bool = False
    jobs: int = 1
    fresh: bool = False  # take up no arm that an interrupted run finished
    runtime: str | None = None
    control_dockerfile: Path | None = None
    join: Sequence[Path] = ()


@dataclass(frozen=True)
class Gated:
    gate: GateConfig
    event: Event
    judged: JudgedGate
    findings: Mapping[str, Finding]
    resumed: Sequence[str]
    ignored: Sequence[str]  # why each result that was offered to --join was not used
    is_stale: bool  # the overlay changed while the gate ran

    @property
    def exit(self) -> Exit:
        return self.judged.exit


@dataclass(frozen=True)
class ArmsRun:
    arms: list[ArmResult]
    out: Path | None
    exit: Exit


def gate(context: Context, options: GateOptions) -> Gated:
    offered = read_results(options.join, replies := ReplyStore(context.root))
    # A Compose file's variables may be unset, so for it an empty environment is an answer too.
    unknown = (
        None if (settings := context.overlay.config.gate) and settings.compose else dict[str, str]()
    )
    planned = _plan(context, options, os.environ if offered.ran_with(os.environ) else unknown)
    gate, plan, commit = planned.gate, planned.plan, planned.binding.commit
    patches = plan.arms[CANDIDATE].spec.watched
    findings = find_patch_fixes(
        gate.overlay, context.upstream, patches, commit, gate.overlay.config.workarounds, brief=True
    )
    resumed: list[str] = []
    ignored: list[str] = []
    if options.join:
        results, ignored = collect(planned, offered)
    else:
        arms = list(plan.arms.values())
        runner = _runner(context, planned, arms, options)
        runner.resume([] if options.fresh else arms)
        runner.run(arms, options.jobs)
        results, resumed, replies = runner.results, runner.resumed, runner.replies
    others = superseded(planned, offered, results.get(CANDIDATE))
    with context.editing() as locked:
        judged = make_receipt(
            gate, plan, planned.binding, results, planned.receipts, replies, others
        )
        event = locked.ledger.append(_event(gate, commit, judged, findings))
        publish(locked.overlay)
        is_stale = _has_changed(planned, locked)
    result_files.SavedArms(context.root).clear()
    return Gated(gate, event, judged, findings, resumed, ignored, is_stale)


def plan_only(context: Context, options: GateOptions) -> Planned:
    return _plan(context, options, os.environ)


def covering_receipt(context: Context) -> CurrentReceipt | None:
    """The receipt of a complete gate on the overlay as it is now, if there is one."""
    gate, pin = read_gate(context.overlay, context.ledger), context.pin
    try:
        receipt = CurrentReceipt(gate, pin)
    except Refused:
        return None
    return receipt if receipt.is_complete else None


def run_arms(
    context: Context, names: Sequence[str], out: Path | None, options: GateOptions
) -> ArmsRun:
    """Writes no receipt. A control or a minus arm is meant to fail, so that is no error here."""
    planned = _plan(context, options, None)
    known = planned.plan.arms
    if unknown := [name for name in names if name not in known]:
        hint = "`fork gate --list-arms` names them"
        raise BadInput(f"this gate has no arm {unknown[0]}", details=list(known), hint=hint)
    if out is not None and out.is_file():
        with writing(out):
            out.unlink()  # or a run that dies would leave an older result in its place
    arms = [known[name] for name in dict.fromkeys(names)]
    runner = _runner(context, planned, arms, options)
    others = [arm for name, arm in known.items() if name not in names and arm.role != CANDIDATE]
    runner.resume([] if options.fresh else others)
    writer = result_files.ResultWriter(planned)
    runner.run(arms, options.jobs)
    results = [runner.results[arm.name] for arm in arms]
    if out is not None:
        writer.write(out, arms, results, runner.replies)
    return _ran(results, out)


def gate_inside(
    context: Context, out: Path, control_dockerfile: Path | None = None
) -> tuple[ArmsRun, BoxRun]:
    """Like `run_arms`, for the arms that this box can make of its own image."""
    box = run_inside(context, out, control_dockerfile)
    return _ran(box.arms, out), box


def _ran(results: list[ArmResult], out: Path | None) -> ArmsRun:
    codes = [candidate_exit(each) for each in results if each.role == CANDIDATE]
    codes += [Exit.UNDETERMINED for each in results if each.state != "ran"]
    codes += [Exit.UNDETERMINED for each in results if each.role == BASELINE and not each.was_tried]
    counting = (probe for each in results for probe in each.probes if not probe.advisory)
    codes += [Exit.UNDETERMINED for probe in counting if probe.outcome == "unclear"]
    return ArmsRun(results, out, Exit.worst(codes))


def _plan(context: Context, options: GateOptions, environment: Mapping[str, str] | None) -> Planned:
    return plan_gate(context, options.runtime, options.control_dockerfile, environment)


def _runner(
    context: Context, planned: Planned, arms: Sequence[Arm], options: GateOptions
) -> Runner:
    prebuilt = _prebuilt(planned.gate, arms) if options.prebuilt else None
    return Runner(context, planned.gate, planned.plan, prebuilt)


def _prebuilt(gate: GateConfig, arms: Sequence[Arm]) -> dict[str, BuiltImage]:
    if gate.image is None:
        raise BadInput("--prebuilt needs the docker runtime", hint="leave it out")
    oldest_first = reversed(list(details(gate.ledger, "built", Build)))
    images = {image.source: image for _, build in oldest_first for image in build.images}
    if lacking := [arm.name for arm in arms if arm.spec.source not in images]:
        raise Refused(
            "the ledger has no image of the overlay as it is now",
            details=[f"not built: {name}" for name in lacking],
            hint="run `fork build --push`, and bring its ledger event here",
        )
    return images


def _event(
    gate: GateConfig, commit: str, judged: JudgedGate, findings: Mapping[str, Finding]
) -> Event:
    overlay, receipt = gate.overlay, judged.receipt
    entries = []
    for name, (verdict, reason, _) in judged.judgements.items():
        action = "propose" if overlay.inventory[name].retiring else "keep"
        entry = entry_for(overlay, name, findings[name], action=action, verdict=verdict.value)
        entries.append(msgspec.structs.replace(entry, reason=reason))
    return Event(
        "gated",
        overlay.config.upstream.tag,
        commit,
        reason=judged.summary,
        artifact=receipt.candidate.artifact,
        patches=entries,
        detail=msgspec.to_builtins(receipt),
    )


def _has_changed(planned: Planned, context: Context) -> bool:
    try:
        now = read_gate(context.overlay, context.ledger, planned.gate.runtime)
        return binding_of(now, planned.binding.commit) != planned.binding
    except ForkError:
        return True
