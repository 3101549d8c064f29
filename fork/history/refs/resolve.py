"""Turns a ref, which is a commit id, a pull request or a security id, into upstream's commits."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from fork.errors import GET_CONTENTS_HINT, BadInput, Undetermined
from fork.git.commits import Commit, read_commits
from fork.git.objects import ObjectReader
from fork.git.repository import MissingObjects, Repository
from fork.git.upstream import is_url
from fork.history.content.file_versions import Versions
from fork.history.index.messages import title_of
from fork.history.model import short
from fork.history.refs.pull_requests import FAST_FORWARD, PullRequests, head_refspecs
from fork.history.refs.security import tied_commits
from fork.overlay.upstream_map import Ref

_FORGE = re.compile(
    r"(?:\w[\w+]*://)?(?:[^/@]+@)?(?:www\.)?(?P<host>[\w-]+(?:\.[\w-]+)*\.[a-z][\w-]*)"
    r"(?::\d+(?=/))?[:/]+(?P<path>.+?)(?:\.git)?/*"
)


class Resolved(Struct, frozen=True):
    """The commits that a ref stands for. Its change is the diff from `base` to `head`."""

    ref: Ref
    commits: tuple[Commit, ...]  # oldest first; a merge commit stands for all that it merged
    base: str | None  # None for a root commit
    is_open: bool = False  # a pull request that upstream has not merged
    how: str = ""  # for a pull request, how it was traced

    @property
    def head(self) -> str:
        return self.commits[-1].oid

    @property
    def may_have_more(self) -> bool:
        """A pull request whose earlier commits, if it has any, cannot be told from upstream's."""
        return self.how.startswith(FAST_FORWARD)

    @property
    def title(self) -> str:
        return title_of(self.commits[0])


def resolve(repository: Repository, ref: Ref) -> Resolved:
    """One ref's commits. Raises if it cannot be found, or is another project's."""
    found = resolve_all(repository, [ref])[ref]
    if isinstance(found, Undetermined):
        raise found
    return found


def resolve_all(repository: Repository, refs: Sequence[Ref]) -> dict[Ref, Resolved | Undetermined]:
    """Each ref's commits, or why they could not be found."""
    resolver = Resolver(repository, refs)
    with ObjectReader(repository) as objects:
        versions = Versions(objects)
        found = {ref: _confirmed(resolver, ref, versions) for ref in refs}
        if objects.missed and objects.fetch():
            found = {ref: _confirmed(resolver, ref, versions) for ref in refs}
    return found


def _confirmed(resolver: "Resolver", ref: Ref, versions: Versions) -> Resolved | Undetermined:
    """The ref's commits, or the error; a guess made without the blobs is an error too."""
    misses = versions.misses
    try:
        found = resolver.resolve(ref, versions)
    except Undetermined as error:
        return error
    if versions.misses > misses:
        return MissingObjects(
            f"the file contents that would confirm {ref.text} are missing",
            hint=GET_CONTENTS_HINT,
        )
    return found


class Resolver:
    """Fetches what many refs need at once, in at most `max_fetches`, and then resolves each."""

    def __init__(
        self, repository: Repository, refs: Iterable[Ref], *, max_fetches: int | None = None
    ) -> None:
        self._repository = repository
        listed = list(refs)
        ids = {ref.value for ref in listed if ref.kind == "commit"}
        numbers = {r.value for r in listed if r.kind == "pull" and not self._is_foreign(r)}
        found = repository.find_commits(ids)
        unseen = sorted(filter(repository.is_full_id, ids - found.keys()))
        heads = [spec for number in sorted(numbers) for spec in head_refspecs(number)]
        self._not_fetched = repository.fetch_refs([*unseen, *heads], max_fetches=max_fetches)
        if repository.is_mirror and (unseen or numbers):
            found |= repository.find_commits(ids - found.keys())
        commits = read_commits(repository, set(found.values()))
        self._commits = {text: commits[oid] for text, oid in found.items()}
        self._tied: dict[str, list[Commit]] = {}
        self._pulls = PullRequests(repository, numbers) if numbers else None

    def resolve(self, ref: Ref, versions: Versions) -> Resolved:
        if ref.kind == "none":
            raise BadInput("`none` names no upstream change", hint="give a commit id or pr:123")
        if ref.kind == "commit":
            if not (commit := self._commits.get(ref.value)):
                raise self._not_found(f"commit {ref.value} was not found upstream", ref)
            return Resolved(ref, (commit,), next(iter(commit.parents), None))
        if ref.kind == "security":
            if ref.value not in self._tied:
                self._tied[ref.value] = tied_commits(self._repository, ref.value, versions)
            tied = self._tied[ref.value]
            how = f"upstream ties it to {', '.join(short(commit.oid) for commit in tied)}"
            return Resolved(ref, tuple(tied), next(iter(tied[0].parents), None), how=how)
        if self._pulls is None or self._is_foreign(ref):
            raise Undetermined(
                f"{ref.text} is a pull request of another project than {self._repository.url}",
                hint=f"name its commit, or write pr:{ref.value} if the numbers are the same",
            )
        commits, base, is_open, how = self._pulls.trace(ref.value, versions)
        if not commits:
            raise self._not_found(f"pull request {ref.value} was not found: {how}", ref)
        if ref.project and not self._projects():
            how += f" (taking this upstream to be {ref.project}, which it does not say)"
        return Resolved(ref, tuple(commits), base, is_open, how)

    def _is_foreign(self, ref: Ref) -> bool:
        projects = self._projects() if ref.project else set()
        return bool(projects) and project_of(f"https://{ref.project}") not in projects

    def _projects(self) -> set[str]:
        return set(filter(None, map(project_of, self._repository.remote_urls)))

    def _not_found(self, message: str, ref: Ref) -> Undetermined:
        if self._repository.is_shallow:
            hint = "the clone is shallow: run `git fetch --unshallow --tags` in it"
        elif ref.value in self._not_fetched:
            hint = (
                "it is on no branch, and another id that upstream lacks held up its fetch: "
                f"`fork contains {ref.value} TAG` fetches it alone"
            )
        elif self._repository.is_mirror:
            hint = "check the number" if ref.kind == "pull" else "check the id, and give it in full"
        elif is_url(self._repository.url):  # a mirror that may not be fetched into
            hint = f"check the {'number' if ref.kind == 'pull' else 'id'}, or run without --offline"
        elif ref.kind == "pull":
            head = f"refs/pull/{ref.value}/head"
            hint = f"check the number, or in the clone run `git fetch origin {head}:{head}`"
        else:
            hint = "check the id, and give it in full, or update the clone"
        return Undetermined(message, hint=hint)


def project_of(url: str) -> str | None:
    """The project, as "github.com/acme/server", of any form of URL; None for a path or an IP."""
    found = None if url.startswith(("/", ".", "file:")) else _FORGE.fullmatch(url.lower())
    return f"{found['host']}/{found['path']}" if found else None
