"""What a gate's reader should know besides the verdicts, and what to do next."""

from collections.abc import Iterator

from fork.cli.commands.gate.to_bisect import bisect_notices
from fork.cli.wording import pin_doubt_notice
from fork.formats.report import Notice, count, error_notice
from fork.gate.config.early_checks import exposed_arguments
from fork.gate.config.launch import until_entries
from fork.gate.decide.verdicts import ALLOWS_RETIREMENT
from fork.ledger.receipts import TESTS_PREFIX, Verdict
from fork.operations.gate import Gated

_WAYS_OUT = {
    Verdict.STILL_BROKEN: "`fork restore {}` to keep it, then `fork gate`",
    Verdict.HARMFUL: "repair {0} (`fork checkout DIR`), or `fork drop {0} --reason TEXT`",
    Verdict.BROKEN: "repair {} (`fork checkout DIR`) or its probe, then `fork gate`",
    Verdict.BLIND: "make the probe of {} reach the bug, then `fork gate`",
    Verdict.UNPROBED: "give {0} a probe in fork.yaml, or keep it with `fork restore {0}`",
    Verdict.INCONCLUSIVE: "fix what the table says of {}, then `fork gate`",
}
_WAYS_OUT_OF_TESTS = {
    Verdict.BLIND: "write a probe for {}, or waive it: its tests cannot see the bug",
    Verdict.INCONCLUSIVE: "put `gate.tests` right, or waive {} and guard it with a probe instead",
}


def next_step(gated: Gated) -> str:
    receipt, judgements = gated.judged.receipt, gated.judged.judgements
    proposed = [patch.name for patch in receipt.binding.proposed]
    if receipt.missing:
        return f"`fork gate --arm {receipt.missing[0]} --out FILE`, then join again"
    if any(arm.unprepared for arm in receipt.arms):
        return "put right the command or service that failed, then `fork gate`"
    for verdict, way_out in _WAYS_OUT.items():
        is_open = verdict in (Verdict.UNPROBED, Verdict.INCONCLUSIVE)
        for name in (name for name, each in judgements.items() if each.verdict is verdict):
            if not is_open or (name in proposed and receipt.candidate_passed):
                probes = {control.probe for control in receipt.controls if control.patch == name}
                is_by_tests = probes == {TESTS_PREFIX + name} and verdict in _WAYS_OUT_OF_TESTS
                if name in gated.gate.overlay.config.workarounds:
                    return way_out.replace(" (`fork checkout DIR`)", "").format(name)
                return (_WAYS_OUT_OF_TESTS[verdict] if is_by_tests else way_out).format(name)
    if not receipt.candidate_passed:
        return "put right what stopped the candidate, then `fork gate`"
    if gated.is_stale or receipt.binding.runtime != gated.gate.settings.runtime:
        return "`fork gate`"
    if unlanded := [name for name in proposed if not gated.findings[name].history.landed]:
        return f"`fork restore {unlanded[0]}`, since its fix is not in the pin"
    if proposed:
        return "`fork retire`"
    return "commit the receipt" + (
        ", then `fork promote --to IMAGE:TAG`" if gated.gate.image else ""
    )


def notices(gated: Gated) -> Iterator[Notice]:
    receipt = gated.judged.receipt
    if gated.ignored:
        yield Notice("warning", "some results were not joined", details=gated.ignored)
    for past in receipt.sightings if not receipt.candidate.failures else ():
        message = f"{past.probe} passed this time, but has shown its bug on this same build"
        hint = (
            "running again proves nothing: change the series or the release, or, if the probe "
            "was at fault, what it sends or expects"
        )
        yield Notice("error", message, hint, details=[past.reason])
    if receipt.candidate_passed and (failure := gated.judged.earlier_failure):
        hint = "make sure that you know why it passes now"
        yield Notice("warning", "this same build failed an earlier gate", hint, details=[failure])
    # The candidate comes first, and should have the last word.
    doubts = {p.name: p.warning for arm in receipt.arms[::-1] for p in arm.probes if p.warning}
    yield from (Notice("warning", f"{name}: {doubt}") for name, doubt in doubts.items())
    yield from _about_patches(gated)
    yield from _about_the_build(gated)
    yield from _about_the_launch(gated)
    yield from bisect_notices(gated)
    if receipt.binding.runtime != (named := gated.gate.settings.runtime):
        yield Notice("warning", f"fork.yaml names the {named} runtime, so this run retires nothing")
    if gated.is_stale:
        message = "the overlay changed while the gate ran, so this receipt is already stale"
        yield Notice("warning", message, "keep what a server writes out of the files that it names")


