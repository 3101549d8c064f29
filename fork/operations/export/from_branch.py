"""`fork export REPO --branch B`: takes the series from a branch of any clone.

A branch that still stands for the overlay's series is taken whole. If the overlay has moved on,
as by a bump, only the branch's new commits are taken, and put on top of the series.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from fork.context import Context
from fork.errors import BadInput, Refused
from fork.git.commits import Commit, read_commits
from fork.git.files import Tree
from fork.git.patch_branch import import_commits
from fork.ledger.branches import TakenCommit, record_branch, taken_branches
from fork.ledger.ledger import digest_of
from fork.operations.export.plan import Exported, ExportedPatch, Leaving, plan, record
from fork.overlay.overlay import EVENTS_FOLDER
from fork.overlay.upstream_map import parse_ref
from fork.patching.header import versions_in
from fork.patching.model import Patch, paths_of
from fork.patching.parse.patch import reread
from fork.series.branch.clone import MOST_CARRIED, ForkClone, listed
from fork.series.branch.commits import Work
from fork.series.branch.flatten import TreeChange, own_changes
from fork.series.branch.state import Known, known_as
from fork.series.branch.written import sealed_among, sealed_commits
from fork.series.patches import patches_of
from fork.series.publish import publish


def export_branch(
    context: Context, folder: Path, branch: str, *, reason: str | None = None
) -> Exported:
    """`reason` is why any patch whose commit is gone was given up."""
    with context.editing() as context:
        overlay, source = context.overlay, _SourceBranch(context, folder, branch)
        entries, leaving, warnings = source.take(may_drop=bool(reason))
        for entry in entries:
            if not entry.old and entry.commit.oid in source.upstreams:
                overlay.map.set(entry.patch.name, [parse_ref(entry.commit.oid)])
        rows = record(overlay, context.ledger, context.pin, entries, leaving, reason)
        if source.new or any(row.change != "unchanged" for row in rows):
            record_branch(overlay, source.head, source.as_taken(entries))
        made = {entry.commit.oid for entry in entries}
        left_out = [c for c in source.new if c.oid not in made and len(c.parents) < 2]
        warnings += source.clone.behind(branch, source.head)
        return Exported(rows, publish(overlay), left_out=left_out, warnings=warnings)


class _SourceBranch:
    """A branch, held against the overlay. `new` are the commits that the overlay has not seen."""

    def __init__(self, context: Context, folder: Path, name: str) -> None:
        overlay, upstream, pin = context.overlay, context.upstream, context.pin
        self._context, self._name, self._tag = context, name, overlay.config.upstream.tag
        self._old = {patch.name: patch for patch in patches_of(overlay, overlay.series.carried)}
        self._names = {*overlay.series.entries, *context.ledger.removed_patches()}
        self.clone = ForkClone(
            folder, upstream, pin, offline=context.offline, progress=context.progress
        )
        self.head = self.clone.find(name)
        records = taken_branches(overlay)
        self._taken = [commit for each in records for commit in each.commits]
        self._commits = self.clone.commits_since([self.head], [pin])
        self._oids = {commit.oid for commit in self._commits}
        self._ours = sealed_among(self.clone.repository, self._oids)
        self.upstreams = self.clone.upstreams(self._commits, self.head, self._tag)
        # Where the branch may have started, if not on the pin.
        self._pins = {event.before.commit for event in context.ledger.events if event.before}
        self._pins |= self.upstreams & {c.parents[0] for c in self._commits if c.oid in self._ours}
        unseen = self.clone.commits_since(
            [self.head], [pin, *self._pins, *(r.head for r in records)]
        )
        self.new = [commit for commit in unseen if commit.oid not in self._ours]
        # The commits that `fork branch` would write now.
        sealed = sealed_commits(list(self._old.values()), upstream, pin)
        oids = import_commits(upstream.sandbox.run, pin, sealed)
        self._series = list(read_commits(upstream, oids).values())

    def take(self, *, may_drop: bool) -> tuple[list[ExportedPatch], Leaving, list[Refused]]:
        self._require_no_other_release()
        if not (moved_on := [*self._pin_changes()]):
            line = self.clone.straighten(self._commits, self.head)
            files, works = self.clone.read_line(line, paths_of(self._old.values()))
            moved_on = [*self._series_changes([work.commit for work in works])]
        if not moved_on:
            entries, leaving = self._plan(files, works, self._continued())
            if not (moved_on := self._added_since(entries, leaving, may_drop)):
                return entries, leaving, []
        line = self._on_the_series(moved_on)
        files, works = self.clone.read_line(line, paths_of(self._old.values()))
        known = list(map(known_as, self._old.values(), self._series))
        warning = Refused(
            f"{self._name} is behind the overlay, so only its new commits were taken",
            details=moved_on[:10],
            hint="`fork branch` brings it up to date",
        )
        return *self._plan(files, works, known), [warning]

    def as_taken(self, entries: Sequence[ExportedPatch]) -> Iterator[TakenCommit]:
        by_people = self._oids - self._ours
        for patch, commit, *_ in (entry for entry in entries if entry.commit.oid in by_people):
            edited_from = versions_in(commit.body).get(patch.name, "")
            digest = digest_of(patch.data)
            yield TakenCommit(commit.oid, commit.subject, patch.name, digest, edited_from)

    def _plan(
        self, files: Tree, works: Sequence[Work], known: Sequence[Known]
    ) -> tuple[list[ExportedPatch], Leaving]:
        repository = self.clone.repository
        return plan(self._context, repository, files, works, self._old, known, self._stale)

    def _continued(self) -> list[Known]:
        """Each patch, with the branch's commit for it if that has no trailer to say so."""
        commits = {each.patch: each.commit for each in self._taken if each.commit in self._oids}
        known = map(known_as, self._old.values(), self._series)
        return [each._replace(commit=commits.get(each.name, each.commit)) for each in known]

    def _require_no_other_release(self) -> None:
        merged = [commit.oid for commit in self.new if commit.oid in self.upstreams]
        untagged = merged[-1] if len(merged) > MOST_CARRIED else None
        if release := self.clone.newest_release(self.new, self._tag) or untagged:
            raise Refused(
                f"{self._name} is based on {release}, and the pin is {self._tag}",
                hint=f"run `fork bump {release}` first, or rebase the branch on {self._tag}",
            )
        if not self.clone.is_related(self.head):
            hint = "name a branch that is based on upstream's history"
            raise Refused(f"{self._name} and {self._tag} have no history in common", hint=hint)

    def _pin_changes(self) -> Iterator[str]:
        is_later = any(commit.oid in self._pins for commit in self._commits)  # after a rollback
        if is_later or not self.clone.reaches(self.head, self.clone.pin):
            yield f"the pin is now {self._tag}"

    def _series_changes(self, commits: Sequence[Commit]) -> Iterator[str]:
        """What the overlay has done to its patches since these commits were made from them."""
        order, new = [], {commit.oid for commit in self.new}
        for commit in commits:
            for name, digests in self._versions(commit).items():
                if name not in self._old:
                    yield from [] if self._was_squashed(name) else [f"{name} is no longer carried"]
                elif not any(self._is_current(name, digest) for digest in digests):
                    yield f"{name} has changed"
                elif commit.oid not in new:
                    order.append(name)
        if order != [name for name in self._old if name in order]:
            yield "the series has another order"

    def _versions(self, commit: Commit) -> dict[str, set[str]]:
        """The patches that a commit continues, each with the digests that it may start from."""
        found: dict[str, set[str]] = {}
        # A pick from another overlay's branch names a patch that this one never had.
        stated = {
            name: digest
            for name, digest in versions_in(commit.body).items()
            if digest and (name in self._names or commit.oid in self._ours)
        }
        is_taken = any(taken.commit == commit.oid for taken in self._taken)
        for taken in self._taken:
            if is_taken:
                continues = taken.commit == commit.oid
            elif stated:
                is_amended_again = stated.get(taken.patch) == taken.edited_from
                continues = is_amended_again and commit.oid not in self._ours
            else:
                continues = taken.subject == commit.subject and taken.commit not in self._oids
            if continues:
                found.setdefault(taken.patch, set()).add(taken.digest)
        for name, digest in () if is_taken else stated.items():
            found.setdefault(name, set()).add(digest)
        return found

    def _was_squashed(self, name: str) -> bool:
        """Then the commit that took it in still names it, beside a patch that is carried."""
        named = (versions_in(commit.body) for commit in self._commits)
        return any(name in names and names.keys() & self._old.keys() for names in named)

    def _is_current(self, name: str, digest: str) -> bool:
        """Is the patch still that version, but for its line numbers and context?"""
        patch = self._old[name]
        if digest_of(patch.data).startswith(digest):
            return True
        for kept in (self._context.root / EVENTS_FOLDER / "patches").glob(f"{digest}*"):
            with suppress(BadInput):
                return _meaning(reread(patch, kept.read_bytes())) == _meaning(patch)
        return False

    def _added_since(
        self, entries: Sequence[ExportedPatch], leaving: Leaving, may_drop: bool
    ) -> list[str]:
        """A patch with no commit was added to the overlay, or its commit was deleted. It stays if
        the branch has otherwise only gained commits."""
        new = {commit.oid for commit in self.new}
        revised = [entry for entry in entries if entry.old and entry.commit.oid in new]
        if may_drop or revised or not new or any(leaving.values()):
            return []
        return [f"{name} has no commit there, and stays" for name in leaving]

    def _on_the_series(self, moved_on: list[str]) -> list[TreeChange]:
        if edited := [commit for commit in self.new if self._versions(commit)]:
            raise self._stale([*moved_on, *listed(edited)])
        merger, pin = self.clone.merger, self.clone.pin
        trees = merger.trees_of([pin, *(commit.oid for commit in self._series)])
        line = [TreeChange(c, trees[c.parents[0]], trees[c.oid]) for c in self._series]
        tree = line[-1].after if line else trees[pin]
        for commit, before, after in own_changes(merger, self.new, self.head):
            merged = merger.merge(before, tree, after)
            if merged.conflicts:
                conflict = f"{listed([commit])[0]} conflicts in {', '.join(merged.conflicts)}"
                raise self._stale([*moved_on, conflict])
            line.append(TreeChange(commit, tree, merged.tree))
            tree = merged.tree
        return line

    def _stale(self, changes: list[str]) -> Refused:
        folder = self.clone.folder
        return Refused(
            f"the overlay and {self._name} have both changed, and one would undo the other",
            details=changes[:20],
            hint=f"run `fork branch NEW --repo {folder}`, make the branch's changes on NEW, "
            f"export NEW, and then reset {self._name} to it",
        )


def _meaning(patch: Patch) -> object:
    """Only a text file's blob ids follow its context."""
    facts = [(d.paths, d.old.mode != d.new.mode and d.new.mode, d.new.binary) for d in patch.diffs]
    return patch.header, patch.edits(), facts
