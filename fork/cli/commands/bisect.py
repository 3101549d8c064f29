"""The arguments and the report of `fork bisect`."""

import shlex
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import typer

from fork.cli.options import Offline, overlay_context
from fork.errors import Exit
from fork.formats.report import Block, Cell, Excerpt, Notice, Report, Table, count
from fork.gate.config.launch import launch_of
from fork.gate.run.logs import log_path
from fork.history.model import short
from fork.operations.bisect import Bisection, BisectOptions, Culprit, bisect
from fork.operations.bisect.answers import SLOWDOWN, CommitAnswer
from fork.operations.bisect.arms import arm_name
from fork.overlay.config.runtimes import RuntimeName

_SYMPTOMS_SHOWN = 5
_RESULTS = {
    True: Cell("passes", "good"),
    False: Cell("fails", "bad"),
    None: Cell("skipped", "warn"),
}


def run(
    probe: Annotated[str, typer.Argument(metavar="PROBE", help="A probe's name, or tests:PATCH.")],
    old: Annotated[str, typer.Argument(metavar="OLD", help="A release tag, or any commit.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="One at which the result differs.")],
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="PATCH", help="Leave this patch or workaround out. Repeatable."),
    ] = None,
    rounds: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Send at least N rounds, for a rare failure."),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="TAG", help="With `compare`: compare with this, and not with OLD."),
    ] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Try again what an interrupted bisect had tried.")
    ] = False,
    runtime: Annotated[
        RuntimeName | None,
        typer.Option(help="Use another runtime than fork.yaml's."),
    ] = None,
    offline: Offline = False,
) -> Report:
    options = BisectOptions(without or (), rounds, fresh, runtime, baseline)
    done = bisect(overlay_context(offline), probe, old, new, options)
    if done.culprit:
        report = _found(done, done.culprit, options)
    else:
        report = _several(done) if done.suspects else _agreeing(done, options)
    report.blocks.insert(0, _table(done))
    report.data = _fields(done)
    return report


def _found(done: Bisection, culprit: Culprit, options: BisectOptions) -> Report:
    commit, is_fix = done.commits[culprit.answer.commit], culprit.answer.passes
    having, lacking = (done.new, done.old) if culprit.is_in_new else (done.old, done.new)
    lines = [f"commit        {commit.oid}", f"subject       {commit.subject}"]
    lines += [f"pull request  #{culprit.pull_request}"] if culprit.pull_request else []
    where = Excerpt(f"{having.name} has it, and {lacking.name} does not:", lines)
    title = f"{done.probe.name} first {_result(done, culprit.answer)} at {short(commit.oid)}"
    pin = done.gate.overlay.config.upstream.tag
    if not is_fix and not culprit.is_in_new:
        step = f"move to {done.new.name}, which is free of it"
    elif not is_fix:
        step = _repair(done, options)
    elif culprit.is_in_pin and culprit.is_in_new:
        step = f"nothing to add: your pin, {pin}, has this fix"
    elif culprit.patch:
        step = f"nothing to add: {culprit.patch} is mapped to this fix"
    else:
        step = f"`fork add {commit.oid[:12]}`"
        step += f", once you have bumped to {done.new.name}" * culprit.is_in_pin
    blocks: list[Block] = [where, *_doubts(done, culprit)]
    has_other_replies = any(each.name != SLOWDOWN for each in culprit.answer.symptoms)
    if has_other_replies and not is_fix and not (culprit.is_in_pin or culprit.patch):
        hint = f"if it is the one that you want, `fork add {commit.oid[:12]}`"
        blocks.append(Notice("note", "a comparison cannot tell which behaviour is right", hint))
    return Report(f"{title}: {commit.subject}", blocks, next=step)


def _result(done: Bisection, answer: CommitAnswer) -> str:
    if done.baseline is None:
        return _RESULTS[answer.passes].text
    passing = "comes nearer to" if answer.symptoms else "matches"
    return f"{passing if answer.passes else 'differs from'} {done.baseline.name}"


def _repair(done: Bisection, options: BisectOptions) -> str:
    if done.later is None:
        return f"tell upstream: it has nothing after {done.new.name} that could repair it"
    command = _command(done, done.new.name, done.later, options, *options.without)
    return f"`{command}`, to find the commit that repairs it"


