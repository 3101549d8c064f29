"""`fork gate`: runs the arms, or joins what other machines ran, and writes the receipt."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from fork.errors import BadInput, Exit, ForkError, Refused, writing
from fork.gate.config import secrets
from fork.gate.config.gate import GateConfig, read_gate
from fork.gate.decide.make_receipt import Judged, make_receipt
from fork.gate.decide.verdicts import candidate_exit
from fork.gate.plan.arms import Arm
from fork.gate.plan.builds import Planned, plan_gate
from fork.gate.plan.inputs import binding_of, fingerprints
from fork.gate.run import result_files
from fork.gate.run.join import collect, read_results
from fork.gate.run.runner import Runner
from fork.gate.runtimes.source_tree import Trees
from fork.history.model import Finding
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.ledger.receipts import CANDIDATE, ArmResult, Build, BuiltImage, details, digest
from fork.overlay.overlay import Overlay, editing
from fork.series.fixes import entry_for, find_patch_fixes


@dataclass(frozen=True)
class GateOptions:
    offline: bool = False
    prebuilt: bool = False
    jobs: int = 1
    fresh: bool = False  # take up no arm that an interrupted run finished
    runtime: str | None = None
    control_dockerfile: Path | None = None
    join: Sequence[Path] = ()


@dataclass(frozen=True)
class Gated:
    setup: GateConfig
    event: Event
    judged: Judged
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


def gate(root: Path, options: GateOptions | None = None) -> Gated:
    options = options or GateOptions()
    offered = read_results(options.join)
    planned = _plan(root, options, os.environ if offered.ran_with(os.environ) else {})
    setup, plan, commit = planned.setup, planned.plan, planned.binding.commit
    patches = plan.arms[CANDIDATE].recipe.watched
    findings = find_patch_fixes(setup.overlay, planned.repository, patches, commit, brief=True)
    resumed: list[str] = []
    ignored: list[str] = []
    if options.join:
        results, ignored = collect(planned, offered)
    else:
        arms = list(plan.arms.values())
        runner = _runner(planned, arms, options)
        runner.resume([] if options.fresh else arms)
        runner.run(arms, options.jobs)
        results, resumed = runner.results, runner.resumed
    with editing(root) as overlay:
        ledger = Ledger(overlay)
        judged = make_receipt(setup, plan, planned.binding, results, planned.receipts)
        event = ledger.append(_event(setup, commit, judged, findings))
        overlay.publish()
        is_stale = _has_moved(planned, overlay, ledger)
    result_files.Saved(root).clear()
    return Gated(setup, event, judged, findings, resumed, ignored, is_stale)


def list_arms(root: Path, options: GateOptions) -> list[Arm]:
    return list(_plan(root, options, os.environ).plan.arms.values())


def run_arms(root: Path, names: Sequence[str], out: Path | None, options: GateOptions) -> ArmsRun:
    """Writes no receipt. A control or a minus arm is meant to fail, so that is no error here."""
    planned = _plan(root, options, None)
    known = planned.plan.arms
    if unknown := [name for name in names if name not in known]:
        hint = "`fork gate --list-arms` names them"
        raise BadInput(f"this gate has no arm {unknown[0]}", details=list(known), hint=hint)
    if out is not None and out.is_file():
        with writing(out):
            out.unlink()  # or a run that dies would leave an older result in its place
    arms = [known[name] for name in dict.fromkeys(names)]
    runner = _runner(planned, arms, options)
    others = [arm for name, arm in known.items() if name not in names and arm.role != CANDIDATE]
    runner.resume([] if options.fresh else others)
    runner.run(arms, options.jobs)
    results = [runner.results[arm.name] for arm in arms]
    if out is not None:
        binding = digest(planned.binding)
        names = secrets.named_in([(c.launch, c.probe) for arm in arms for c in arm.checks])
        result_files.write(out, binding, results, fingerprints(names, os.environ, binding))
    codes = [candidate_exit(each) for each in results if each.role == CANDIDATE]
    codes += [Exit.UNDETERMINED for each in results if each.state != "ran"]
    return ArmsRun(results, out, Exit.NO if Exit.NO in codes else max(codes, default=Exit.OK))


def _plan(root: Path, options: GateOptions, environment: Mapping[str, str] | None) -> Planned:
    return plan_gate(
        root,
        offline=options.offline,
        runtime=options.runtime,
        control_dockerfile=options.control_dockerfile,
        environment=environment,
    )


def _runner(planned: Planned, arms: Sequence[Arm], options: GateOptions) -> Runner:
    prebuilt = _prebuilt(planned.setup, arms) if options.prebuilt else None
    return Runner(planned.setup, planned.plan, Trees(planned.repository), prebuilt)


def _prebuilt(setup: GateConfig, arms: Sequence[Arm]) -> dict[str, BuiltImage]:
    if setup.runtime != "docker":
        raise BadInput("--prebuilt needs the docker runtime", hint="leave it out")
    oldest_first = reversed(list(details(setup.ledger, "built", Build)))
    images = {image.source: image for _, build in oldest_first for image in build.images}
    if lacking := [arm.name for arm in arms if arm.recipe.source not in images]:
        raise Refused(
            "the ledger has no image of the overlay as it is now",
            details=[f"not built: {name}" for name in lacking],
            hint="run `fork build --push`, and bring its ledger event here",
        )
    return images


def _event(
    setup: GateConfig, commit: str, judged: Judged, findings: Mapping[str, Finding]
) -> Event:
    overlay, receipt = setup.overlay, judged.receipt
    mentions = []
    for name, (verdict, reason, _) in judged.judgements.items():
        action = "propose" if overlay.series.entries[name].retiring else "keep"
        mention = entry_for(overlay, name, findings[name], action=action, verdict=verdict.value)
        mentions.append(msgspec.structs.replace(mention, reason=reason))
    return Event(
        "gated",
        overlay.config.upstream.tag,
        commit,
        reason=judged.summary,
        artifact=receipt.candidate.artifact,
        patches=mentions,
        detail=msgspec.to_builtins(receipt),
    )


def _has_moved(planned: Planned, overlay: Overlay, ledger: Ledger) -> bool:
    try:
        now = read_gate(overlay, ledger, planned.setup.runtime)
        return binding_of(now, planned.binding.commit) != planned.binding
    except ForkError:
        return True
