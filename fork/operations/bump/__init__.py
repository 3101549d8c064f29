"""`fork bump`: moves the pins, refreshes what is carried, and proposes retirements."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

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
from fork.series.bump_plan import Action, BumpPlan, BumpPlanner, Choice
from fork.series.conflicts import ConflictSession, StoppedAtConflict
from fork.series.fixes import entry_for
from fork.series.own_changes.parts import part_lines
from fork.series.own_changes.rule import given_up_detail
from fork.series.rewrite import write_patches


class BumpOptions(msgspec.Struct, frozen=True):
    tag: str = ""
    propose: Sequence[str] = ()
    keep: Sequence[str] = ()
    gate: bool = False


@dataclass(frozen=True)
class Bump:
    request: BumpOptions
    standing: BumpPlan
    resumed: bool
    changed: Sequence[str] = ()
    unportable: Sequence[Problem] = ()
    needs_sync: bool = False  # the fork holds upstream's tree, which is still the old pin's
    warnings: Sequence[Refused] = ()

    @property
    def is_stopped(self) -> bool:
        return any(row.stops_bump for row in self.standing.rows)


def bump(context: Context, request: BumpOptions, *, resume: bool = False) -> Bump:
    with context.editing() as context:
        overlay = context.overlay
        session = ConflictSession.open(context, "bump", msgspec.to_builtins(request), resume=resume)
        if resume:
            request = _amended(overlay, msgspec.convert(session.arguments, BumpOptions), request)
            session.arguments.update(msgspec.to_builtins(request))
        choices = _choices(overlay, request)
        ledger, survey = context.ledger, BumpPlanner(context, request.tag, choices)
        _refuse_unlanded_proposals(survey, choices)
        _require_pins(overlay, request.tag)

        outcomes = survey.rebase({})
        hows = {outcome.how for outcome in outcomes}
        if "conflict" in hows and "empty" not in hows:
            outcomes = _replay(session, survey, request)
        result = Bump(request, survey.standing(outcomes), resume)
        if result.is_stopped:
            return result

        _record(overlay, ledger, survey, result.standing)
        carried = write_patches(overlay, ledger, outcomes, survey.move.new)
        for row in result.standing.rows:
            overlay.series.set_retiring(row.name, row.action is Action.PROPOSE)
        _move_pins(overlay, request.tag, survey.commit)
        needs_sync = overlay.config.alignment is not None and survey.commit != survey.pin_commit
        warnings = list(digest_warnings(overlay))
        changed = session.publish()
        return Bump(
            request, result.standing, resume, changed, carried.unportable, needs_sync, warnings
        )


def _replay(
    session: ConflictSession, survey: BumpPlanner, request: BumpOptions
) -> list[RebaseResult]:
    """A patch whose fix has landed may need no resolving, and the stop says so."""
    stopped_at: list[str] = []

    def explain(conflict: RebaseResult) -> list[str]:
        stopped_at.append(conflict.patch.name)
        return survey.explain(conflict)

    try:
        return session.replay(survey.rebase, explain)
    except StoppedAtConflict as stop:
        name = stopped_at[-1]
        finding, parts = survey.findings[name], survey.own[name].parts
        stop.fields |= {"history": finding.history.value, "own_changes": msgspec.to_builtins(parts)}
        if finding.history.landed:
            said = [f"its fix has landed in {request.tag}: {finding.evidence[0]}"]
            if parts:
                said += ["but these changes in it are not upstream's:", *part_lines(parts)]
            stop.details = (*said, *stop.details)
            purpose = "give them up and let the gate decide" if parts else "let the gate decide"
            stop.hint += f"; to {purpose}, abort and run `{_command_proposing(name, request)}`"
        raise


def _command_proposing(name: str, request: BumpOptions) -> str:
    words = ["fork", "bump", request.tag]
    words += (word for text in (*request.propose, name) for word in ("--propose", text))
    words += (w for text in request.keep if not matches(text, [name]) for w in ("--keep", text))
    return shlex.join(words + ["--gate"] * request.gate)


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
    overlay: Overlay, request: BumpOptions, *, only_known: bool = False
) -> dict[str, Choice]:
    choices: dict[str, Choice] = {}
    asked: dict[Choice, Sequence[str]] = {"propose": request.propose, "keep": request.keep}
    for choice, texts in asked.items():
        for text in texts:
            if only_known and not matches(text, overlay.series.entries):
                continue
            name = find_name(text, overlay.series.entries)
            if choices.setdefault(name, choice) != choice:
                raise BadInput(f"{name} has both --propose and --keep", hint="choose one")
    return choices


def _refuse_unlanded_proposals(survey: BumpPlanner, choices: dict[str, Choice]) -> None:
    for name, choice in choices.items():
        finding = survey.findings[name]
        if choice == "propose" and not finding.history.landed:
            raise Refused(
                f"{name} cannot be proposed: its history is {finding.history}",
                details=finding.evidence,
                hint="correct its commit with `fork map`, or give it up with `fork drop`",
            )


def _record(overlay: Overlay, ledger: Ledger, survey: BumpPlanner, standing: BumpPlan) -> None:
    """Running a bump again, to no effect, is no event."""
    proposed = [row.name for row in standing.rows if row.action is Action.PROPOSE]
    is_rewritten = any(row.outcome.data != row.outcome.patch.data for row in standing.rows)
    gives_up_more = any(survey.own[name].hold_it_back for name in proposed)
    is_same = standing.tag == standing.pin and proposed == standing.retiring
    if is_same and not is_rewritten and not gives_up_more:
        return
    mentions = [
        entry_for(overlay, row.name, row.finding, action=row.action.value) for row in standing.rows
    ]
    # A pin that a patch did not apply to never carried it, and would make a useless control.
    before = ledger.keep_snapshot(survey.pin_commit, without=survey.not_applying)
    detail = given_up_detail({name: survey.own[name].parts for name in proposed})
    detail |= regressed_detail(standing.regressed)
    ledger.append(
        Event(
            "bumped", standing.tag, standing.commit, patches=mentions, before=before, detail=detail
        )
    )


def _require_pins(overlay: Overlay, tag: str) -> None:
    """A bot may have moved one pin ahead of the others, which is fine."""
    for pin in overlay.config.pins:
        tags = [overlay.config.upstream.tag, tag]
        if problems := pins.disagreements(pin, overlay.read(pin.file), tags):
            raise problems[0]


def _move_pins(overlay: Overlay, tag: str, commit: str) -> None:
    old = overlay.config.upstream.tag
    for pin in overlay.config.pins:
        overlay.edit(pin.file, partial(pins.repin, pin, old_tags=[old], new_tag=tag))
    overlay.config_file.set_pin(tag, commit)


def regressed_detail(findings: Mapping[str, Finding]) -> dict[str, Any]:
    """The `detail` of a `bumped` event: the retired patches whose fix the new pin lacks."""
    reasons = {name: f"{each.history}: {each.evidence[0]}" for name, each in findings.items()}
    return {"regressed": reasons} if reasons else {}
