"""`fork export REPO --branch B`: takes the series from a branch of any clone.

A branch that still stands for the overlay's series is taken whole. If the overlay has moved on,
as by a bump, only the branch's new commits are taken, and put on top of the series.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fork.context import Context
from fork.errors import BadInput, Refused
from fork.git.commits import Commit, read_commits
from fork.git.files import Tree
from fork.git.user.patch_branch import import_commits
from fork.ledger.branches import TakenCommit, record_branch, taken_branches
from fork.ledger.ledger import digest_of
from fork.operations.export.plan import Exported, ExportedPatch, Leaving, plan, record
from fork.overlay.overlay import EVENTS_FOLDER
from fork.overlay.upstream_map import parse_ref
from fork.patching.header import versions_in
from fork.patching.model import Patch, paths_of
from fork.patching.parse.patch import reread
from fork.series.branch.clone import MOST_CARRIED, ForkClone, built_on, listed
from fork.series.branch.commits import CommitFiles, with_author
from fork.series.branch.flatten import TreeChange, own_changes
from fork.series.branch.rewrites import FormerCommit, rewritten_from
from fork.series.branch.state import KnownPatch, known_as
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
        self._removed = context.ledger.removed_patches()
        self._names = {*overlay.series.entries, *self._removed}
        self.clone = ForkClone(
            folder, upstream, pin, offline=context.offline, progress=context.progress
        )
        self.head = self.clone.find(name)
        records = taken_branches(overlay)
        self._taken = [commit for each in records for commit in each.commits]
        self._commits = self.clone.commits_since([self.head], [pin])
        self._oids = {commit.oid for commit in self._commits}
        self._ours = sealed_among(self.clone.repository, self._oids)
        # Where the branch may have started, if not on the pin.
        self._pins = {event.before.commit for event in context.ledger.events if event.before}
        self.upstreams = self.clone.upstreams(self._commits, self.head, self._tag)
        if self.clone.may_be_upstream:  # then it also has the fork's commits and tags
            own = {*self._ours, *(each.head for each in records)} - {pin, *self._pins}
            self.upstreams -= built_on(self._commits, own)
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
        for patch, commit, old, _ in (e for e in entries if e.commit.oid in by_people):
            edited_from = versions_in(commit.body).get(patch.name, "")
            facts = commit.oid, commit.subject, patch.name, digest_of(patch.data), edited_from
            yield TakenCommit(*facts, is_revision=bool(old and old.data != patch.data))

    def _plan(
        self, files: Tree, works: Sequence[CommitFiles], known: Sequence[KnownPatch]
    ) -> tuple[list[ExportedPatch], Leaving]:
        repository = self.clone.repository
        entries, leaving = plan(
            self._context, repository, files, works, self._old, known, self._stale
        )
        return [self._credited(entry) for entry in entries], leaving

    def _credited(self, entry: ExportedPatch) -> ExportedPatch:
        """The patch with its commit's author, if someone corrected that."""
        patch, commit = entry.patch, entry.commit
        if not entry.old or commit not in self.new or patch.name not in self._versions(commit):
            return entry
        return entry._replace(patch=with_author(self.clone.repository, patch, commit))

    def _continued(self) -> list[KnownPatch]:
        """Each patch, with the branch's commit for it if that has no trailer to say so."""
        commits = {each.patch: each.commit for each in self._taken if each.commit in self._oids}
        known = map(known_as, self._old.values(), self._series)
        return [each._replace(commit=commits.get(each.name, each.commit)) for each in known]

    def _require_no_other_release(self) -> None:
        merged = [commit for commit in self.new if commit.oid in self.upstreams]
        untagged = merged[-1].oid if len(merged) > MOST_CARRIED else None
        if release := self.clone.newest_release(merged, self._tag) or untagged:
            raise Refused(
                f"{self._name} is based on {release}, and the pin is {self._tag}",
                hint=f"run `fork bump {release}` first, or rebase the branch on {self._tag}",
            )
        if not self.clone.is_related(self.head):
            hint = "name a branch that is based on upstream's history"
            raise Refused(f"{self._name} and {self._tag} have no history in common", hint=hint)

    def _pin_changes(self) -> Iterator[str]:
        is_later = any(commit.oid in self._pins for commit in self._commits)  # after a rollback
        if is_later or not self.clone.repository.reaches(self.head, self.clone.pin):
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
        found = self._stated_versions(commit)
        for former in self._rewrites.get(commit.oid, []):
            found.setdefault(former.patch, set()).add(former.digest)
        return found

    def _stated_versions(self, commit: Commit) -> dict[str, set[str]]:
        """The patches and digests that the ledger or the commit's own trailers name for it."""
        if taken := [each for each in self._taken if each.commit == commit.oid]:
            return {t.patch: {e.digest for e in taken if e.patch == t.patch} for t in taken}
        # A pick from another overlay's branch names a patch that this one never had.
        found = {
            name: {digest}
            for name, digest in versions_in(commit.body).items()
            if digest and (name in self._names or commit.oid in self._ours)
        }
        for each in () if commit.oid in self._ours else self._taken:
            if each.edited_from in found.get(each.patch, ()):  # it was amended again
                found[each.patch].add(each.digest)
        return found

    @cached_property
    def _rewrites(self) -> dict[str, list[FormerCommit]]:
        if not (new := [commit for commit in self.new if len(commit.parents) == 1]):
            return {}
        repository = self.clone.repository
        stated = {commit.oid: self._stated_versions(commit) for commit in self._commits}
        there = repository.find_commits(each.commit for each in self._taken)
        commits = read_commits(repository, {*self.clone.ever_written(), *there} - self._oids)
        former = [
            FormerCommit(commit, name, digest)
            for commit in commits.values()
            for name, digests in self._stated_versions(commit).items()
            for digest in digests
        ]
        # Where the clone never had a commit, its subject is all there is to go by.
        former += [
            FormerCommit(commit, each.patch, each.digest)
            for commit in new
            for each in self._taken
            if each.commit not in there and each.subject == commit.subject
            if each.patch in self._old or not self._ours
        ]
        claimed = {name for versions in stated.values() for name in versions}
        unclaimed = [each for each in former if each.patch not in claimed]
        return rewritten_from(repository, new, unclaimed, {oid for oid in stated if stated[oid]})

    def _was_squashed(self, name: str) -> bool:
        """Whether the patch was squashed into another, whose commit may then still name it."""
        event = self._removed.get(name)
        return bool(event and (event.reason or "").startswith("squashed into "))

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
        if may_drop or not (lost := [name for name, host in leaving.items() if not host]):
            return []
        if revised or not new or any(leaving.values()):
            raise Refused(
                f"{self._name} has no commit for {', '.join(lost)}",
                hint="if its commit was deleted, add `--reason TEXT` to drop the patch; "
                f"if the patch is newer than the branch, {self._way_out}",
            )
        return [f"{name} has no commit there, and stays" for name in lost]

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
        return Refused(
            f"the overlay and {self._name} have both changed, and one would undo the other",
            details=changes[:20],
            hint=self._way_out,
        )

    @property
    def _way_out(self) -> str:
        return (
            f"run `fork branch NEW --repo {self.clone.folder}`, make the branch's changes on NEW, "
            f"export NEW, and then reset {self._name} to it"
        )


def _meaning(patch: Patch) -> object:
    """What a patch does, less its line numbers, context and text files' blob ids."""
    facts = [(d.paths, d.old.mode != d.new.mode and d.new.mode, d.new.binary) for d in patch.diffs]
    return patch.header, patch.edits(), facts
