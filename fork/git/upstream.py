"""Opens an upstream: a URL through the cached mirror, a local clone where it lies."""

import os
import re
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from fork.errors import BadInput, Undetermined
from fork.git.mirror import Remote
from fork.git.repository import Repository
from fork.git.runner import complaint, run_git, without_credentials
from fork.progress import Progress

_ARCHIVE = re.compile(r"\.(tar(\.\w+)?|tgz|tbz2?|txz|zip|whl|crate|gem)([?#].*)?$", re.IGNORECASE)


class MirrorUpdates:
    """What one run over many overlays has fetched, or failed to, so that it asks only once."""

    def __init__(self) -> None:
        self._fresh: set[Path] = set()
        self._failed: dict[str, Undetermined] = {}  # as spelt: another may hold a password

    def update(self, remote: Remote, location: str) -> None:
        if location in self._failed:
            raise self._failed[location]
        if remote.git_dir not in self._fresh:
            try:
                remote.update()
            except Undetermined as error:
                self._failed[location] = error
                raise
            self._fresh.add(remote.git_dir)


def is_url(location: str) -> bool:
    """git's own rule: a colon before any slash, as in https://host/x and user@host:x."""
    return re.match(r"[^/]+:", location) is not None


def open_upstream(
    location: str,
    *,
    relative_to: Path,
    offline: bool = False,
    progress: Progress = nullcontext,
    updates: MirrorUpdates | None = None,
) -> Repository:
    """Unless offline, a mirror is brought up to date first: stale history could miss a revert."""
    if _ARCHIVE.search(location) and not (relative_to / location).is_dir():
        raise BadInput(
            f"{without_credentials(location)} is an archive; only git upstreams are supported",
            details=["a tarball has no history, so it cannot show that a fix has landed"],
            hint="name its git URL or a clone; `fork apply DIR` can patch the unpacked tarball",
        )
    if not is_url(location):
        return open_clone(
            relative_to / Path(location).expanduser(), offline=offline, progress=progress
        )
    remote = Remote(location, progress=progress)
    if not offline:
        (updates or MirrorUpdates()).update(remote, location)
    elif not remote.is_cached:
        raise Undetermined(
            f"{remote.url} is not in the cache", hint="run the command once without --offline"
        )
    found = run_git(f"--git-dir={remote.git_dir}", "rev-parse", "--show-object-format")
    open_mirror = partial(
        Repository,
        remote.git_dir,
        url=remote.url,
        object_format=found.stdout.decode().strip(),
        remote=None if offline else remote,
    )
    mirror = open_mirror()
    # We fetch none of these. A cache that was filled under the user's own refspecs may hold some,
    # and they would count as upstream's branches.
    if foreign := [name for name in mirror.refs if name.startswith("refs/remotes/")]:
        remote.delete_refs(foreign)
        return open_mirror()
    return mirror


def open_clone(
    folder: Path,
    *,
    offline: bool = False,
    search_upward: bool = False,
    progress: Progress = nullcontext,
) -> Repository:
    """`search_upward` takes the clone that holds `folder`; otherwise it must be the clone."""
    if not folder.is_dir():
        raise Undetermined(
            f"the upstream {folder} does not exist",
            hint="name a URL or a local clone; in fork.yaml a path is relative to that file",
        )
    ceiling = {} if search_upward else {"GIT_CEILING_DIRECTORIES": str(folder.resolve().parent)}
    query = ("rev-parse", "--show-object-format", "--absolute-git-dir")
    # The user's configuration is read for safe.directory alone.
    found = run_git(
        "-c", "safe.bareRepository=all", *query, cwd=folder, env=ceiling, ok=None, user_config=True
    )
    if found.status != 0:
        raise BadInput(
            f"{folder} is not a git repository",
            details=complaint(found),
            hint="name the upstream's URL, or the top folder of a clone",
        )
    object_format, _, git_dir = os.fsdecode(found.stdout).removesuffix("\n").partition("\n")
    side_store, has_trees = _side_store(Path(git_dir), progress)
    if side_store and not has_trees:
        _fetch_trees(side_store, folder, offline)
    repository = Repository(
        Path(git_dir),
        url=str(folder),
        object_format=object_format,
        remote=None if offline else side_store,
    )
    if side_store and side_store.is_cached:
        repository.sandbox.borrow(side_store.git_dir / "objects")
    return repository


def _side_store(git_dir: Path, progress: Progress) -> tuple[Remote | None, bool]:
    """A partial clone is not ours to write to, so what it lacks goes to the cache. Also tells
    whether the clone has all its trees."""
    pattern = r"^remote\..*\.(url|promisor|partialclonefilter)$"
    listing = run_git(f"--git-dir={git_dir}", "config", "-z", "--get-regexp", pattern, ok=None)
    settings = dict(row.partition("\n")[::2] for row in os.fsdecode(listing.stdout).split("\0"))
    for key, value in settings.items():
        url = settings.get(key.removesuffix("promisor") + "url")
        if key.endswith(".promisor") and value == "true" and url:
            kept_out = settings.get(key.removesuffix("promisor") + "partialclonefilter", "")
            has_trees = not re.search(r"tree:|object:", kept_out)
            return Remote(url, "blobs" if has_trees else "mirrors", progress), has_trees
    return None, True


def _fetch_trees(mirror: Remote, clone: Path, offline: bool) -> None:
    problem = f"{clone} is a partial clone that lacks trees, which must come from {mirror.url}"
    hint = "name a clone that is complete or only blobless" + ", or run without --offline" * offline
    try:
        if not offline:
            mirror.update()
    except Undetermined as error:
        raise Undetermined(
            problem, details=[error.message, *error.details], hint=error.hint
        ) from None
    if not mirror.is_cached:
        raise Undetermined(problem, hint=hint)
