"""Each patch and workaround against a tag: what history and files say, and what a bump would do."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from functools import partial
from typing import Literal, NamedTuple

from msgspec import Struct

from fork.context import Context, find_tag
from fork.errors import Refused
from fork.git.commits import expect_changes
from fork.git.repository import MissingObjects
from fork.history.model import Finding, History
from fork.history.refs.by_content import Clues, find_origins
from fork.history.tag_names import is_on_track
from fork.overlay.consistency import line_problems
from fork.overlay.inventory import ItemKind
from fork.overlay.overlay import Overlay
from fork.patching.apply.in_memory import FileEdits
from fork.patching.model import Patch
from fork.patching.rebase.close import CloseMerger
from fork.patching.rebase.content import Content, Fit, PatchOnTree
from fork.patching.rebase.renames import expect_move, read_move
from fork.patching.rebase.series import How, RebaseResult, rebase_series
from fork.series.conflicts.advice import advice_for
from fork.series.conflicts.blame import BlamedCommit, blame_conflicts, blame_lines
from fork.series.fixes import edits_of, find_all_fixes
from fork.series.own_changes.mapped_commits import is_mapped_by_content
from fork.series.own_changes.rule import OwnChanges, own_changes
from fork.series.patches import patches_of
from fork.series.rewrite import merge_bases

Choice = Literal["propose", "keep"]


class Action(StrEnum):
    """What a bump does with one patch."""

    PROPOSE = "propose"
    KEEP = "keep"
    CONFLICT = "conflict"
    REVIEW = "review"


class PatchFacts(NamedTuple):
    """All that the choice of an Action rests on. `action_for` is the table."""

    landed: bool
    content: Content | None  # a workaround has none that upstream's files could hold
    missing: bool  # the patch, or some hunk of it, is plainly not in the tag
    choice: Choice | None = None
    has_own_changes: bool = False  # retiring it would lose changes that are not upstream's
    is_mapped_by_content: bool = False  # nothing but its lines says that those commits are its fix


def _facts_disagree(facts: PatchFacts) -> bool:
    """Whether history and the files tell different stories, which calls for a review."""
    if not facts.landed:
        return facts.content is Content.PRESENT
    is_unclear = facts.content in (Content.APPLIES, Content.AMBIGUOUS)
    is_guess = facts.is_mapped_by_content and facts.content is Content.CHANGED
    return facts.missing or facts.has_own_changes or is_unclear or is_guess


def _is_carried(facts: PatchFacts) -> bool:
    """Whether to try carrying it. No choice proposes a patch whose fix has not landed."""
    if not facts.landed:
        return True
    return _facts_disagree(facts) if facts.choice is None else facts.choice == "keep"


def action_for(facts: PatchFacts, *, conflicts: bool, nothing_left: bool) -> Action:
    """`conflicts` and `nothing_left` are what came of trying to carry it."""
    if not _is_carried(facts):
        return Action.PROPOSE
    if nothing_left or (_facts_disagree(facts) and not (facts.landed and facts.choice)):
        return Action.REVIEW
    return Action.CONFLICT if conflicts else Action.KEEP


def off_track(overlay: Overlay, tag: str) -> Iterator[Refused]:
    """A commit id names no release line, so it is never off one."""
    track, file = overlay.config.upstream.track, overlay.config_file
    is_commit = re.fullmatch(r"[0-9a-fA-F]{7,64}", tag) and not tag.isdecimal()
    if not is_commit and not is_on_track(tag, track):
        yield Refused(
            f"{tag} is off this overlay's track, {track}",
            hint="pin a tag of that line, or change `track`: `fork check` fails while they differ",
            file=file.label,
            line=file.line("upstream", "track"),
        )


class PatchPlan(NamedTuple):
    """One row of a BumpPlan."""

    name: str
    finding: Finding
    outcome: RebaseResult | None  # a workaround is not rebased
    action: Action
    caused_by: Sequence[BlamedCommit] = ()
    suggested: Sequence[str] = ()  # commits in the tag that made an unlanded patch's change
    own: OwnChanges = OwnChanges()
    fault: Refused | None = None  # why a workaround's lines could not be taken out
    is_mapped_by_content: bool = False
    advice: Sequence[str] = ()  # for a conflict: what upstream did, and the command that follows

    @property
    def kind(self) -> ItemKind:
        return "patch" if self.outcome else "workaround"

    @property
    def how(self) -> How:
        if self.outcome:
            return self.outcome.how
        return "left" if self.action is Action.PROPOSE else "unchanged"

    @property
    def content(self) -> Content | None:
        return self.outcome.fit.content if self.outcome else None

    @property
    def stops_bump(self) -> bool:
        return self.how == "empty"


class BumpPlan(Struct, frozen=True):
    """What a bump from the tag `pin` to `tag`, which is at `commit`, would do."""

    pin: str
    tag: str
    commit: str
    rows: list[PatchPlan]
    regressed: dict[str, Finding]
    retiring: list[str]  # proposed before this command


class BumpPlanner:
    """Reads history and files once; `rebase` may then run again after each resolved conflict."""

    def __init__(
        self, context: Context, tag: str, choices: Mapping[str, Choice] | None = None
    ) -> None:
        overlay, ledger, repository = context.overlay, context.ledger, context.upstream
        self._repository = repository
        self._pin, self._tag = overlay.config.upstream.tag, tag
        self._retiring = overlay.inventory.retiring
        self._workarounds, self._faults = list(overlay.config.workarounds), line_problems(overlay)
        self.pin_commit = context.pin
        self.commit = find_tag(repository, tag)
        self._whole: dict[str, bool] = {}  # the answers of `_landed_whole`
        with ThreadPoolExecutor(1) as pool:
            pool.submit(expect_changes, repository, self.pin_commit, self.commit)
            patches = patches_of(overlay, overlay.series.entries.values())
            read = partial(read_move, repository, patches, self.pin_commit, self.commit)
            if repository.remote:  # history goes first, so that one fetch of blobs serves both
                expect_move(repository, patches, self.pin_commit, self.commit)
            # With nothing to fetch, git can look for renames while we read history.
            move = read if repository.remote else pool.submit(read).result
            self.findings, self._regressed = find_all_fixes(
                overlay, ledger, repository, patches, self.commit, self._workarounds
            )
            self.move = move()
        self._steps, self.not_applying = merge_bases(
            overlay, ledger, repository, patches, self.move.old
        )
        self.own = own_changes(
            overlay, ledger, repository, patches, self.findings, pin=context.pin, tag=self.commit
        )
        self.own |= dict.fromkeys(self._workarounds, OwnChanges())
        landed = (patch.name for patch in patches if self.findings[patch.name].history.landed)
        self._by_content = {name for name in landed if is_mapped_by_content(overlay, ledger, name)}
        # At the pin, a pending proposal is a choice that was already made, of the patch as it was.
        pending = self._retiring if self.commit == self.pin_commit else []
        self._choices: dict[str, Choice] = {
            name: "propose" for name in pending if not self.own[name].hold_it_back
        }
        self._choices |= choices or {}
        self._merger = CloseMerger(repository, self.commit, lambda _: self.pin_commit)

    def read_too(self, paths: Collection[str]) -> None:
        """Files of the tag that no patch touches, but a resolution does."""
        self.move.new.update(self._repository.read_files(self.commit, paths))

    def rebase(self, resolved: Mapping[str, FileEdits]) -> list[RebaseResult]:
        """The series on the tag, given the files that a person wrote for each conflict."""
        landed = {name for name, finding in self.findings.items() if finding.history.landed}
        while True:
            outcomes = rebase_series(
                self._steps,
                self.move.new,
                carry=lambda patch, fit: _is_carried(self._facts(patch, fit)),
                renames=self.move.renames,
                resolved=resolved,
                landed=landed,
                merger=self._merger,
            )
            nearly_whole = {
                outcome.patch.name for outcome in outcomes if outcome.fit.only_stray_lines_missing
            }
            checked = self._landed_whole((nearly_whole & landed) - self._whole.keys())
            self._whole |= checked
            if all(checked.values()):  # as `_facts` had assumed
                return outcomes

    def explain(self, conflict: RebaseResult) -> list[str]:
        causes = self._caused_by([conflict])[conflict.patch.name]
        return blame_lines("caused by", causes) + self._advice(conflict, causes)

    def plan(self, outcomes: Sequence[RebaseResult]) -> BumpPlan:
        blamed, suggested = self._caused_by(outcomes), self._suggested(outcomes)
        rows = []
        for outcome in outcomes:
            name = outcome.patch.name
            action = action_for(
                self._facts(outcome.patch, outcome.fit),
                conflicts=outcome.how == "conflict",
                nothing_left=outcome.how == "empty",
            )
            found = blamed.get(name, ()), suggested.get(name, ())
            row = PatchPlan(name, self.findings[name], outcome, action, *found, self.own[name])
            advice, by_content = self._advice(outcome, row.caused_by), name in self._by_content
            rows.append(row._replace(advice=advice, is_mapped_by_content=by_content))
        rows += map(self._workaround_row, self._workarounds)
        return BumpPlan(self._pin, self._tag, self.commit, rows, self._regressed, self._retiring)

    def _workaround_row(self, name: str) -> PatchPlan:
        finding, fault = self.findings[name], self._faults.get(name)
        facts = PatchFacts(finding.history.landed, None, bool(fault), self._choices.get(name))
        action = action_for(facts, conflicts=False, nothing_left=False)
        return PatchPlan(name, finding, None, action, fault=fault)

    def _advice(self, outcome: RebaseResult, causes: Sequence[BlamedCommit]) -> list[str]:
        finding = self.findings[outcome.patch.name]
        if outcome.how != "conflict" or finding.history.landed:
            return []
        fix = finding.commit if finding.history is History.ABSENT else None
        return advice_for(self._repository, outcome, causes, self.commit, fix)

    def _caused_by(self, outcomes: Sequence[RebaseResult]) -> dict[str, list[BlamedCommit]]:
        # Both sides, since the target may be older than the pin or on another release branch.
        return blame_conflicts(self._repository, outcomes, f"{self.pin_commit}...{self.commit}")

    def _facts(self, patch: Patch, fit: Fit) -> PatchFacts:
        landed = self.findings[patch.name].history.landed
        missing = fit.missing and not (
            landed and fit.only_stray_lines_missing and self._whole.get(patch.name, True)
        )
        choice, own = self._choices.get(patch.name), self.own[patch.name]
        by_content = patch.name in self._by_content
        return PatchFacts(landed, fit.content, missing, choice, own.hold_it_back, by_content)

    def _landed_whole(self, names: set[str]) -> dict[str, bool]:
        """Did upstream have all of each patch when its fix landed? What it has edited since then
        is for history to judge."""
        steps = [step for step in self._steps if step.patch.name in names]
        findings = (self.findings[step.patch.name] for step in steps)
        listings = [
            self._repository.list_tree(finding.via or finding.commits[-1], step.patch.paths)
            for step, finding in zip(steps, findings, strict=True)
        ]
        try:
            trees = self._repository.read_entries(listings)
        except MissingObjects:
            return dict.fromkeys(names, False)
        return {
            step.patch.name: PatchOnTree(*step, then).fit.content is Content.PRESENT
            for step, then in zip(steps, trees, strict=True)
        }

    def _suggested(self, outcomes: Sequence[RebaseResult]) -> dict[str, Sequence[str]]:
        unexplained = [
            outcome.patch
            for outcome in outcomes
            if outcome.how == "empty" and not self.findings[outcome.patch.name].history.landed
        ]
        if not unexplained:
            return {}
        clues = [Clues(edits_of(patch), patch.subject) for patch in unexplained]
        origins = find_origins(self._repository, clues, self.pin_commit, until=self.commit)
        return {p.name: o.commits for p, o in zip(unexplained, origins, strict=True) if o}
