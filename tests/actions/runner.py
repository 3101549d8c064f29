"""Runs a workflow's jobs and shell steps here, one after another, each job in a fresh checkout.

The actions of GitHub's own that we use are played by a few lines each.
"""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.actions.expressions import expand, holds, whole
from tests.actions.protocol import read_outputs


@dataclass
class Run:
    hub: object
    github: dict
    inputs: dict
    folder: Path
    jobs: dict = field(default_factory=dict)  # the `needs` context
    log: str = ""

    @property
    def results(self):
        return {name: job["result"] for name, job in self.jobs.items()}

    @property
    def failed(self):
        return "failure" in self.results.values()

    def play(self, workflow, before_job):
        for name, job in workflow["jobs"].items():
            before_job(name)
            needs = [job["needs"]] if isinstance(job.get("needs"), str) else job.get("needs", [])
            contexts = {"github": self.github, "inputs": self.inputs, **self.hub.settings}
            contexts["needs"] = {need: self.jobs[need] for need in needs}
            ready = all(self.jobs[need]["result"] == "success" for need in needs)
            self.jobs[name] = {"result": "skipped"}
            if not holds(job.get("if"), contexts, succeeding=ready):
                continue
            ends = [
                Job(self, job, contexts | leg).play(workflow.get("env", {}))
                for leg in _legs(job, contexts)
            ]
            self.jobs[name] = min(ends, key=lambda end: end["result"] == "success")


def _legs(job, contexts):
    if "strategy" not in job:
        return [{}]
    [(key, values)] = job["strategy"]["matrix"].items()
    values = whole(values, contexts)
    assert 1 <= len(values) <= 256, "GitHub refuses this matrix"
    return [{"matrix": {key: v}, "strategy": {"job-index": n}} for n, v in enumerate(values)]


class Job:
    def __init__(self, run, job, contexts):
        self.run, self.job, self.hub = run, job, run.hub
        machine = Path(tempfile.mkdtemp(dir=run.folder))
        self.workspace, self.temp = machine / "work", machine / "temp"
        self.workspace.mkdir()
        self.temp.mkdir()
        token = " ".join(f"{scope}={level}" for scope, level in job["permissions"].items())
        github = contexts["github"] | {"token": token}
        self.contexts = contexts | {"github": github, "runner": {"temp": str(self.temp)}}
        self.caches = {}

    def play(self, workflow_env):
        env = _expanded(workflow_env | self.job.get("env", {}), self.contexts)
        succeeded, contexts = self._steps(self.job["steps"], self.contexts | {"env": env})
        for key, path in self.caches.items():
            if succeeded and not (self.hub.caches / key).exists():
                shutil.copytree(path, self.hub.caches / key)
        outputs = _expanded(self.job.get("outputs", {}), contexts)
        return {"result": "success" if succeeded else "failure", "outputs": outputs}

    def _steps(self, steps, contexts):
        succeeding, contexts = True, contexts | {"steps": {}}
        for step in steps:
            result = {"outcome": "skipped"}
            if holds(step.get("if"), contexts, succeeding=succeeding):
                env = contexts["env"] | _expanded(step.get("env", {}), contexts)
                succeeded, outputs = self._step(step, contexts | {"env": env})
                result = {"outcome": "success" if succeeded else "failure", "outputs": outputs}
                succeeding &= succeeded
            contexts["steps"][step.get("id")] = result
        return succeeding, contexts

    def _step(self, step, contexts):
        if "run" in step:
            return self._shell(step, contexts["env"])
        given = _expanded(step.get("with", {}), contexts)
        if step["uses"].startswith("./"):
            return self._composite(self.workspace / step["uses"], given, contexts)
        name = step["uses"].removeprefix("actions/").partition("@")[0].replace("-", "_")
        return getattr(self, f"_{name}")(given), {}

    def _shell(self, step, env):
        assert "${{" not in step["run"], "no text is spliced into a shell line"
        files = Path(tempfile.mkdtemp(dir=self.temp))
        (files / "output").touch()
        github = {f"GITHUB_{name.upper()}": value for name, value in self.run.github.items()}
        github |= {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": self.workspace}
        github |= {"GITHUB_OUTPUT": files / "output", "GITHUB_STEP_SUMMARY": files / "summary"}
        done = subprocess.run(
            ["bash", "-eo" if "shell" in step else "+o", "pipefail", "-ec", step["run"]],
            cwd=self.workspace,
            env=os.environ | self.hub.env | github | {"RUNNER_TEMP": self.temp} | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.run.log += f"--- {step.get('name')}: exit {done.returncode}\n{done.stdout}"
        return done.returncode == 0, read_outputs((files / "output").read_text())

    def _composite(self, folder, given, contexts):
        action = yaml.safe_load((folder / "action.yml").read_text())
        assert given.keys() <= action["inputs"].keys()
        inputs = {name: spec.get("default") for name, spec in action["inputs"].items()} | given
        env = contexts["env"] | {"GITHUB_ACTION_PATH": str(folder)}
        inside = {"inputs": inputs, "env": env, "runner": contexts["runner"]}
        succeeded, inside = self._steps(action["runs"]["steps"], inside)
        return succeeded, {n: expand(o["value"], inside) for n, o in action["outputs"].items()}

    def _checkout(self, given):
        assert given["persist-credentials"] == "false"
        wanted = given.get("ref") or self.run.github["sha"]
        whole_history = given.get("fetch-depth") == "0"
        fetch = ["+refs/heads/*:refs/remotes/origin/*"] if whole_history else ["--depth=1"]
        for command in (
            ["init", "-q", "--template="],
            ["remote", "add", "origin", self.hub.origin.as_uri()],
            ["fetch", "-q", "--no-tags", "origin", wanted, *fetch],
            ["checkout", "-q", "--detach", "FETCH_HEAD"],
        ):
            subprocess.run(["git", *command], cwd=self.workspace, check=True, capture_output=True)
        return True

    def _cache(self, given):
        assert "write" not in self.contexts["github"]["token"], "a cache may have been poisoned"
        self.caches[given["key"]] = given["path"]
        for entry in sorted(self.hub.caches.glob(given["restore-keys"] + "*"))[-1:]:
            shutil.copytree(entry, given["path"], dirs_exist_ok=True)
        return True

    def _upload_artifact(self, given):
        path = self.workspace / given["path"]
        found = path.iterdir() if path.is_dir() else Path("/").glob(str(path.relative_to("/")))
        files = list(found)
        for file in files:
            (self.run.folder / "artifacts" / given["name"]).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, self.run.folder / "artifacts" / given["name"])
        return bool(files) or given.get("if-no-files-found") != "error"

    def _download_artifact(self, given):
        artifacts = list(self.run.folder.glob(f"artifacts/{given.get('name') or given['pattern']}"))
        for artifact in artifacts:
            shutil.copytree(artifact, self.workspace / given["path"], dirs_exist_ok=True)
        return bool(artifacts) or "pattern" in given


def _expanded(values, contexts):
    return {name: expand(value, contexts) for name, value in values.items()}
