"""A local remote in GitHub's place, with its pull requests, and a person's clone of it."""

import json
import os
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.actions.act import act
from tests.support.repo import Repo, write_files

# A local push hands its environment on to the hook. A person's push has no HUB.
_GUARD = """#!/bin/sh
[ -n "$HUB" ] || exit 0
grep -q 'gh auth git-credential' "$GITHUB_WORKSPACE/.git/config" && [ -n "$GH_TOKEN" ] || exit 1
case $GRANTS in *contents=write*) ;; *) exit 1 ;; esac
while read -r old new ref; do
    [ ! -e "$HUB/protected" ] || [ "$ref" != refs/heads/main ] || exit 1
    [ -z "$(git rev-list "$new" --not --all -- .github/workflows)" ] || exit 1
done
"""


class Hub:
    def __init__(self, folder, fork_command):
        self.folder, self.origin = folder, folder / "origin.git"
        self.remote = Repo(self.origin, "--bare")
        self.remote.git("config", "uploadpack.allowAnySHA1InWant", "true")
        self.person = Repo(folder / "person")
        self.person.git("remote", "add", "origin", str(self.origin))
        self.settings = {"vars": {}, "secrets": {}}
        self.runs = 0
        self.env = {"HUB": folder, "PATH": f"{folder}/bin:{os.environ['PATH']}"}
        self.env |= {"FORK_CACHE_DIR": "", "DOCKER_CONFIG": folder / "docker"}
        gh = [sys.executable, "-S", str(Path(__file__).with_name("github") / "gh.py")]
        scripts = {
            "origin.git/hooks/pre-receive": _GUARD,
            "bin/node": "#!/bin/sh\n",  # act starts it for each job, and no stand-in needs it
            "bin/gh": f'#!/bin/sh\nexec {shlex.join(gh)} "$@"\n',
            "bin/fork": f'#!/bin/sh\nexec {shlex.join(fork_command)} "$@"\n',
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
        """`options`: `inputs`, `sha`, and `job` to run only that and what it needs."""
        sha = options.get("sha") or self.tip(branch)
        self.runs += 1
        github = {"SHA_REF": sha, "GITHUB_REF": f"refs/heads/{branch}", "GITHUB_RUN_ID": self.runs}
        github |= {"GITHUB_REPOSITORY": "test/fork", "GITHUB_SERVER_URL": "http://127.0.0.1:9"}
        run = act(
            self.read(sha, f".github/workflows/{file}"),
            self.folder / f"run-{self.runs}",
            event,
            env=self.env,
            github=github,
            inputs=options.get("inputs", {}),
            settings=self.settings,
            job=options.get("job"),
        )
        assert run.failed == fails, run.log
        return run

    def run_dispatched(self, **options):
        with self.changing() as state:
            file, branch = state["dispatches"].pop(0)
        return self.run(file, branch=branch, **options)

    def run_on_pull_request(self, file, branch, **options):
        """On a test merge of the branch into main."""
        tree = self.remote.git("merge-tree", "--write-tree", "main", branch)
        merge = self.remote.git("commit-tree", "-m", "Merge", "-p", "main", "-p", branch, tree)
        return self.run(file, "pull_request", branch, sha=merge, **options)
