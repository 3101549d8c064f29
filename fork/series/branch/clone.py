"""The user's clone of a fork that is kept as a branch: which commits are whose, and what they
change. Nothing here writes to it."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from fork.errors import BadInput, Refused, Undetermined
from fork.git.commits import Commit, common_ancestor, read_changes, read_history
from fork.git.files import SUBMODULE, Tree
from fork.git.repository import Repository, blob_ids
from fork.git.tree_merge import TreeMerger
from fork.git.upstream import open_clone
from fork.git.user.repo import DEEPEN
from fork.git.user.runner import UserGit
from fork.progress import Progress
from fork.series.branch.commits import CommitFiles, read_work
from fork.series.branch.flatten import TreeChange, flatten, own_changes
from fork.series.branch.written import SEAL_DOMAIN, sealed_among

# Of upstream's commits since the tag. With more, the branch follows upstream's main line.
MOST_CARRIED = 100


class ForkClone:
    """`repository` reads the clone's objects, and upstream's where the clone lacks them."""

    def __init__(
        self, folder: Path, upstream: Repository, pin: str, *, offline: bool, progress: Progress
    ) -> None:
        try:
            self.repository = open_clone(folder, offline=offline, progress=progress)
        except (BadInput, Undetermined) as error:
            if folder.is_dir() and not isinstance(error, BadInput):
                raise
            hint = "name the top folder of a clone, or a bare repository"
            problem = f"{folder} is not a git repository"
            raise BadInput(problem, details=error.details, hint=hint) from None
        if self.repository.object_format != upstream.object_format:
            raise Refused(
                f"{folder} has {self.repository.object_format} commit ids, "
                f"and upstream has {upstream.object_format}",
                hint="name a clone of upstream or of your fork",
            )
        self.folder, self.upstream, self.pin = folder, upstream, pin
        self.git = UserGit(folder.absolute())
        self.repository.sandbox.borrow(upstream.sandbox.git_dir / "objects")
        is_partial = self.repository.remote or upstream.remote
        self.merger = TreeMerger(self.repository, self._fetch if is_partial else None)

    def find(self, branch: str) -> str:
        """A branch's commit. A fresh clone has most branches only as remote-tracking ones."""
        branches = self.git.branches()
        remote = {branches[ref]: ref for ref in self.git.tracking(branch) if ref in branches}
        if commit := branches.get(f"refs/heads/{branch}") or branches.get(f"refs/remotes/{branch}"):
            return commit
        if len(remote) > 1:
            names = " or ".join(ref.removeprefix("refs/remotes/") for ref in remote.values())
            raise BadInput(f"the remotes disagree on {branch}", hint=f"name {names}")
        query = ("rev-parse", "-q", "--verify", "--end-of-options", f"{branch}^{{commit}}")
        if commit := next(iter(remote), "") or self.git.text(*query):
            return commit
        hint = f"`git -C {self.folder} branch --all` lists them; a new one has to be fetched first"
        raise BadInput(f"{self.folder} has no branch {branch}", hint=hint)

    def commits_since(self, heads: Iterable[str], known: Iterable[str]) -> list[Commit]:
        """What `heads` reach and `known` do not. Any of `known` may be missing."""
        present = self.repository.find_commits(known).values()
        commits = read_history(self.repository, heads, excluding=present)
        if self.repository.is_shallow and not all(commit.parents for commit in commits):
            problem = f"{self.folder} is shallow, and lacks the branch's older commits"
            raise Undetermined(problem, hint=DEEPEN)
        return commits

    def ever_written(self) -> set[str]:
        """The commits of `fork branch` that any ref or reflog still reaches."""
        search = ("--all", "--reflog", "--fixed-strings", f"--committer={SEAL_DOMAIN}")
        oids = self.git.text("rev-list", "--ignore-missing", *search, f"^{self.pin}").split()
        return sealed_among(self.repository, oids)

    def behind(self, branch: str, head: str) -> list[Refused]:
        """A warning for each remote that has more of the branch than `head` does."""
        branches, warnings = self.git.branches(), []
        for ref in (ref for ref in self.git.tracking(branch) if ref in branches):
            if branches[ref] != head and self.repository.reaches(branches[ref], head):
                name = ref.removeprefix("refs/remotes/")
                hint = f"to take them too, use `--branch {name}`"
                warnings.append(Refused(f"{name} has commits that {branch} lacks", hint=hint))
        return warnings

    def is_upstreams(self, remote: str) -> bool:
        url = self.git.text("config", f"remote.{remote}.url")
        return remote == "upstream" or _place(url) == _place(self.upstream.url)

    def is_related(self, commit: str) -> bool:
        return common_ancestor(self.repository, [commit, self.pin]) is not None

    def releases(self, tag: str) -> dict[str, str]:
        """Upstream's tags. The fork's own repository may stand in for upstream; its tags are
        left out if they are named as such, like v1.0-acme on v1.0."""
        tags = self.upstream.tags
        own = re.compile(rf"{re.escape(tag)}[-+_.]\D.*")
        is_own = own.fullmatch if self.may_be_upstream else lambda _: None
        return {name: oid for name, oid in tags.items() if not is_own(name)}

    @cached_property
    def may_be_upstream(self) -> bool:
        return self.upstream.git_dir == self.repository.git_dir or self.is_upstreams("origin")

    def newest_release(self, commits: Sequence[Commit], tag: str) -> str | None:
        """The last of these commits that upstream has tagged."""
        names = {oid: name for name, oid in sorted(self.releases(tag).items(), reverse=True)}
        return next((names[c.oid] for c in reversed(commits) if c.oid in names), None)

    def upstreams(self, commits: Sequence[Commit], head: str, tag: str) -> set[str]:
        """Those of `head`'s commits that are in a release or on upstream's main line. Where the
        fork's repository stands in for upstream, that line may be the fork's own."""
        upstream = self.upstream
        if not (there := set(upstream.find_commits(commit.oid for commit in commits).values())):
            return set()
        tips = [*upstream.find_commits(self.releases(tag).values()).values()]
        main = upstream.default_branch
        if main and not (self.may_be_upstream and self.repository.reaches(main, head)):
            unreleased = [commit.oid for commit in read_history(upstream, [main], tips)]
            tips += [] if sealed_among(upstream, unreleased) else [main]
        return there - {commit.oid for commit in read_history(upstream, there, tips)}

    def straighten(self, commits: Sequence[Commit], head: str) -> list[TreeChange]:
        """`commits` are all that `head` has beyond the pin."""
        start = self.merger.trees_of([self.pin])[self.pin]
        return flatten(self.merger, own_changes(self.merger, commits, head), start)

    def read_line(
        self, line: Sequence[TreeChange], paths: Collection[str] = ()
    ) -> tuple[Tree, list[CommitFiles]]:
        """The pin's files, and the work of each commit that changes any. `line` starts at the
        pin, and `paths` are read as well."""
        stand_ins, originals = [], []
        parent = self.pin
        for commit, before, after in line:
            if before != after:
                is_in_place = commit.parents == [parent]
                is_in_place = (
                    is_in_place and self.merger.trees_of([commit.oid])[commit.oid] == after
                )
                oid = commit.oid if is_in_place else self.merger.commit(after, parent)
                stand_ins.append(commit._replace(oid=oid, parents=[parent]))
                originals.append(commit)
                parent = oid
        changes = read_changes(self.repository, stand_ins).values()
        entries = [e for change in changes for pair in change.values() for e in pair if e]
        named = blob_ids([self.repository.list_tree(self.pin, paths)])
        self._fetch([*named, *(entry.oid for entry in entries if entry.is_blob)])
        files, works = read_work(self.repository, self.pin, stand_ins, paths)
        works = [w._replace(commit=commit) for w, commit in zip(works, originals, strict=True)]
        return files, _without_submodules(works)

    def _fetch(self, oids: Collection[str]) -> None:
        if not (self.upstream.remote or self.repository.remote):
            return
        if lacking := set(self.repository.lacking(oids)):
            pins = lacking.intersection(blob_ids([self.upstream.list_tree(self.pin)]))
            pins = pins if self.upstream.remote else set()
            self.upstream.fetch_blobs(pins)
            self.repository.fetch_blobs(lacking - pins)


