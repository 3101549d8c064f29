"""Real git repositories for tests, with a fixed clock."""

import os
import subprocess
from pathlib import Path

START = 1_767_225_600  # 2026-01-01T00:00:00Z
HOUR = 3600


def write_files(folder, files):
    """Text, bytes, or None to delete."""
    for name, content in files.items():
        path = Path(folder, name)
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())


def contents(folder):
    """Every file outside .fork and .git, to show that a command changed nothing."""
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in sorted(Path(folder).rglob("*"))
        if path.is_file() and not {".fork", ".git"} & set(path.relative_to(folder).parts)
    }


class Repo:
    def __init__(self, path, *init_options):
        self.path = Path(path)
        self.clock = START
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main", "--template=", *init_options)

    @property
    def url(self):
        """Reaches the repository as a server, so that forkgate mirrors it."""
        self.git("config", "uploadpack.allowFilter", "true")
        self.git("config", "uploadpack.allowAnySHA1InWant", "true")
        return self.path.as_uri()

    def git(self, *arguments, stdin=None):
        return self.git_bytes(*arguments, stdin=stdin).decode().strip()

    def git_bytes(self, *arguments, stdin=None):
        self.clock += HOUR
        env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        for role in ("AUTHOR", "COMMITTER"):
            env[f"GIT_{role}_NAME"] = "Test"
            env[f"GIT_{role}_EMAIL"] = "test@example.com"
            env[f"GIT_{role}_DATE"] = f"{self.clock} +0000"
        # Or each commit, merge and fetch starts two more processes.
        command = ["git", "-c", "maintenance.auto=false", *arguments]
        done = subprocess.run(command, cwd=self.path, env=env, input=stdin, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def commit(self, message, files=None, tag=None):
        write_files(self.path, files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        if tag:
            self.git("tag", tag)
        return self.git("rev-parse", "HEAD")

    def patch(self, commit):
        return self.git_bytes("format-patch", "-1", "--stdout", "--no-signature", commit)
