"""`fork bump`: moves the pins, refreshes what is carried, and proposes retirements."""

import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from fork.context import Context
from fork.errors import BadInput, Refused
from fork.history.model import Finding
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.overlay import pins
from fork.overlay.image_digests import digest_warnings
from fork.overlay.overlay import Overlay
from fork.overlay.series import find_name, matches
from fork.patching.apply.round_trip import Problem
from fork.patching.rebase.series import RebaseResult
from fork.series.bump_plan import Action, BumpPlan, BumpPlanner, Choice, off_track
from fork.series.conflicts import ConflictSession, StoppedAtConflict
from fork.series.fixes import entry_for
from fork.series.own_changes.parts import part_lines
from fork.series.own_changes.rule import given_up_detail
from fork.series.rewrite import merges_detail, write_patches
from fork.series.workarounds import set_retiring


class BumpOptions(msgspec.Struct, frozen=True):
    tag: str = ""
    propose: Sequence[str] = ()
    keep: Sequence[str] = ()
    gate: bool = False


class Bump(NamedTuple):
    """A bump that was made or, if `is_stopped`, one that changed nothing."""

    options: BumpOptions
    plan: BumpPlan
    resumed: bool
    changed: Sequence[str] = ()
    unportable: Sequence[Problem] = ()
    needs_sync: bool = False  # the fork holds upstream's tree, which is still the old pin's
    warnings: Sequence[Refused] = ()

    @property
    def is_stopped(self) -> bool:
        return any(row.stops_bump for row in self.plan.rows)


def bump(context: Context, options: BumpOptions, *, resume: bool = False) -> Bump:
    with context.editing() as context:
        overlay = context.overlay
        session = ConflictSession.open(context, "bump", msgspec.to_builtins(options), resume=resume)
        if resume:
            options = _amended(overlay, msgspec.convert(session.arguments, BumpOptions), options)
            session.arguments.update(msgspec.to_builtins(options))
        if options.gate and overlay.config.gate is None:
            hint = "add `gate` with a runtime and a probe, or bump without --gate"
            raise BadInput("has no `gate`", hint=hint, file=overlay.config_file.label)
        choices = _choices(overlay, options)
        ledger, planner = context.ledger, BumpPlanner(context, options.tag, choices)
        _refuse_unlanded_proposals(overlay, planner, choices)
        _require_pins(overlay, options.tag)

        planner.read_too(session.edited_paths)
        outcomes = planner.rebase({})
        hows = {outcome.how for outcome in outcomes}
        if "conflict" in hows and "empty" not in hows:
            outcomes = _replay(session, planner, options)
        result = Bump(options, planner.plan(outcomes), resume)
        if result.is_stopped:
            return result

        _record(overlay, ledger, planner, result.plan)
        carried = write_patches(overlay, ledger, outcomes, planner.move.new)
        for row in result.plan.rows:
            set_retiring(overlay, row.name, row.action is Action.PROPOSE)
        for pin in overlay.config.pins:
            move = partial(pins.repin, pin, old_tags=[result.plan.pin], new_tag=options.tag)
            overlay.edit(pin.file, move)
        overlay.config_file.set_pin(options.tag, planner.commit)
        needs_sync = overlay.config.alignment is not None and planner.commit != planner.pin_commit
        warnings = [*digest_warnings(overlay), *off_track(overlay, result.plan.tag)]
        changed = session.publish()
        return Bump(options, result.plan, resume, changed, carried.unportable, needs_sync, warnings)


def _replay(
    session: ConflictSession, planner: BumpPlanner, options: BumpOptions
) -> list[RebaseResult]:
    """Rebase up to the first unresolved conflict. If that patch's fix has landed, the error adds
    that it may be proposed instead of resolved."""
    stopped_at: list[str] = []

    def explain(conflict: RebaseResult) -> list[str]:
        stopped_at.append(conflict.patch.name)
        return planner.explain(conflict)

    try:
        return session.replay(planner.rebase, explain, onto=planner.commit)
    except StoppedAtConflict as stop:
        name = stopped_at[-1]
        finding, parts = planner.findings[name], planner.own[name].parts
        stop.fields |= {"history": finding.history.value, "own_changes": msgspec.to_builtins(parts)}
        if finding.history.landed:
            said = [f"its fix has landed in {options.tag}: {finding.evidence[0]}"]
            if parts:
                said += ["but these changes in it are not upstream's:", *part_lines(parts)]
            stop.details = (*said, *stop.details)
            purpose = "give them up and let the gate decide" if parts else "let the gate decide"
            stop.hint += f"; to {purpose}, abort and run `{_command_proposing(name, options)}`"
        raise


