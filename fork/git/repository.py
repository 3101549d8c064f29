"""Read access to an upstream's refs and objects, in batches."""

import os
import re
import shutil
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import islice
from pathlib import Path

from fork.errors import GET_CONTENTS_HINT, BadInput, Undetermined
from fork.git.blobs import BlobCache, read_batch
from fork.git.files import SUBMODULE, File, Tree, TreeEntry
from fork.git.mirror import Remote
from fork.git.runner import Result, Sandbox, run_git

COMMIT_ID = re.compile(r"[0-9a-fA-F]{7,64}")
_PATHS_ON_A_COMMAND_LINE = 500  # well within the system's limit on a command's length


class MissingObjects(Undetermined):
    """The repository lacks file contents, and they could not be fetched."""


class Repository:
    """A mirror or a local clone. `remote` is where missing objects may be fetched from."""

    def __init__(
        self, git_dir: Path, *, url: str, object_format: str, remote: Remote | None = None
    ) -> None:
        self.git_dir = git_dir
        self.url = url
        self.object_format = object_format
        self.remote = remote
        self.sandbox = Sandbox(object_format, [self._common_dir / "objects"])
        self.is_shallow = (self._common_dir / "shallow").is_file()
        if self.is_shallow:
            shutil.copyfile(self._common_dir / "shallow", self.sandbox.git_dir / "shallow")
        self.recent_blobs = BlobCache()
        self._expected: set[str] = set()

    @property
    def is_mirror(self) -> bool:
        return self.remote is not None and self.remote.git_dir == self.git_dir

    @cached_property
    def _common_dir(self) -> Path:
        pointer = self.git_dir / "commondir"  # present in a linked work tree
        if not pointer.is_file():
            return self.git_dir
        return (self.git_dir / os.fsdecode(pointer.read_bytes().rstrip(b"\n"))).resolve()

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Run git on the objects alone: name commits by id. Nothing is fetched on the way."""
        return self.sandbox.run(*arguments, stdin=stdin).stdout

    def run_on_refs(self, *arguments: str, ok: Collection[int] | None = (0,)) -> Result:
        """Run read-only plumbing that needs the refs."""
        no_grafts = {"GIT_GRAFT_FILE": str(self.sandbox.git_dir / "no-grafts")}
        return run_git(f"--git-dir={self.git_dir}", *arguments, env=no_grafts, ok=ok)

    @cached_property
    def refs(self) -> dict[str, str]:
        """Each ref's full name, and the object under any annotated tags."""
        listing = self.run_on_refs("show-ref", "--dereference", ok=(0, 1)).stdout
        pairs = (os.fsdecode(line).split(" ", 1) for line in listing.splitlines())
        return {name.removesuffix("^{}"): oid for oid, name in pairs}

    @property
    def tags(self) -> dict[str, str]:
        prefix = "refs/tags/"
        return {
            name.removeprefix(prefix): oid
            for name, oid in self.refs.items()
            if name.startswith(prefix)
        }

    @property
    def branches(self) -> dict[str, str]:
        """By full name. In a clone, upstream's branches are mostly remote-tracking ones."""
        prefixes = ("refs/heads/", "refs/remotes/")
        return {name: oid for name, oid in self.refs.items() if name.startswith(prefixes)}

    @cached_property
    def default_branch(self) -> str | None:
        """The commit at the tip of upstream's main line."""
        clones = self.refs.get("refs/remotes/upstream/HEAD") or self.refs.get(
            "refs/remotes/origin/HEAD"
        )
        usual = self.refs.get("refs/heads/main") or self.refs.get("refs/heads/master")
        return clones or usual or self.resolve("HEAD")

    @cached_property
    def remote_urls(self) -> list[str]:
        """Where the repository came from: a mirror's URL, or a clone's remotes."""
        listing = self.run_on_refs("config", "-z", "--get-regexp", r"^remote\..*\.url$", ok=None)
        return [row.partition("\n")[2] for row in os.fsdecode(listing.stdout).split("\0") if row]

    def resolve(self, name: str) -> str | None:
        """The commit that a tag, a branch, a commit id or a revision names; a tag comes first."""
        if f"refs/tags/{name}" in self.refs:
            name = f"refs/tags/{name}"
        elif COMMIT_ID.fullmatch(name) and (commit := self.find_commits([name]).get(name)):
            return commit
        if "\0" in name:
            return None
        query = ("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")
        found = self.run_on_refs(*query, ok=None)
        commit = found.stdout.decode().strip()
        return commit if found.status == 0 and COMMIT_ID.fullmatch(commit) else None

    def find_commits(self, ids: Iterable[str]) -> dict[str, str]:
        """Full ids for the commits that are here. An ambiguous abbreviation finds nothing."""
        asked = [text for text in dict.fromkeys(ids) if COMMIT_ID.fullmatch(text)]
        if not asked:
            return {}
        queries = "".join(f"{text.lower()}^{{commit}}\n" for text in asked).encode()
        answers = self.run("cat-file", "--batch-check=%(objectname)", stdin=queries).decode()
        pairs = zip(asked, answers.splitlines(), strict=True)
        return {text: answer for text, answer in pairs if " " not in answer}

    def reaches(self, commit: str, ancestor: str) -> bool:
        question = ("merge-base", "--is-ancestor", ancestor, commit)
        return self.sandbox.run(*question, ok=None).status == 0

    def is_full_id(self, text: str) -> bool:
        """A server hands out a commit only by its whole id."""
        length = 64 if self.object_format == "sha256" else 40
        return len(text) == length and bool(COMMIT_ID.fullmatch(text))

    def fetch_refs(self, refspecs: Iterable[str], *, max_fetches: int | None = None) -> list[str]:
        """Get pull request heads or full commit ids into a mirror, skipping what upstream lacks.

        Returns those that `max_fetches` left no fetch for.
        """
        if not (self.remote and self.is_mirror and (wanted := list(refspecs))):
            return []
        vars(self).pop("refs", None)
        return self.remote.fetch_some(wanted, max_fetches=max_fetches)

    def list_tree(self, commit: str, paths: Collection[str] | None = None) -> dict[str, TreeEntry]:
        """The files at `commit`: all, or those of `paths` that exist. Needs no blobs."""
        if paths is not None and not paths:
            return {}
        if any("\0" in path for path in paths or ()):
            raise BadInput("a path holds a NUL byte", hint="correct the path")
        wanted = None if paths is None else set(paths)
        rows = self._ls_tree(commit, paths or (), "-r")
        return {path: _entry(facts) for path, facts in rows if wanted is None or path in wanted}

    def list_with_obstacles(self, commit: str, paths: Collection[str]) -> dict[str, TreeEntry]:
        """Those of `paths` that exist, and what is in the way of the others: a file, link or
        submodule where one needs a folder, and one more file of a folder that has its name."""
        entries = self.list_tree(commit, paths)
        if not (absent := set(paths) - entries.keys()):
            return entries
        above = {path[: slash.start()] for path in absent for slash in re.finditer("/", path)}
        for path, facts in self._ls_tree(commit, absent | above, "-t"):
            is_folder = facts.split()[1] == "tree"
            if path in above and not is_folder:
                entries[path] = _entry(facts)
            elif path in absent and is_folder:
                inside = (row for row in self._ls_tree(commit, [path], "-r") if row[0] not in paths)
                entries |= {other: _entry(facts) for other, facts in islice(inside, 1)}
        return entries

    def _ls_tree(self, commit: str, paths: Collection[str], option: str) -> list[tuple[str, str]]:
        """Each row's path, and the rest of it. For many paths, the rows of the whole tree."""
        chosen = ("--", *paths) if len(paths) <= _PATHS_ON_A_COMMAND_LINE else ()
        listing = self.run("ls-tree", "-z", option, *([] if chosen else ["-r"]), commit, *chosen)
        rows = (row.partition("\t") for row in os.fsdecode(listing).split("\0")[:-1])
        return [(path, facts) for facts, _, path in rows]

    def read_files(self, commit: str, paths: Collection[str] | None = None) -> Tree:
        """All files at `commit`, or `paths` and whatever stands in the way of creating them."""
        listing = (
            self.list_tree(commit) if paths is None else self.list_with_obstacles(commit, paths)
        )
        return self.read_entries([listing])[0]

    def read_entries(self, listings: list[dict[str, TreeEntry]]) -> list[Tree]:
        """The contents of several listings, with one read and at most one fetch."""
        blobs = self.read_blobs(blob_ids(listings))
        return [
            {
                path: File(oid.encode() if mode == SUBMODULE else blobs[oid], mode)
                for path, (mode, oid) in listing.items()
            }
            for listing in listings
        ]

    def expect_blobs(self, oids: Iterable[str]) -> None:
        """Name blobs that will be read later, so that they ride along with the next fetch."""
        self._expected.update(oids)

    def read_blobs(self, oids: Iterable[str], *, missing_ok: bool = False) -> dict[str, bytes]:
        wanted = list(dict.fromkeys(oids))
        blobs = self._read(wanted)
        if lacking := [oid for oid in wanted if oid not in blobs]:
            self.fetch_blobs(lacking)
            blobs |= self._read(lacking)
            if not missing_ok and (lacking := [oid for oid in lacking if oid not in blobs]):
                raise MissingObjects(
                    f"{self.url} lacks the contents of {len(lacking)} file versions",
                    details=lacking[:5],
                    hint=GET_CONTENTS_HINT,
                )
        return blobs

    def fetch_blobs(self, oids: Collection[str]) -> None:
        """Fetch, in one go, whichever of these are missing; do so before git diffs them."""
        if self.remote is None:
            return
        lacking = self.lacking(self._expected.union(oids))
        if set(lacking) <= self._expected.difference(oids):
            return
        self._expected.clear()
        if not self.remote.is_cached:
            self.remote.create_empty(self.object_format)
            self.sandbox.borrow(self.remote.git_dir / "objects")
        self.remote.fetch_blobs(lacking)

    def lacking(self, oids: Iterable[str]) -> list[str]:
        """Those of the objects that are not here."""
        queries = "".join(f"{oid}\n" for oid in oids).encode()
        answers = self.run("cat-file", "--batch-check=%(objectname)", stdin=queries).decode()
        return [row.split()[0] for row in answers.splitlines() if row.endswith(" missing")]

    def _read(self, oids: Collection[str]) -> dict[str, bytes]:
        blobs = {oid: data for oid in oids if (data := self.recent_blobs.get(oid)) is not None}
        if unread := [oid for oid in oids if oid not in blobs]:
            blobs |= read_batch(self.sandbox, unread)
            self.recent_blobs.add(blobs)
        return blobs


def _entry(facts: str) -> TreeEntry:
    mode, _, oid = facts.split()
    return TreeEntry(int(mode, 8), oid)


def blob_ids(listings: Iterable[dict[str, TreeEntry]]) -> list[str]:
    return [oid for listing in listings for mode, oid in listing.values() if mode != SUBMODULE]