def _about_patches(gated: Gated) -> Iterator[Notice]:
    receipt = gated.judged.receipt
    proposed = [patch.name for patch in receipt.binding.proposed]
    for name, (verdict, reason, _) in gated.judged.judgements.items():
        finding = gated.findings[name]
        if verdict is Verdict.DISPUTED:
            message = (
                f"{name} is kept: its probes pass without it, and history says {finding.history}"
            )
            yield Notice("warning", message, "check that its probe still reaches the bug")
        elif verdict is Verdict.INCONCLUSIVE and name not in proposed and receipt.candidate_passed:
            yield Notice("warning", f"{name} is kept, but was not shown to be needed: {reason}")
        elif verdict in ALLOWS_RETIREMENT and not finding.history.landed:
            message = f"{name} cannot retire, since its history is {finding.history}"
            yield Notice("warning", message, details=finding.evidence[:1])
        if verdict in (Verdict.RETIRABLE, Verdict.REQUIRED):
            own = [control for control in receipt.controls if control.patch == name]
            seeing = {control.probe for control in own if control.sight == "seen"}
            for probe, why in {c.probe: c.reason for c in own if c.probe not in seeing}.items():
                yield Notice("warning", f"{probe} adds nothing for {name}: {why}")
    for probe, cases in {c.probe: c.ignored for c in receipt.controls if c.ignored}.items():
        message = f"{probe}: these fail with the patch and without, and are ignored"
        yield Notice("warning", message, details=cases[:10])
    for arm in (arm for arm in receipt.arms if arm.left_out):
        yield Notice(
            "note", f"{arm.name} also lacks {', '.join(arm.left_out)}, which need {arm.patch}"
        )


def _about_the_build(gated: Gated) -> Iterator[Notice]:
    receipt = gated.judged.receipt
    candidate = receipt.candidate
    if gated.gate.image:
        yield from (error_notice(each, "warning") for each in exposed_arguments(gated.gate.overlay))
    if candidate.pin_doubt:
        yield pin_doubt_notice(candidate.tag, candidate.pin_doubt)
    if candidate.unreached and receipt.candidate_passed:
        message = "the server never read the arm's own copy of what these patches change"
        hint = 'it may be running an installed copy: set `env: {PYTHONPATH: "{tree}"}` or the like'
        yield Notice("warning", message, hint, details=candidate.unreached[:10])
    elif candidate.unverified and gated.gate.image:
        message = (
            f"{count(len(candidate.unverified), 'patched file')} could not be verified in the image"
        )
        hint = (
            "if the image holds them as they are, say where in `image.installed`; "
            "`include` keeps tests and docs out of new backports"
        )
        yield Notice("warning", message, hint, details=candidate.unverified[:10])


def _about_the_launch(gated: Gated) -> Iterator[Notice]:
    receipt, gate, pin = gated.judged.receipt, gated.gate.settings, gated.event.tag
    holders = [gate, *gate.profiles.values()]
    for tag in sorted({control.tag for control in receipt.controls}):
        if any(until_entries(each, tag) != until_entries(each, pin) for each in holders):
            message = f"the control at {tag} was launched as `until` says, unlike the candidate"
            yield Notice("note", message, "make sure that both launches turn on the same features")