def listed(commits: Sequence[Commit], most: int = 10) -> list[str]:
    lines = [f"{commit.oid[:12]} {commit.subject}" for commit in commits[:most]]
    return lines + [f"and {len(commits) - most:,} more"] * (len(commits) > most)


def built_on(commits: Sequence[Commit], bases: Collection[str]) -> set[str]:
    """`bases`, and those of `commits` that descend from one. Parents come before children."""
    found = set(bases)
    for commit in commits:
        if not found.isdisjoint(commit.parents):
            found.add(commit.oid)
    return found


def _place(url: str) -> str:
    """A repository's address, in one spelling for HTTPS and SSH."""
    bare = re.sub(r"^(\w+://)?([^/@]*@)?", "", url).replace(":", "/")
    return bare.rstrip("/").removesuffix(".git").lower()


def _without_submodules(works: Sequence[CommitFiles]) -> list[CommitFiles]:
    """A patch cannot hold a submodule. One that ends as the pin has it needs none."""
    paths = {
        path
        for work in works
        for path, file in (*work.before.items(), *work.after.items())
        if file.mode == SUBMODULE
    }
    for path in sorted(paths):
        touching = [work for work in works if path in work.before or path in work.after]
        if touching[0].before.get(path) != touching[-1].after.get(path):
            raise Refused(
                f"the branch changes the submodule {path}, which a patch cannot do",
                details=listed([work.commit for work in touching]),
                hint="put it back as the pin has it, in a new commit, "
                "and keep a series of its own for the submodule",
            )
        for work in touching:
            work.before.pop(path, None)
            work.after.pop(path, None)
    return [work for work in works if work.before != work.after]
