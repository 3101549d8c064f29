"""A real git repository that is written commit by commit, and remembers what each release holds."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .source import Source

FIRST_COMMIT_TIME = 1_700_000_000
SECONDS_BETWEEN_COMMITS = 3600


@dataclass(frozen=True)
class Commit:
    id: str
    title: str
    pull: int
    about: str | None  # the bug whose module it touches


@dataclass
class Branch:
    name: str
    source: Source
    head: str | None = None
    fixes: dict[str, Commit] = field(default_factory=dict)  # by bug; also those since undone

    def cut(self, name: str) -> "Branch":
        return Branch(name, self.source, self.head, dict(self.fixes))


class Upstream:
    def __init__(self, folder: Path, env: dict[str, str], tell: Callable[[str], None]) -> None:
        self.folder = folder
        self.releases: dict[str, Source] = {}
        self.commits: list[Commit] = []
        self.fixes: dict[str, Commit] = {}  # by bug: the commit on main, which the user backports
        self._tell = tell
        init = ["git", "init", "--quiet", "--bare", "--template=", "--initial-branch=main"]
        subprocess.run([*init, str(folder)], env=env, check=True)
        self._importer = subprocess.Popen(
            ["git", "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet"],
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def commit(
        self, branch: Branch, source: Source, title: str, about: str | None = None, body: str = ""
    ) -> Commit:
        """Squash-merges a pull request that makes `source` the branch's source."""
        assert self._importer.stdout
        number = len(self.commits) + 1
        time = FIRST_COMMIT_TIME + number * SECONDS_BETWEEN_COMMITS
        title = f"{title} (#{number})"
        self._send(
            f"commit refs/heads/{branch.name}\nmark :{number}\n",
            f"committer Upstream <upstream@example.invalid> {time} +0000\n",
            _data(f"{title}\n\n{body}"),
            f"from {branch.head}\n" if branch.head else "",
            "deleteall\n",
            *(f"M 644 inline {path}\n{_data(text)}" for path, text in source.files().items()),
            f"\nreset refs/pull/{number}/head\nfrom :{number}\n\nget-mark :{number}\n",
        )
        commit = Commit(self._importer.stdout.readline().strip(), title, number, about)
        branch.source, branch.head = source, f":{number}"
        self.commits.append(commit)
        self._tell(f"upstream {branch.name}: {commit.id[:9]} {title}")
        return commit

    def release(self, branch: Branch, tag: str) -> None:
        self.commit(branch, branch.source.with_file("VERSION", f"{tag}\n"), f"Release {tag}")
        self._send(f"reset refs/tags/{tag}\nfrom {branch.head}\n\n")
        self.releases[tag] = branch.source

    def finish(self) -> None:
        self._importer.communicate()
        if self._importer.returncode:
            raise subprocess.CalledProcessError(self._importer.returncode, self._importer.args)

    def _send(self, *parts: str) -> None:
        print(*parts, sep="", end="", file=self._importer.stdin, flush=True)


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}\n"
