"""`fork adopt REPO --branch B`: starts an overlay from a fork that is kept as a branch."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fork.context import Context
from fork.errors import BadInput, Refused, Undetermined
from fork.git.commits import Commit, common_ancestor, read_history
from fork.git.files import Tree
from fork.git.user.repo import DEEPEN
from fork.ledger.branches import TakenCommit, record_branch
from fork.ledger.ledger import Ledger
from fork.operations.adopt import Adopted, check_series, record_provenance
from fork.operations.adopt.find_upstream import Provenance, trace
from fork.operations.adopt.read_folder import PatchFolder
from fork.operations.init import starting
from fork.overlay.config.model import Paths
from fork.overlay.overlay import Overlay
from fork.overlay.series import SeriesEntry
from fork.overlay.upstream_map import parse_ref
from fork.patching.apply.in_memory import try_patch, update
from fork.patching.header import versions_in
from fork.patching.model import Patch
from fork.series.branch.clone import MOST_CARRIED, ForkClone, listed
from fork.series.branch.commits import CommitFiles, advance, new_patch
from fork.series.patches import next_name


class AdoptedBranch(NamedTuple):
    adopted: Adopted
    head: str
    commits: dict[str, str]  # for each patch
    left_out: list[Commit]  # they change nothing on the pin


def adopt_branch(
    context: Context,
    folder: Path,
    branch: str,
    url: str,
    tag: str,
    *,
    library: bool = False,
    unmapped_are_own: bool = False,
) -> AdoptedBranch:
    with starting(context, url, tag, Paths(), library=library) as start:
        overlay, upstream, pin = start.overlay, start.repository, start.commit
        if overlay.series.entries:
            hint = "move it aside, or run `fork adopt` in an empty folder"
            raise BadInput("is in the way", hint=hint, file=overlay.paths.series)
        clone = ForkClone(folder, upstream, pin, offline=context.offline, progress=context.progress)
        head = clone.find(branch)
        commits = clone.commits_since([head], [pin])
        theirs = clone.upstreams(commits, head, tag)
        merged = [commit for commit in commits if commit.oid in theirs]
        _require_base(clone, branch, head, tag, commits, merged)
        warnings = [*_beyond_the_tag(merged, branch, tag), *clone.behind(branch, head)]
        with context.progress(f"making patches of {branch}"):
            files, works = clone.read_line(clone.straighten(commits, head))
            made = list(_patches(overlay, clone, files, works))
        if made:
            overlay.write(overlay.patch_path(".gitkeep"), None)
            start.written.pop(overlay.patch_path(".gitkeep"), None)
        patches = [patch for patch, _ in made]
        fits, series_warnings = check_series(start, patches)
        traced = _trace(clone, made, {commit.oid for commit in commits}, theirs)
        provenance = record_provenance(start, traced, unmapped_are_own, patches)
        # The ledger keeps each patch, so that the record holds even after an edit by hand.
        keep = Ledger(overlay).keep
        taken = (TakenCommit(c.oid, c.subject, p.name, keep(p.data)) for p, c in made)
        record_branch(overlay, head, taken)
        source = PatchFolder(folder, overlay.series, f"the commits of {branch}")
        adopted = Adopted(start, source, False, provenance, fits, warnings + series_warnings)
        oids = {patch.name: commit.oid for patch, commit in made}
        used = set(oids.values())
        left_out = [c for c in commits if c.oid not in used and len(c.parents) < 2]
        return AdoptedBranch(adopted, head, oids, left_out)


def _require_base(
    clone: ForkClone, branch: str, head: str, tag: str, commits: list[Commit], merged: list[Commit]
) -> None:
    """`commits` are the branch's that the tag lacks, and `merged` are upstream's among them."""
    later = clone.newest_release(commits, tag)
    holds_tag = clone.repository.reaches(head, clone.pin)
    if holds_tag and not later and len(merged) <= MOST_CARRIED:
        return
    if not (shared := common_ancestor(clone.repository, [head, clone.pin])):
        if clone.repository.is_shallow:
            raise Undetermined(f"{clone.folder} is shallow, and does not reach {tag}", hint=DEEPEN)
        hint = "check --upstream; for a copy of the sources, make a diff and adopt its folder"
        raise Refused(f"{branch} and {tag} have no history in common", hint=hint)
    last, tags = merged[-1].oid if merged else shared, clone.upstream.tags
    release = later or clone.newest_release(read_history(clone.upstream, [shared]), tag)
    since = len(read_history(clone.upstream, [last], [tags[release]])) if release else 0
    base = release if release and since <= MOST_CARRIED else last[:12]
    untagged = f"upstream's commit {last[:12]}, {since:,} after {release}" if release else last[:12]
    error = Refused(
        f"{branch} is based on {base if base == release else untagged}, not on {tag}",
        details=[] if holds_tag else [f"{tag} is not in its history"],
        hint=f"use `--tag {base}`; `fork bump` can move the pin afterwards",
    )
    error.fields = {"based_on": base}
    raise error


def _beyond_the_tag(merged: Sequence[Commit], branch: str, tag: str) -> Iterator[Refused]:
    if merged:
        yield Refused(
            f"{branch} holds upstream's commits since {tag}, which are now patches",
            details=listed(merged, 3),
            hint=f"to pin the last of them instead, start again with `--tag {merged[-1].oid}`",
        )


def _patches(
    overlay: Overlay, clone: ForkClone, pin_files: Tree, works: Sequence[CommitFiles]
) -> Iterator[tuple[Patch, Commit]]:
    """A patch for each commit. Each is applied, to check that it gives the branch's tree."""
    files, wanted = dict(pin_files), dict(pin_files)
    for work in works:
        name = _name(overlay, work.commit)
        patch = new_patch(clone.repository, work, name, overlay.patch_path(name))
        applied = try_patch(patch, files)
        update(files, applied.changes if applied else {})
        advance(wanted, work)
        if not applied or files != wanted:
            raise Refused(
                "no patch could be made that gives exactly what this commit does",
                details=listed([work.commit]),
                hint="nothing was written; split the commit, or squash it into another",
            )
        overlay.write(patch.file, patch.data)
        overlay.series.insert(SeriesEntry(name))
        yield patch, work.commit


def _name(overlay: Overlay, commit: Commit) -> str:
    """A commit that `fork branch` made names its patch."""
    for name in versions_in(commit.body):
        is_plain = name.endswith((".patch", ".diff")) and name[0].isalnum() and "/" not in name
        if is_plain and overlay.read(overlay.patch_path(name)) is None:
            return name
    return next_name(overlay, commit.subject, overlay.series.entries)


def _trace(
    clone: ForkClone, made: Sequence[tuple[Patch, Commit]], on_branch: set[str], theirs: set[str]
) -> dict[str, Provenance]:
    asked = [patch for patch, commit in made if commit.oid not in theirs]
    traced, own = trace(clone.upstream, asked, clone.pin), on_branch - theirs
    for patch, commit in made:
        if commit.oid in theirs:
            traced[patch.name] = Provenance([parse_ref(commit.oid)], "it is upstream's own commit")
        elif own.intersection(ref.value for ref in traced[patch.name].refs):
            traced[patch.name] = Provenance([], "only the branch itself makes its change")
    return traced
