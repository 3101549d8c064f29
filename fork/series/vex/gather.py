"""Finds out what the overlay, and the image that was last promoted, hold of each security fix."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from fork.context import Context
from fork.errors import BadInput, ForkError, Refused, Undetermined
from fork.history.audit.find import audit_fixes
from fork.history.audit.holdings import patch_lines
from fork.history.audit.model import Backport
from fork.history.content.file_versions import SignedLines
from fork.history.find import find_fixes
from fork.history.model import Edit, History, Question
from fork.history.refs.resolve import project_of
from fork.history.refs.security import is_shipped_code
from fork.history.tag_names import read_tag
from fork.ledger.events import StoredPatch
from fork.ledger.ledger import digest_of
from fork.ledger.patch_log import PatchLog, patch_logs
from fork.ledger.receipts import Promotion, Receipt, detail_of, details
from fork.ledger.vex import PedigreePatch, Vex, VexStatus, worst
from fork.overlay.config.model import Upstream
from fork.overlay.upstream_map import parse_ref
from fork.patching.apply.in_memory import Rejected, apply_series
from fork.patching.model import Patch, paths_of
from fork.series.audit import backport_of
from fork.series.patches import patches_of, stored_patches
from fork.series.vex.omissions import omission
from fork.series.vex.rule import FixInBuild, counting, judge

_TAG_IS_THE_VERSION = ("golang", "github", "bitbucket")  # types of package URL


class _Shipped(NamedTuple):
    """A build. The overlay's has no commit until its tag has been looked up."""

    label: str
    tag: str
    commit: str | None
    patches: Mapping[str, Patch | None]  # None: its text is lost
    catch_up: str
    images: Sequence[tuple[str, str]] = ()


def gather(context: Context) -> Vex:
    overlay, pin = context.overlay, context.overlay.config.upstream
    logs = patch_logs(overlay, context.ledger.events)
    for name in overlay.map.names:  # the ledger may not know of one that was unlisted by hand
        if (log := logs.setdefault(name, PatchLog(name))).state == "unlisted":
            log.refs = [str(ref) for ref in overlay.map.refs(name)]
            log.fixes = overlay.map.fixes(name)
    naming = [log for log in logs.values() if log.fixes]
    carried = {patch.name: patch for patch in patches_of(overlay, overlay.series.carried)}
    ours = _Shipped("the fork", pin.tag, None, carried, "run `fork status`")
    image = _promoted(context, carried)
    facts = [_facts(context, build, logs) for build in (ours, image) if build and naming]
    statements = [
        worst(
            judge(security_id, log, each[log.name])
            for log in counting([log for log in naming if security_id in log.fixes])
            for each in facts
        )
        for security_id in sorted({each for log in naming for each in log.fixes})
    ]
    fixed = {each.id for each in statements if each.status is VexStatus.FIXED}
    build = image or ours
    pedigree = [
        PedigreePatch(
            name, patch.data, "none" not in log.refs, [i for i in log.fixes if i in fixed]
        )
        for name, patch in build.patches.items()
        if patch and (log := logs.get(name, PatchLog(name)))
    ]
    package = package_url(pin, build.tag)
    warnings: list[ForkError] = [
        Refused(f"{each.id} is {each.status}: {each.why}", hint=each.action)
        for each in statements
        if each.id not in fixed
    ]
    if not pin.purl:
        message = f"`upstream.purl` is not set, so the package is called {package}"
        hint = "set it to the name that your scanner shows, such as pkg:pypi/werkzeug"
        warnings.append(BadInput(message, hint=hint, file=overlay.config_file.label))
    commit = build.commit or pin.commit
    return Vex(package, commit, build.images, pedigree, statements, warnings)


def package_url(upstream: Upstream, tag: str) -> str:
    """`upstream.purl`, with the version of `tag` in place of any that it has."""
    from packageurl import PackageURL

    host, _, path = (project_of(upstream.url) or "").partition("/")
    folder = upstream.url.rstrip("/").rpartition("/")[2].removesuffix(".git")
    name = re.sub(r"[^\w.-]+", "-", folder)
    guess = f"pkg:github/{path}" if host == "github.com" else f"pkg:generic/{name or 'upstream'}"
    try:
        purl = PackageURL.from_string(upstream.purl or guess)
    except ValueError as error:
        hint = "write it as in pkg:pypi/werkzeug"
        raise BadInput(f"`upstream.purl`: {error}", hint=hint, file="fork.yaml") from None
    version = tag
    if purl.type not in _TAG_IS_THE_VERSION and (parts := read_tag(tag)):
        version = tag.removeprefix(parts.prefix)
        if parts.separator:
            version = version.replace(parts.separator, ".", len(parts.numbers) - 1)
    if purl.version and "{" in purl.version:
        version = purl.version.replace("{version}", version).replace("{tag}", tag)
    return purl._replace(version=version).to_string()


def _promoted(context: Context, carried: Mapping[str, Patch]) -> _Shipped | None:
    ledger = context.ledger
    for event, promotion in details(ledger, "promoted", Promotion):
        gate = next((each for each in ledger.events if each.id == promotion.receipt), None)
        if gate is None:
            hint = "get it back from git (`git log -- ledger/`)"
            raise BadInput(f"the receipt {promotion.receipt} of a promotion is missing", hint=hint)
        binding = detail_of(gate, Receipt).binding
        patches = {each.name: _as_built(context, each, carried) for each in binding.carried}
        images = sorted({(re.sub(r":[^/]*$", "", t.name), t.digest) for t in promotion.targets})
        label = f"the image promoted as {promotion.targets[0].name}"
        catch_up = "run `fork gate`, then `fork promote`"
        return _Shipped(label, event.tag, binding.commit, patches, catch_up, images)
    return None


