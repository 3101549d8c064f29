"""Writes a history with fixed dates, so that its commit ids are the same everywhere."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

IDENTITY = "Sample <sample@example.com>"
MARKER = "forkgate-sample"


class Edit(NamedTuple):
    path: str
    old: str
    new: str

    def undone(self) -> "Edit":
        return Edit(self.path, self.new, self.old)


class Commit(NamedTuple):
    id: str
    files: dict[str, str]


class History:
    """Each day is a `MM-DD` of 2026."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.releases: dict[str, Commit] = {}
        self._tips: dict[str, Commit] = {}
        self._git("init", "--quiet", "--bare", "--template=", "--object-format=sha1", "-b", "main")
        # So that a file:// URL serves a blobless clone, as a real host would.
        self._git("config", "uploadpack.allowFilter", "true")
        self._git("config", "uploadpack.allowAnySHA1InWant", "true")
        (path / MARKER).touch()

    def start(self, day: str, message: str, files: dict[str, str]) -> str:
        return self._record("main", day, message, files)

    def commit(self, day: str, message: str, *edits: Edit, on: str = "main") -> str:
        files = dict(self._tips[on].files)
        for path, old, new in edits:
            if files.setdefault(path, "").count(old) != 1:
                raise ValueError(f"{path} must hold {old!r} exactly once")
            files[path] = files[path].replace(old, new)
        return self._record(on, day, message, files)

    def branch(self, name: str) -> None:
        self._tips[name] = self._tips["main"]

    def tag(self, name: str, branch: str) -> None:
        self.releases[name] = self._tips[branch]
        self._git("update-ref", f"refs/tags/{name}", self._tips[branch].id)

    def _record(self, branch: str, day: str, message: str, files: dict[str, str]) -> str:
        time = int(datetime.fromisoformat(f"2026-{day}T12:00:00Z").timestamp())
        script = f"commit refs/heads/{branch}\nmark :1\ncommitter {IDENTITY} {time} +0000\n"
        script += _data(message + "\n")
        if branch in self._tips:
            script += f"from {self._tips[branch].id}\n"
        script += "".join(f"M 100644 inline {path}\n{_data(text)}" for path, text in files.items())
        commit_id = self._git("fast-import", "--quiet", stdin=script + "\nget-mark :1\n")
        self._tips[branch] = Commit(commit_id, files)
        return commit_id

    def _git(self, *arguments: str, stdin: str = "") -> str:
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": "."}
        done = subprocess.run(
            ["git", *arguments],
            cwd=self._path,
            env=env,
            input=stdin.encode(),
            stdout=subprocess.PIPE,
            check=True,
        )
        return done.stdout.decode().strip()


@contextlib.contextmanager
def written_to(path: Path) -> Iterator[History]:
    """Replaces an earlier sample at `path` once the new one is whole, and nothing else."""
    if path.exists() and not (path / MARKER).exists() and (path.is_file() or any(path.iterdir())):
        raise FileExistsError(f"{path} exists and is not the sample upstream; name another path")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, "new")
        draft.mkdir()
        yield History(draft)
        if path.exists():
            path.rename(Path(scratch, "old"))
        draft.rename(path)


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}\n"
