"""Asks history whether the fixes of an overlay's patches and workarounds are in a commit."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fork.errors import GET_CONTENTS_HINT
from fork.git.repository import Repository
from fork.history.find import find_fixes
from fork.history.model import Edit, Finding, History, Question, short
from fork.ledger.events import PatchEntry
from fork.ledger.ledger import Ledger
from fork.overlay.inventory import ItemKind
from fork.overlay.overlay import Overlay
from fork.overlay.upstream_map import parse_ref
from fork.patching.model import Patch
from fork.series.own_changes.mapped_commits import unrelated
from fork.series.patches import patches_of, stored_patches


class FixFindings(NamedTuple):
    series: dict[str, Finding]
    regressed: dict[str, Finding]  # retired patches whose fix is not known to be in the commit


def find_all_fixes(
    overlay: Overlay,
    ledger: Ledger | None,
    repository: Repository,
    patches: Sequence[Patch],
    commit: str,
    workarounds: Iterable[str] = (),
    *,
    brief: bool = False,
) -> FixFindings:
    """Judges `patches`, `workarounds` and all that `ledger` retired, in one pass over history."""
    asked = {
        patch.name: Question(overlay.map.refs(patch.name), edits_of(patch)) for patch in patches
    }
    asked |= {name: Question(overlay.inventory[name].refs) for name in workarounds}
    retired = _retired(ledger) if ledger else {}
    questions = asked | retired
    if not questions:
        return FixFindings({}, {})
    track = overlay.config.upstream.track
    answers = find_fixes(repository, list(questions.values()), commit, brief=brief, track=track)
    findings = dict(zip(questions, answers, strict=True))
    findings |= _mismapped(overlay, repository, patches, findings)
    return FixFindings(
        {name: findings[name] for name in asked},
        {name: findings[name] for name in retired if not findings[name].history.landed},
    )


def find_patch_fixes(
    overlay: Overlay,
    repository: Repository,
    patches: Sequence[Patch],
    commit: str,
    workarounds: Iterable[str] = (),
    *,
    brief: bool = False,
) -> dict[str, Finding]:
    found = find_all_fixes(overlay, None, repository, patches, commit, workarounds, brief=brief)
    return found.series


def find_fixes_by_name(
    overlay: Overlay, repository: Repository, names: Sequence[str], commit: str
) -> dict[str, Finding]:
    """For patches and workarounds alike."""
    series = overlay.series.entries
    patches = patches_of(overlay, [series[name] for name in names if name in series])
    workarounds = [name for name in names if name not in series]
    return find_patch_fixes(overlay, repository, patches, commit, workarounds)


def regressions(
    overlay: Overlay, ledger: Ledger, repository: Repository, commit: str
) -> dict[str, Finding]:
    """The retired patches whose fix is not known to be in `commit`."""
    return find_all_fixes(overlay, ledger, repository, [], commit, brief=True).regressed


def entry_for(
    overlay: Overlay,
    name: str,
    finding: Finding | None = None,
    *,
    action: str | None = None,
    verdict: str | None = None,
) -> PatchEntry:
    """What a ledger event records of one patch or workaround."""
    workaround = overlay.config.workarounds.get(name)
    kind: ItemKind = "workaround" if workaround else "patch"
    refs = [str(ref) for ref in (workaround.refs if workaround else overlay.map.refs(name))]
    fixes = overlay.map.fixes(name)
    if finding is None:
        return PatchEntry(name, action=action, verdict=verdict, refs=refs, kind=kind, fixes=fixes)
    return PatchEntry(
        name,
        history=finding.history.value,
        action=action,
        verdict=verdict,
        reason="\n".join(finding.evidence),
        refs=refs,
        commits=list(finding.commits),
        via=finding.via,
        kind=kind,
        fixes=fixes,
    )


def edits_of(patch: Patch) -> dict[str, Edit]:
    return {path: Edit(*lines) for path, lines in patch.edits().items()}


def _mismapped(
    overlay: Overlay, repository: Repository, patches: Sequence[Patch], findings: dict[str, Finding]
) -> dict[str, Finding]:
    """Commits that share nothing with a patch may have landed, but its own fix is unknown."""
    claims = [(p, findings[p.name].commits) for p in patches if findings[p.name].history.landed]
    doubts: dict[str, tuple[str, ...]] = {}
    answers = unrelated(overlay, repository, claims)
    for (patch, oids), is_unrelated in zip(claims, answers, strict=True):
        if is_unrelated:
            doubts[patch.name] = (
                f"{short(oids[-1])} shares no file with the patch, so it is not its fix",
                "name the right commit with `fork map PATCH REF`, or `none` for your own patch",
            )
        elif is_unrelated is None:
            doubts[patch.name] = (
                f"the file contents that would tie {short(oids[-1])} to the patch are missing",
                GET_CONTENTS_HINT,
            )
    return {
        name: replace(
            findings[name], history=History.UNKNOWN, evidence=doubt, via=None, first_tag=None
        )
        for name, doubt in doubts.items()
    }


def _retired(ledger: Ledger) -> dict[str, Question]:
    questions = {}
    for name, event in ledger.removed_patches().items():
        entry = event.entry_for(name)
        if event.kind == "retired" and entry:
            # The commits that released the patch, whatever its refs would resolve to today.
            refs = [parse_ref(word) for word in entry.commits or entry.refs]
            patch = event.removed and stored_patches(ledger, [event.removed])[0]
            questions[name] = Question(refs, edits_of(patch) if patch else None)
    return questions