def _as_built(context: Context, stored: StoredPatch, carried: Mapping[str, Patch]) -> Patch | None:
    if stored.name in carried and digest_of(carried[stored.name].data) == stored.digest:
        return carried[stored.name]
    with suppress(BadInput):
        return stored_patches(context.ledger, [stored])[0]
    return None


def _facts(
    context: Context, build: _Shipped, logs: Mapping[str, PatchLog]
) -> dict[str, FixInBuild]:
    """For each patch that names an id."""
    names = [name for name, log in logs.items() if log.fixes]
    known = {
        name: FixInBuild(
            build.label, name in build.patches, catch_up=build.catch_up, is_image=bool(build.images)
        )
        for name in names
    }
    latest = {name: patch for name in names if (patch := _latest(context, logs[name]))}
    try:
        return known | _ask_upstream(context, build, logs, latest, known)
    except Undetermined as error:
        return {name: fix._replace(doubt=error.message) for name, fix in known.items()}


def _latest(context: Context, log: PatchLog) -> Patch | None:
    """None for a patch that was given up, which upstream need not be asked about."""
    if entry := context.overlay.series.entries.get(log.name):
        return patches_of(context.overlay, [entry])[0]
    stored = log.removal.removed if log.removal and log.state == "retired" else None
    return stored_patches(context.ledger, [stored])[0] if stored else None


def _ask_upstream(
    context: Context,
    build: _Shipped,
    logs: Mapping[str, PatchLog],
    latest: Mapping[str, Patch],
    known: Mapping[str, FixInBuild],
) -> dict[str, FixInBuild]:
    repository, commit = context.upstream, build.commit or context.pin
    if not repository.find_commits([commit]):
        raise Undetermined(f"upstream no longer has the pin of {build.label}", hint="promote again")
    built = {name: patch for name, patch in build.patches.items() if patch}
    unpatched = [name for name in latest if name not in build.patches]
    backports = {n: _backport(context, logs.get(n), p) for n, p in (dict(latest) | built).items()}
    questions = [Question(backports[name].refs, backports[name].edits) for name in unpatched]
    answers = find_fixes(repository, questions, commit, brief=True) if questions else []
    history = {name: answer.history for name, answer in zip(unpatched, answers, strict=True)}
    # A patch whose fix the build lacks must not pass for a follow-up that it has.
    held = [b for n, b in backports.items() if n in built or history.get(n, History.ABSENT).landed]
    include = context.overlay.config.include
    audit = audit_fixes(repository, held, commit, include=include, only=latest, security=False)
    doubts = {doubt.patch: doubt.reason for doubt in audit.doubts}
    series = list(built.values())
    try:
        apply_series(series, repository.read_files(commit, paths_of(series)))
    except Rejected:
        doubts[None] = f"the series does not apply to {build.tag}"
    for name in latest.keys() & build.patches.keys():
        if name not in built or built[name].edits() != latest[name].edits():
            doubts[name] = f"{build.label} has another version of {name}"
    sound = [] if None in doubts else latest.keys() & built.keys() - doubts.keys()
    omissions = {n: omission(context, commit, built[n], backports[n].refs, series) for n in sound}
    return {
        name: known[name]._replace(
            history=history.get(name),
            findings=[finding for finding in audit.found if finding.patch == name],
            undone_by=_undone_by(
                backports[name], built.get(name, latest[name]), [backports[each] for each in built]
            ),
            omission=omissions.get(name),
            doubt=doubts.get(name) or doubts.get(None),
        )
        for name in latest
    }


def _undone_by(fix: Backport, patch: Patch, series: list[Backport]) -> str | None:
    """The later patch that takes out a fix's code, and puts nothing in its place: all of it, or
    one hunk if it is the fork's own. Upstream may know that a hunk was wrong."""
    paths = [path for path in fix.edits if is_shipped_code(path)] or list(fix.edits)
    later = series[series.index(fix) + 1 :] if fix in series else series
    own = [each for each in later if all(ref.kind == "none" or ref.watch for ref in each.refs)]
    hunks = (
        replace(fix, edits={diff.paths[0]: Edit(hunk.added, hunk.removed)})
        for diff in patch.diffs
        for hunk in diff.hunks
        if diff.paths[0] in paths
    )
    found = [_reverser(fix, paths, later), *(_reverser(h, list(h.edits), own) for h in hunks)]
    return next(filter(None, found), None)


def _reverser(change: Backport, paths: list[str], later: list[Backport]) -> str | None:
    ours, found = patch_lines(change, paths), None
    reverse = SignedLines({(not is_added, line): n for (is_added, line), n in ours.items()})
    for each in later:
        theirs = patch_lines(each, each.edits.keys() & paths)
        if ours and reverse <= theirs and not any(is_added for is_added, _ in theirs - reverse):
            found = each.name
        elif ours <= theirs:
            found = None
    return found


def _backport(context: Context, log: PatchLog | None, patch: Patch) -> Backport:
    """One that has left the series has its refs in the ledger."""
    backport = backport_of(context.overlay, context.ledger, patch)
    if log and not backport.refs:
        return replace(backport, refs=list(map(parse_ref, log.refs)), fixes=log.fixes)
    return backport