def _command_proposing(name: str, options: BumpOptions) -> str:
    words = ["fork", "bump", options.tag]
    words += (word for text in (*options.propose, name) for word in ("--propose", text))
    words += (w for text in options.keep if not matches(text, [name]) for w in ("--keep", text))
    return shlex.join(words + ["--gate"] * options.gate)


def _amended(overlay: Overlay, first: BumpOptions, now: BumpOptions) -> BumpOptions:
    """Flags given with --continue add to the first ones, and win over them."""
    if now.tag and now.tag != first.tag:
        hint = "leave the tag out, or run `fork bump --abort` first"
        raise BadInput(f"the bump that is waiting goes to {first.tag}", hint=hint)
    choices = _choices(overlay, first, only_known=True) | _choices(overlay, now)
    return BumpOptions(
        first.tag,
        [name for name, choice in choices.items() if choice == "propose"],
        [name for name, choice in choices.items() if choice == "keep"],
        first.gate or now.gate,
    )


def _choices(
    overlay: Overlay, options: BumpOptions, *, only_known: bool = False
) -> dict[str, Choice]:
    choices: dict[str, Choice] = {}
    asked: dict[Choice, Sequence[str]] = {"propose": options.propose, "keep": options.keep}
    for choice, texts in asked.items():
        for text in texts:
            if only_known and not matches(text, overlay.inventory):
                continue
            name = find_name(text, overlay.inventory)
            if choices.setdefault(name, choice) != choice:
                raise BadInput(f"{name} has both --propose and --keep", hint="choose one")
    return choices


def _refuse_unlanded_proposals(
    overlay: Overlay, planner: BumpPlanner, choices: dict[str, Choice]
) -> None:
    for name, choice in choices.items():
        finding = planner.findings[name]
        if choice == "propose" and not finding.history.landed:
            where = "`until`" if name in overlay.config.workarounds else "commit with `fork map`"
            raise Refused(
                f"{name} cannot be proposed: its history is {finding.history}",
                details=finding.evidence,
                hint=f"correct its {where}, or give it up with `fork drop`",
            )


def _record(overlay: Overlay, ledger: Ledger, planner: BumpPlanner, plan: BumpPlan) -> None:
    """Append the `bumped` event, unless this bump repeats the last one to no effect."""
    proposed = [row.name for row in plan.rows if row.action is Action.PROPOSE]
    is_rewritten = any(
        row.outcome.data != row.outcome.patch.data for row in plan.rows if row.outcome
    )
    gives_up_more = any(planner.own[name].hold_it_back for name in proposed)
    is_same = plan.tag == plan.pin and proposed == plan.retiring
    if is_same and not is_rewritten and not gives_up_more:
        return
    patch_entries = [
        entry_for(overlay, row.name, row.finding, action=row.action.value) for row in plan.rows
    ]
    # A pin that a patch did not apply to never carried it, and would make a useless control.
    before = ledger.keep_snapshot(planner.pin_commit, without=planner.not_applying)
    detail = given_up_detail({name: planner.own[name].parts for name in proposed})
    detail |= regressed_detail(plan.regressed)
    detail |= merges_detail(row.outcome for row in plan.rows if row.outcome)
    ledger.append(
        Event("bumped", plan.tag, plan.commit, patches=patch_entries, before=before, detail=detail)
    )


def _require_pins(overlay: Overlay, tag: str) -> None:
    """Each pin must name the old tag or the new one: a bot may have moved it ahead."""
    for pin in overlay.config.pins:
        tags = [overlay.config.upstream.tag, tag]
        if problems := pins.disagreements(pin, overlay.read(pin.file), tags):
            raise problems[0]


def regressed_detail(findings: Mapping[str, Finding]) -> dict[str, Any]:
    """The `detail` of a `bumped` event: the retired patches whose fix the new pin lacks."""
    reasons = {name: f"{each.history}: {each.evidence[0]}" for name, each in findings.items()}
    return {"regressed": reasons} if reasons else {}
