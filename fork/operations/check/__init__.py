"""`fork check`: every problem of an overlay at once, for CI."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from fork.context import Context
from fork.errors import BadInput, Exit, ForkError, Refused, Undetermined
from fork.gate.config import early_checks
from fork.gate.config.gate import read_gate
from fork.gate.config.problems import problems
from fork.gate.plan.unused_lines import out_of_reach
from fork.history.model import History
from fork.history.refs.resolve import Resolved, resolve_all
from fork.ledger.ledger import Ledger
from fork.operations.check.base import BaseOverlay, off_the_record
from fork.overlay import consistency, pins
from fork.overlay.image_digests import digest_warnings
from fork.overlay.overlay import Overlay
from fork.patching.apply.round_trip import round_trip
from fork.patching.model import Patch, paths_of
from fork.series.alignment import check_alignment, read_alignment
from fork.series.bump_plan import off_track
from fork.series.fixes import regressions
from fork.series.own_changes.mapped_commits import stray_refs
from fork.series.patches import patches_of
from fork.series.publish import has_section, page_faults
from fork.series.shipping_warnings import conversion_warnings, ignore_warnings, omission_warnings
from fork.series.workarounds import removed_workaround


@dataclass
class Check:
    """One row of `fork check`."""

    name: str
    claim: str  # what holds if it passes
    problems: list[ForkError] = field(default_factory=list)
    warnings: list[ForkError] = field(default_factory=list)
    skipped: str | None = None  # why it could not run


@dataclass
class CheckResults:
    tag: str
    checks: list[Check] = field(default_factory=list)

    @property
    def exit(self) -> Exit:
        """Any problem is a no, even bad input, except one that could not be found out."""
        exits = (problem.exit for check in self.checks for problem in check.problems)
        return Exit.worst(code if code is Exit.UNDETERMINED else Exit.NO for code in exits)

    @contextmanager
    def running(self, name: str, claim: str, skipped: str | None = None) -> Iterator[Check]:
        """An error ends this check, and not the others."""
        self.checks.append(check := Check(name, claim, skipped=skipped))
        try:
            yield check
        except ForkError as error:
            check.problems.append(error)


def check(context: Context, *, base: str | None = None) -> CheckResults:
    overlay = context.overlay
    tag = overlay.config.upstream.tag
    results, ledger = CheckResults(tag), Ledger(overlay, tolerant=True)
    patches: list[Patch] = []
    with results.running("files", "series, map and patch files agree") as files:
        for entry in overlay.series.entries.values():
            try:
                patches += patches_of(overlay, [entry])
            except BadInput as error:
                files.problems.append(error)
        files.problems += consistency.problems(overlay)
        files.warnings += [*omission_warnings(patches), *ignore_warnings(overlay)]
    with results.running("pins", f"every pin names {tag}") as pinned:
        for pin in overlay.config.pins:
            pinned.problems += pins.disagreements(pin, overlay.read(pin.file), [tag])
        pinned.problems += off_track(overlay, tag)
        pinned.warnings += digest_warnings(overlay)
        pinned.warnings += early_checks.exposed_arguments(overlay)
    if overlay.config.gate:
        with results.running("gate", "the gate's probes, waivers and runtime are usable") as gate:
            gate.problems += problems(overlay, ledger) or early_checks.refusals(
                read_gate(overlay, ledger)
            )
            gate.warnings += () if gate.problems else _gate_warnings(overlay, ledger)
    with results.running("pending", "no retirement is pending") as pending:
        pending.problems += _pending(overlay)
    with results.running("ledger", "the ledger is intact") as intact:
        intact.problems += [*ledger.damage, *_lost_bytes(ledger)]
    if has_section(overlay):
        with results.running("page", "FORK.md agrees with the ledger") as page:
            page.problems, page.warnings = page_faults(overlay, ledger)
    if base is not None:
        results.checks.append(_since(overlay, ledger, base))

    with results.running("tag", f"{tag} has not moved") as resolved:
        _ = context.pin
    skipped = "it needs the tag" if resolved.problems else None
    with results.running("round-trip", "the series applies exactly, and reverts", skipped) as trip:
        if not skipped:
            _round_trip(context, patches, trip)
    with results.running("map", "each mapped commit shares a file with its patch", skipped) as refs:
        if not skipped:
            _strays(context, patches, refs)
    claim = "every retired patch's fix is still in the tag"
    with results.running("regressed", claim, skipped) as watch:
        if not skipped:
            watch.problems += _regressed(context, ledger)
    if overlay.config.alignment is not None:
        with results.running("alignment", f"HEAD differs from {tag} only as declared") as aligned:
            alignment, aligned.skipped = read_alignment(overlay), skipped
            if not skipped:
                aligned.problems, aligned.warnings = check_alignment(context, alignment)
    return results


def _since(overlay: Overlay, ledger: Ledger, revision: str) -> Check:
    """A revision that does not exist is bad usage, and no finding about the overlay."""
    check = Check("base", f"nothing left the series or the ledger off the record since {revision}")
    try:
        check.problems += off_the_record(overlay, ledger, BaseOverlay(overlay, revision))
    except Undetermined as error:
        check.problems.append(error)
    return check


def _strays(context: Context, patches: list[Patch], check: Check) -> None:
    """Reports refs unrelated to their patch. Beside a related one, that is only a warning."""
    overlay, repository = context.overlay, context.upstream
    refs = {
        patch: [ref for ref in overlay.map.refs(patch.name) if ref.must_land] for patch in patches
    }
    waits = [
        (item, ref)
        for item in map(overlay.inventory.__getitem__, overlay.config.workarounds)
        for ref in item.refs
        if ref.must_land
    ]
    wanted = [ref for each in refs.values() for ref in each] + [ref for _, ref in waits]
    found = resolve_all(repository, wanted)
    check.warnings += (
        Undetermined(
            fix.message, hint="correct `until`, if it is mistyped", file=item.file, line=item.line
        )
        for item, ref in waits
        if not isinstance(fix := found[ref], Resolved)
    )
    mapped = []
    for patch in patches:
        for ref in refs[patch]:
            if isinstance(fix := found[ref], Resolved):
                mapped.append((patch, fix))
            else:  # it may be mistyped, or only not fetched yet
                file, line = overlay.map.label, overlay.map.line(patch.name)
                check.warnings.append(
                    Undetermined(fix.message, hint=fix.hint, file=file, line=line)
                )
    strays = stray_refs(overlay, repository, mapped)
    counts = Counter(patch for patch, _ in strays)
    for patch, complaint in strays:
        (check.problems if counts[patch] == len(refs[patch]) else check.warnings).append(complaint)


def _gate_warnings(overlay: Overlay, ledger: Ledger) -> Iterator[ForkError]:
    gate = read_gate(overlay, ledger)
    yield from early_checks.missing_volumes(gate)
    found = out_of_reach(gate) if overlay.config.workarounds else {}
    for name, why in found.items():
        hint = "give it lines that the build or the server uses; or else only `fork drop` ends it"
        yield overlay.config_file.error(f"{name}: {why}", "workarounds", name, "lines", hint=hint)


def _pending(overlay: Overlay) -> Iterator[ForkError]:
    for entry in (item for item in overlay.inventory.values() if item.retiring):
        yield Refused(
            f"{entry.name} is proposed for retirement, and not yet retired",
            hint=f"run `fork gate` and `fork retire`, or `fork restore {entry.name}`",
            file=entry.file,
            line=entry.line,
        )


def _lost_bytes(ledger: Ledger) -> Iterator[ForkError]:
    digests: set[str] = set()
    for event in ledger.events:
        if event.before:
            digests.update(event.before.files.values(), (p.digest for p in event.before.series))
        if event.removed:
            digests.add(event.removed.digest)
        if (workaround := removed_workaround(event)) and workaround.file:
            digests.add(workaround.file)
    for digest in sorted(digests):
        try:
            ledger.kept(digest)
        except BadInput as error:
            yield error


def _round_trip(context: Context, patches: list[Patch], check: Check) -> None:
    carried = [p for p in patches if not context.overlay.series.entries[p.name].retiring]
    tree = context.upstream.read_files(context.pin, paths_of(carried))
    for patch, kind, message, hint, line in round_trip(carried, tree):
        found = check.warnings if kind == "not-portable" else check.problems
        found.append(Refused(message, hint=hint, file=patch.file, line=line))
    check.warnings += conversion_warnings(context.upstream, context.pin, carried, tree)


def _regressed(context: Context, ledger: Ledger) -> Iterator[ForkError]:
    overlay, tag = context.overlay, context.overlay.config.upstream.tag
    for name, finding in regressions(overlay, ledger, context.upstream, context.pin).items():
        kind = Undetermined if finding.history is History.UNKNOWN else Refused
        yield kind(
            f"{name} was retired, but has regressed: its fix is {finding.history} in {tag}",
            details=finding.evidence,
            hint=f"run `fork restore {name}`, or `fork drop {name} --reason TEXT`",
            file=overlay.config_file.label,
            line=overlay.config_file.line("upstream", "tag"),
        )