def _doubts(done: Bisection, culprit: Culprit) -> Iterator[Notice]:
    at, before = culprit.answer, culprit.before
    if done.baseline and at.passes and at.symptoms:
        left = [each.example for each in at.symptoms[:_SYMPTOMS_SHOWN]]
        yield Notice("warning", f"it still differs from {done.baseline.name}", details=left)
    if done.baseline and not at.passes:
        shown = {each.name for each in (*at.symptoms, *done.answers[done.old.commit].symptoms)}
        if rest := [
            s.example for s in done.answers[done.new.commit].symptoms if s.name not in shown
        ]:
            message = f"{done.new.name} also differs in ways that this commit does not explain"
            hint = "to find their cause, `accept` or `ignore` what it changes, and bisect again"
            yield Notice("warning", message, hint, details=rest[:_SYMPTOMS_SHOWN])
    for name in sorted(set(at.carried) ^ set(before.carried)):
        side = "on this commit, but not before" if name in at.carried else "only before this commit"
        yield Notice("warning", f"{name} was carried {side}, which may be the cause")
    profile = done.probe.config.profile if done.probe.config else None
    launch = partial(launch_of, done.gate.settings, profile)
    is_other_image = done.gate.image and at.release != before.release
    if is_other_image or launch(at.release) != launch(before.release):
        what = "image" if done.gate.image else "launch"
        message = (
            f"it ran with the {what} of {at.release}, its parent with that of {before.release}"
        )
        yield Notice("warning", message, f"the cause may be in the {what}, and not in the commit")


def _several(done: Bisection) -> Report:
    lines = [f"{short(oid)} {done.commits[oid].subject}" for oid in done.suspects]
    skips = [a for a in done.answers.values() if a.passes is None and a.commit in done.suspects]
    hint = next((skip.hint for skip in skips if skip.hint and not skip.release), None)
    logs = [f"read {log_path(arm_name(skip.commit))}" for skip in skips if skip.release]
    return Report(
        f"Could not tell: {done.probe.name} changes at one of {count(len(lines), 'commit')}",
        [Excerpt("Skipped commits leave these, oldest first:", lines)],
        next=hint or next(iter(logs), "read these commits") + ", to see why it was skipped",
        exit=Exit.UNDETERMINED,
    )


def _agreeing(done: Bisection, options: BisectOptions) -> Report:
    ends = [done.answers[end.commit] for end in (done.old, done.new)]
    guarded = [name for name in done.probe.guards if any(name in end.carried for end in ends)]
    if not ends[0].passes:
        step = "name a release at which it passes"
    elif guarded:
        command = _command(done, done.old.name, done.new.name, options, *options.without, *guarded)
        step = f"`{command}`, to find upstream's fix: the series hides the bug"
    else:
        step = "name a release at which it fails"
        step += "; if it fails only at times, raise `--rounds`" if done.probe.config else ""
    result = _result(done, ends[0])
    title = f"{done.probe.name} {result} at both {done.old.name} and {done.new.name}"
    return Report(title, next=step, exit=Exit.NO)


def _command(done: Bisection, old: str, new: str, options: BisectOptions, *without: str) -> str:
    words = ["fork", "bisect", done.probe.name, old, new]
    words += (word for name in without for word in ("--without", name))
    if done.baseline and done.baseline.name != old:
        words += ["--baseline", done.baseline.name]
    words += ["--rounds", str(options.rounds)] if options.rounds else []
    return shlex.join(words + (["--runtime", options.runtime] if options.runtime else []))


def _table(done: Bisection) -> Table:
    names = {end.commit: end.name for end in (done.baseline, done.old, done.new) if end}
    rows = [
        (short(oid), _RESULTS[a.passes], names.get(oid) or done.commits[oid].subject, _why(a))
        for oid, a in done.answers.items()
    ]
    return Table(("tried", "result", "commit", "why"), rows)


def _why(answer: CommitAnswer) -> str:
    parts = ["from an earlier run"] * answer.is_resumed
    if answer.passes and answer.cases:
        passed = sum(each.outcome == "passed" for each in answer.cases.values())
        parts.append(count(passed, "case"))
    elif answer.passes and not answer.reason:
        parts.append(count(answer.rounds, "round"))
    elif 0 < answer.failed_rounds < answer.rounds:
        parts.append(f"{answer.failed_rounds:,} of {answer.rounds:,} rounds")
    return "; ".join(filter(None, [*parts, answer.reason]))


def _fields(done: Bisection) -> dict[str, Any]:
    culprit = done.culprit
    return {
        "commit": culprit and culprit.answer.commit,
        "subject": culprit and done.commits[culprit.answer.commit].subject,
        "steps": done.steps,
        "skipped": [oid for oid, answer in done.answers.items() if answer.passes is None],
        "change": culprit and ("fix" if culprit.answer.passes else "regression"),
        "pull_request": culprit and culprit.pull_request and int(culprit.pull_request),
        "candidates": done.suspects,
        "tried": [
            {
                "commit": oid,
                "result": _RESULTS[answer.passes].text,
                "reason": answer.reason,
                "release": answer.release or None,
                "carried": list(answer.carried),
                "rounds": answer.rounds,
                "resumed": answer.is_resumed,
            }
            for oid, answer in done.answers.items()
        ],
    }
