"""Makes a commit of each patch, and knows such a commit again in any clone."""

from collections.abc import Collection, Iterator, Sequence

from fork.git.commits import read_commits
from fork.git.repository import Repository
from fork.git.user.patch_branch import NewCommit, import_commits
from fork.ledger.ledger import digest_of
from fork.patching.apply.in_memory import Rejected, apply_patch, update
from fork.patching.header import author_of, message_of, with_trailer, zone_of
from fork.patching.model import Patch, paths_of

SEAL_DOMAIN = "@forkgate.invalid"
_NO_AUTHOR = "forkgate <forkgate@localhost>"
_SEALED = "--format=%H%x00%ce%x00%T %an <%ae> %ad%n%B"


def commits_for(
    patches: Sequence[Patch],
    repository: Repository,
    pin: str,
    first_time: int,
    *,
    with_digests: bool = False,
) -> list[NewCommit]:
    """A patch with no date gets a time of its own, by which export knows it even under a new
    message."""
    files = repository.read_files(pin, paths_of(patches))
    commits = []
    for number, patch in enumerate(patches):
        try:
            changes = apply_patch(patch, files).changes
        except Rejected as rejected:
            rejected.hint = "the series must apply to the pin; `fork refresh` repairs it"
            raise
        update(files, changes)
        author, written = author_of(patch.header)
        digest = digest_of(patch.data) if with_digests else ""
        message = with_trailer(message_of(patch.header, patch.name), patch.name, digest)
        time, zone = written or first_time + number, zone_of(patch.header)
        commits.append(NewCommit(author or _NO_AUTHOR, time, message, changes, zone))
    return commits


def sealed_commits(patches: Sequence[Patch], upstream: Repository, pin: str) -> list[NewCommit]:
    """The commits of `fork branch`, which depend on nothing but the pin and the patches.

    The committer's address is a digest of the tree, the author and the message. So no amended
    commit passes for one of these, whoever is named as its committer.
    """
    time = read_commits(upstream, [pin])[pin].time
    drafts = commits_for(patches, upstream, pin, time + 1, with_digests=True)
    oids = import_commits(upstream.sandbox.run, pin, drafts)
    seals = {oid: seal for oid, _, seal in _seals(upstream, oids)}
    commits = []
    for draft, oid in zip(drafts, oids, strict=True):
        time = max(time, draft.time)  # git walks history best where no child is the older
        commits.append(draft._replace(committer=f"forkgate <{seals[oid]}> {time} +0000"))
    return commits


def sealed_among(repository: Repository, oids: Collection[str]) -> set[str]:
    """The commits among `oids` that are just as `fork branch` made them."""
    return {oid for oid, committer, seal in _seals(repository, oids) if committer == seal}


def _seals(repository: Repository, oids: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """Each commit, its committer's address, and the address that would seal it."""
    if not oids:
        return
    options = ("-z", _SEALED, "--date=raw", "--no-walk=unsorted", "--stdin")
    output = repository.run("log", *options, stdin="".join(f"{oid}\n" for oid in oids).encode())
    fields = iter(output.split(b"\0")[:-1])
    for oid, committer, facts in zip(fields, fields, fields, strict=True):
        seal = f"{digest_of(facts)[:16]}{SEAL_DOMAIN}"
        yield oid.decode(), committer.decode(errors="replace"), seal
