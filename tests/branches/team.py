"""A team whose fork is the branch `acme` of a bare repository."""

import shlex

from tests.support.cli import fork
from tests.support.repo import Repo
from tests.support.story import source


class Team:
    """Upstream starts with a.py, b.py and c.py at v1. `clone` has `acme` checked out there."""

    def __init__(self, upstream, folder):
        self.upstream, self.folder, self.overlay = upstream, folder, folder / "overlay"
        upstream.commit("Start", {f"{name}.py": source(name) for name in "abc"}, tag="v1")
        self.server = Repo(folder / "server.git", "--bare")
        self.clone = self.new_clone("clone")
        self.fetch_upstream()
        self.clone.git("switch", "-qc", "acme", "v1")
        self.overlay.mkdir()

    def new_clone(self, name):
        clone = Repo(self.folder / name)
        clone.git("remote", "add", "origin", str(self.server.path))
        clone.git("fetch", "-q", "origin")
        return clone

    def fetch_upstream(self):
        self.clone.git("fetch", "-q", "--tags", str(self.upstream.path), "main:upstream-main")

    def merge(self, name, files=None):
        """`files` settle the conflicts, or are edits by hand."""
        self.fetch_upstream()
        self.clone.git("-c", "alias.try=!git merge -q --no-ff --no-commit $1; true #", "try", name)
        return self.clone.commit(f"Merge {name}", files)

    def fork(self, *arguments, expect=0):
        return fork(self.overlay, *arguments, expect=expect)

    def adopt(self, tag, *more, expect=0):
        where = ("--branch", "acme", "--upstream", self.upstream.url, "--tag", tag)
        return self.fork("adopt", self.clone.path, *where, *more, expect=expect)

    def branch(self, name="acme", repo=None, expect=0):
        repo = repo or self.clone
        return self.fork("branch", name, "--repo", repo.path, "--json", expect=expect).json

    def export(self, branch="acme", *more, expect=0):
        arguments = ("export", self.clone.path, "--branch", branch, "--json", *more)
        return self.fork(*arguments, expect=expect).json

    def series(self):
        lines = (self.overlay / "series").read_text().splitlines()
        return [line[5:].removesuffix(".patch") for line in lines if not line.startswith("#")]

    def patch(self, number):
        return next(self.overlay.glob(f"patches/{number:04d}-*")).read_text()

    def tree(self, name):
        return self.clone.git("rev-parse", f"{name}^{{tree}}")

    def edit_patch(self, number, old, new):
        file = next(self.overlay.glob(f"patches/{number:04d}-*"))
        file.write_text(file.read_text().replace(old, new))


def on_branch(clone, *commands):
    """Each is a git command line, or a message and files to commit."""
    clone.git("switch", "-q", "acme")
    for command in commands:
        clone.commit(*command) if isinstance(command, tuple) else clone.git(*shlex.split(command))
    clone.git("switch", "-q", "--detach")
    return clone.git("rev-parse", "acme")


def changes(exported):
    return [row["change"] for row in exported["patches"]]
