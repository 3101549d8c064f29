"""A small upstream and its fork, for tests of the commands that move patches about."""

from tests.support.cli import fork, write_overlay
from tests.support.repo import write_files


def source(name, **changed):
    """Thirty distinct lines; `l5="text"` replaces line 5, and None removes it."""
    lines = (changed.get(f"l{n}", f"{name}_value_{n} = compute({n})") for n in range(1, 31))
    return "".join(f"{line}\n" for line in lines if line is not None)


class Story:
    """Upstream starts with a.py, b.py and c.py at the tag v1."""

    def __init__(self, upstream, folder):
        self.upstream, self.folder = upstream, folder
        self.start = upstream.commit("Start", {f"{n}.py": source(n) for n in "abc"}, tag="v1")
        self.patches = {}
        self._tip = self.start

    def carry(self, name, files, refs=None):
        """A patch on top of the series so far. Its commit is on a branch that is never released."""
        self.upstream.git("checkout", "-q", "-B", "pending", self._tip)
        self._tip = self.upstream.commit(f"Change for {name}", files)
        self.upstream.git("checkout", "-q", "main")
        self.patches[name] = self.upstream.patch(self._tip), refs or self._tip
        return self._tip

    def fix(self, name, files):
        """A commit on main, which the fork backports."""
        commit = self.upstream.commit(f"Fix for {name}", files)
        self.patches[name] = self.upstream.patch(commit), commit
        return commit

    def write(self, files=None, **config):
        write_overlay(self.folder, self.upstream.path, "v1", self.patches, **config)
        write_files(self.folder, files or {})

    def fork(self, *arguments, expect=0):
        return fork(self.folder, *arguments, expect=expect)

    def read(self, path):
        return (self.folder / path).read_bytes().decode()

    def rows(self, *arguments, expect=0):
        patches = self.fork(*arguments, "--json", expect=expect).json["patches"]
        return {row["name"]: row for row in patches}

    def events(self):
        return self.fork("ledger", "--json").json["events"]

    def patched(self, tag, path):
        """What the series makes of one of upstream's files."""
        tree = self.folder.parent / f"tree-{len(list(self.folder.parent.iterdir()))}"
        self.upstream.git("worktree", "add", "-q", "--detach", str(tree), tag)
        self.fork("apply", tree)
        return (tree / path).read_text()
