"""A blobless bare copy of an upstream in the cache, and the fetches that fill it."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import count
from pathlib import Path
from urllib.parse import unquote

from fork import locks
from fork.errors import Undetermined
from fork.git import access
from fork.git.runner import Result, complaint, run_git, without_credentials
from fork.progress import Progress

_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
# A stalled server ends the fetch, rather than the CI job hours later.
_GIVE_UP = ("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120")


def cache_dir() -> Path:
    if chosen := os.environ.get("FORK_CACHE_DIR"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("forkgate")


def _folder_for(url: str, cache: Path) -> Path:
    """The same for every spelling of the URL. Earlier releases named it after the spelling, so
    one that they filled is used."""
    plain = re.sub(r"^\w+://[^/@]+/", lambda host: host[0].lower(), url.rstrip("/"))
    plain = plain.removesuffix(".git").rstrip("/")
    path = unquote(plain.removeprefix("file://"))
    if plain.startswith("file://") and Path(path).exists() and Path(f"{path}.git").exists():
        plain, ends = url.rstrip("/"), ["", "/"]  # two repositories, side by side
    else:
        ends = ["", ".git", "/", ".git/"]
    folders = [cache / _folder_name(each) for each in (*(plain + end for end in ends), url)]
    return next(filter(Path.is_dir, folders), folders[0])


def _folder_name(url: str) -> str:
    name = re.sub(r"[^\w.-]+", "-", url.rstrip("/").rpartition("/")[2])[:40]
    return f"{name.removesuffix('.git')}-{hashlib.sha256(os.fsencode(url)).hexdigest()[:16]}.git"


class Remote:
    """A server, and the folder that keeps what came from it."""

    def __init__(self, url: str, kind: str = "mirrors", progress: Progress = nullcontext) -> None:
        self._url, self._progress = url, progress
        self.url = without_credentials(url)
        self.git_dir = _folder_for(self.url, cache_dir() / kind)
        self.fetches = 0

    @property
    def is_cached(self) -> bool:
        return self.git_dir.is_dir()

    def update(self) -> None:
        """Mirror the branches and tags. A tag that upstream moved or deleted follows it."""
        if not self._create(
            "clone", "--bare", "--filter=blob:none", "-o", "origin", "--", self._url
        ):
            self._require(self._fetch("branches and tags", _BRANCHES_AND_TAGS, "--prune"))

    def delete_refs(self, names: Iterable[str]) -> None:
        commands = os.fsencode("".join(f"delete {name}\n" for name in names))
        with self._locked():
            self._clear_stale_locks()
            inside = f"--git-dir={self.git_dir}"
            run_git(inside, "update-ref", "--no-deref", "--stdin", stdin=commands)

    def create_empty(self, object_format: str) -> None:
        self._create("init", "--bare", f"--object-format={object_format}")

    def fetch_blobs(self, oids: list[str]) -> None:
        wanted = f"{len(oids):,} file version" + "s" * (len(oids) != 1)
        self._require(self._fetch(wanted, oids, negotiate=False))

    def fetch_some(self, refspecs: list[str], *, max_fetches: int | None = None) -> list[str]:
        """Fetch refs or commits, any of which the server may lack. Returns those not asked for.

        A server refuses a whole fetch for the first commit that it lacks, so each such commit costs
        a retry. Under `max_fetches` the retry is spent on the patterns, which cannot be refused, or
        failing those on the other commits.
        """
        wanted = list(refspecs)
        left: list[str] = []
        for attempt in count():
            if not wanted or attempt == max_fetches:
                break
            result = self._fetch(f"{len(wanted)} commits and pull requests", wanted)
            lacking = re.findall(
                r"(?:not our ref|unadvertised object|couldn't find remote ref) (\S+)",
                result.stderr.decode(errors="replace"),
            )
            rest = [spec for spec in wanted if spec.lstrip("+").partition(":")[0] not in lacking]
            if len(rest) == len(wanted):
                self._require(result)
                return left
            patterns = [spec for spec in rest if "*" in spec] if max_fetches else []
            wanted = patterns or rest
            left += [spec for spec in rest if patterns and "*" not in spec]
        return left + wanted

    def _locked(self) -> AbstractContextManager[None]:
        return locks.exclusive(self.git_dir.with_suffix(".lock"), "the mirror", self._progress)

    def _create(self, subcommand: str, *arguments: str) -> bool:
        """Make the repository beside its place and move it in whole. False if it was there."""
        self.git_dir.parent.mkdir(parents=True, exist_ok=True)
        with self._locked():
            if self.is_cached:
                return False
            unfinished = self.git_dir.with_suffix(".new")
            shutil.rmtree(unfinished, ignore_errors=True)
            with self._progress(f"mirroring {self.url}"):
                command = (subcommand, "-q", "--template=", *arguments, str(unfinished))
                self._require(self._reach(*command))
                inside = f"--git-dir={unfinished}"
                run_git(inside, "config", "remote.origin.url", self.url)
                run_git(inside, "commit-graph", "write", "--reachable", "--split", ok=None)
            unfinished.rename(self.git_dir)
            return True

    def _fetch(
        self, what: str, refspecs: Iterable[str], *options: str, negotiate: bool = True
    ) -> Result:
        settings = [
            f"fetch.negotiationAlgorithm={'consecutive' if negotiate else 'noop'}",
            f"fetch.writeCommitGraph={negotiate}",
        ]
        with (
            self._locked(),
            self._progress(f"fetching {what} from {self.url}"),
        ):
            self._clear_stale_locks()
            self._point_at_url()
            self.fetches += 1
            return self._reach(
                f"--git-dir={self.git_dir}",
                *(word for setting in settings for word in ("-c", setting)),
                *("fetch", "-q", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"),
                *("--filter=blob:none", *options, "--stdin", "origin"),
                stdin="".join(f"{spec}\n" for spec in refspecs).encode(),
            )

    def _point_at_url(self) -> None:
        """Another overlay may have spelt it otherwise, and a server may know only one spelling."""
        if os.fsencode(f"url = {self.url}\n") not in (self.git_dir / "config").read_bytes():
            run_git(f"--git-dir={self.git_dir}", "config", "remote.origin.url", self.url)

    def _reach(self, *arguments: str, stdin: bytes = b"") -> Result:
        with access.only(self._access) as env:
            return run_git(*_GIVE_UP, *arguments, stdin=stdin, env=env, ok=None, user_config=True)

    @cached_property
    def _access(self) -> list[access.Setting]:
        settings = access.access_settings(self.git_dir, self.url)
        if self._url != self.url:
            # The stored URL has no password; the one that we were given stands in for this run.
            settings.append((f"url.{self._url}.insteadOf", self.url))
        return settings

    def _clear_stale_locks(self) -> None:
        """We hold the mirror's lock, so any lock of git's was left by a killed fetch."""
        for pattern in ("*.lock", "refs/**/*.lock", "reftable/*.lock", "objects/info/**/*.lock"):
            for stale in self.git_dir.glob(pattern):
                stale.unlink()

    def _require(self, result: Result) -> None:
        if result.status != 0:
            offline = ", or pass --offline to use what is cached" if self.is_cached else ""
            raise Undetermined(
                f"could not fetch from {self.url}",
                details=complaint(result),
                hint=f"check the URL, the network and your git credentials{offline}",
            )
