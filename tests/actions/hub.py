"""A local remote in GitHub's place, with its pull requests, and a person's clone of it."""

import json
import os
import shlex
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import yaml

from tests.actions.runner import Run
from tests.support.cli import FORK
from tests.support.repo import Repo, write_files

# A local push hands its environment on to the hook. A person's push has no HUB.
_GUARD = """#!/bin/sh
[ -n "$HUB" ] || exit 0
[ -e "$RUNNER_TEMP/git-credentials" ] || exit 1
case $GH_TOKEN in *contents=write*) ;; *) exit 1 ;; esac
while read -r old new ref; do
    [ ! -e "$HUB/protected" ] || [ "$ref" != refs/heads/main ] || exit 1
done
"""


class Hub:
    def __init__(self, folder):
        self.folder, self.origin, self.caches = folder, folder / "origin.git", folder / "caches"
        self.remote = Repo(self.origin, "--bare")
        self.remote.git("config", "uploadpack.allowAnySHA1InWant", "true")
        self.person = Repo(folder / "person")
        self.person.git("remote", "add", "origin", str(self.origin))
        self.settings = {"vars": {}, "secrets": {}}
        self.env = {"HUB": folder, "PATH": f"{folder}/bin:{os.environ['PATH']}"}
        self.env["FORK_CACHE_DIR"] = ""
        gh = [sys.executable, "-S", str(Path(__file__).with_name("gh.py"))]
        scripts = {
            "origin.git/hooks/pre-receive": _GUARD,
            "bin/gh": f'#!/bin/sh\nexec {shlex.join(gh)} "$@"\n',
            "bin/fork": f'#!/bin/sh\nexec {shlex.join(FORK)} "$@"\n',
        }
        state = {"pulls": [], "dispatches": [], "statuses": {}, "refuse_pulls": False}
        state["issues"] = []
        write_files(folder, scripts | {"state.json": json.dumps(state)})
        for script in scripts:
            (folder / script).chmod(0o755)

    @property
    def state(self):
        return json.loads((self.folder / "state.json").read_text())

    @property
    def pulls(self):
        return self.state["pulls"]

    @contextmanager
    def changing(self):
        yield (state := self.state)
        (self.folder / "state.json").write_text(json.dumps(state))

    def tip(self, branch):
        return self.remote.git("rev-parse", branch)

    def read(self, branch, path):
        return self.remote.git("show", f"{branch}:{path}")

    def subjects(self, branch):
        return self.remote.git("log", "--reverse", "--format=%s", f"main..{branch}").splitlines()

    def switch(self, branch):
        self.person.git("fetch", "-q", "origin")
        self.person.git("checkout", "-q", "-B", branch, f"origin/{branch}")

    def push(self, message, files=None):
        commit = self.person.commit(message, files)
        self.person.git("push", "-q", "origin", "HEAD")
        return commit

    def close(self, number, *, merge=False):
        """A merge is a squash, which leaves the branch's commits out of main."""
        with self.changing() as state:
            pull = state["pulls"][number - 1]
            pull |= {"state": "MERGED" if merge else "CLOSED", "headRefOid": self.tip(pull["head"])}
        self.remote.git("update-ref", f"refs/pull/{number}/head", pull["headRefOid"])
        if merge:
            self.switch("main")
            self.person.git("merge", "-q", "--squash", pull["headRefOid"])
            self.push(pull["title"])

    def run(self, file, event="workflow_dispatch", branch="main", *, fails=False, **options):
        """`options`: `inputs`, `sha` for a run started earlier, and `before_job(name)`."""
        sha = options.get("sha") or self.tip(branch)
        workflow = yaml.safe_load(self.read(sha, f".github/workflows/{file}"))
        assert event in workflow[True]  # YAML reads `on` as true
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        github = {"event_name": event, "sha": sha, "ref": f"refs/heads/{branch}"}
        github |= {"ref_name": branch, "repository": "test/fork", "run_attempt": "1"}
        github |= {"server_url": "https://example.com", "run_id": folder.name}
        run = Run(self, github, options.get("inputs", {}), folder)
        run.play(workflow, options.get("before_job", lambda _: None))
        assert run.failed == fails, run.log
        return run

    def run_dispatched(self, **options):
        with self.changing() as state:
            [(file, branch)], state["dispatches"] = state["dispatches"], []
        return self.run(file, branch=branch, **options)

    def run_on_pull_request(self, file, branch, **options):
        """On a test merge of the branch into main."""
        tree = self.remote.git("merge-tree", "--write-tree", "main", branch)
        merge = self.remote.git("commit-tree", "-m", "Merge", "-p", "main", "-p", branch, tree)
        return self.run(file, "pull_request", branch, sha=merge, **options)
