"""A fork that holds upstream's tree, with its overlay in fork/."""

from tests.support.cli import fork, write_overlay
from tests.support.repo import Repo, write_files
from tests.support.story import source

STALE_BOT = ".github/workflows/stale.yml"
DECLARED = f"add fork/** permanent our overlay\ndel {STALE_BOT} permanent closes our issues\n"


class TreeFork:
    """Upstream's v1 is on a release branch, with a pick that main never gets in that form."""

    def __init__(self, upstream, folder):
        self.upstream = upstream
        upstream.commit("Start", {"a.py": source("a"), "b.py": source("b"), STALE_BOT: "on: 1\n"})
        upstream.git("checkout", "-q", "-b", "release-1")
        self.v1 = upstream.commit("Fix for 1.x", {"a.py": source("a", l5="picked")}, tag="v1")
        upstream.git("checkout", "-q", "main")
        self.repo = Repo(folder)
        self.repo.git("config", "user.name", "Test")
        self.repo.git("config", "user.email", "test@example.com")
        self.repo.git("pull", "-q", str(upstream.path), "v1")
        self.path, self.overlay = folder, folder / "fork"
        write_overlay(self.overlay, upstream.path, "v1", alignment="divergences")
        self.repo.commit("Add the overlay", {"fork/divergences": DECLARED, STALE_BOT: None})

    def release(self, files=None):
        """Tag v2, move main on past it, and bump."""
        changes = {"a.py": source("a", l5="fixed"), STALE_BOT: "on: 2\n", **(files or {})}
        self.v2 = self.upstream.commit("Release 2", changes, tag="v2")
        self.upstream.commit("Unreleased", {"unreleased.py": "later\n"})
        return self.fork("bump", "v2")

    def fork(self, *arguments, expect=0):
        return fork(self.overlay, *arguments, expect=expect)

    def declare(self, lines, files=None):
        self.repo.commit("Diverge", {"fork/divergences": DECLARED + lines, **(files or {})})

    def write(self, files):
        write_files(self.path, files)

    def read(self, path):
        return (self.path / path).read_bytes().decode()

    @property
    def head(self):
        return self.repo.git("rev-parse", "HEAD")

    @property
    def status(self):
        return self.repo.git("status", "--porcelain")

    def problems(self, expect=1):
        found = self.fork("check", "--json", expect=expect).json["problems"]
        return [problem["message"] for problem in found]
