"""An upstream with one bug, and a fork at v1.0.0 that has backported its fix."""

import pytest

from tests.history.story import BUGGY, GUARD, SOURCE, change
from tests.support.cli import fork, write_overlay

PATCH = "0001-refuse-empty-bodies.patch"


class Fork:
    def __init__(self, upstream, folder):
        self.upstream, self.folder = upstream, folder
        files = {SOURCE: BUGGY, "server/util.py": "LIMIT = 1\n", "CHANGES.rst": "Changes\n"}
        upstream.commit("Start", files, tag="v1.0.0")
        self.fix = change(upstream, "Refuse empty bodies (#12)", GUARD)

    def carry(self, refs=None, *, tag="v1.0.0", url=None, more=None, **config):
        patches = {PATCH: (self.upstream.patch(self.fix), refs or self.fix), **(more or {})}
        write_overlay(self.folder, url or self.upstream.path, tag, patches, **config)

    def start(self, tag="v1.0.0", **config):
        write_overlay(self.folder, self.upstream.path, tag, **config)

    def change(self, message, *edits, **options):
        return change(self.upstream, message, *edits, **options)

    def run(self, *arguments, expect=0):
        return fork(self.folder, *arguments, expect=expect)

    def findings(self, *options):
        """Each as its kind and commit. Checks that the exit code goes with them."""
        ran = self.run("audit", "--json", *options, expect=None)
        assert ran.json["unknown"] == []
        assert ran.code == any(each["patch"] for each in ran.json["findings"])
        return [(each["kind"], each["commit"]) for each in ran.json["findings"]]

    def read(self, path):
        return (self.folder / path).read_text()


@pytest.fixture
def ours(upstream, tmp_path):
    return Fork(upstream, tmp_path / "overlay")
