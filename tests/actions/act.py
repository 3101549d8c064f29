"""Runs a workflow on act: offline, on this host, with github/ in place of GitHub's actions."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from fork.operations.init.workflows import PINNED
from tests.support.repo import write_files

STAND_INS = {
    (action := pinned.split()[0]): Path(__file__).with_name("github") / re.split("[/@]", action)[1]
    for pinned in PINNED.values()
}
OFFLINE = (
    *("--platform=ubuntu-latest=-self-hosted", "--container-daemon-socket=-"),
    *("--action-offline-mode", "--no-skip-checkout", "--no-cache-server"),
    *("--artifact-server-addr=127.0.0.1", "--cache-server-addr=127.0.0.1"),
    *(f"--local-repository={action}={folder}" for action, folder in STAND_INS.items()),
)
# act may drop the last output of a step that fails, so a copy of that is kept.
_BASH = """#!/bin/sh
output=$({bash} "$@" 2>&1)
code=$?
[ -z "$output" ] || printf '%s\\n' "$output"
[ $code = 0 ] || printf '%s\\n' "$output" >>"$FAILED_STEPS"
exit $code
"""


class Run:
    """`results` has each job that was not skipped."""

    def __init__(self, done, failed_steps):
        self.failed, self.results, self.log = done.returncode != 0, {}, ""
        for line in done.stdout.splitlines():
            entry = json.loads(line) if line.startswith("{") else {"msg": line}
            if not re.match(r"LocalRepositoryCache|  ⚙|  ✅|⭐", entry["msg"]):
                self.log += entry["msg"].rstrip("\n") + "\n"
            if entry.get("jobResult") not in (None, "skipped"):
                self.results[entry["jobID"]] = entry["jobResult"]
        self.log += failed_steps


def act(text, folder, event, *, env, github, inputs, settings, job=None):
    """`github` are the variables from which act fills that context."""
    if not all(map(shutil.which, ("act", "jq"))):
        pytest.skip("the workflows need act and jq")
    workflow = _with_what_act_lacks(text)
    assert event in workflow["on"]
    files = {
        "workflow.yml": yaml.safe_dump(workflow, sort_keys=False, width=1000),
        "event.json": json.dumps({"inputs": inputs}),
        "bin/bash": _BASH.format(bash=shutil.which("bash")),
        "failed-steps": "",
    }
    write_files(folder, files)
    (folder / "bin/bash").chmod(0o755)
    command = ["act", event, "--json", "--workflows=workflow.yml", "--eventpath=event.json"]
    command += [*OFFLINE, "--concurrent-jobs=1", *([f"--job={job}"] if job else [])]
    secrets = {"GITHUB_TOKEN": "the-run's-own"} | settings["secrets"]  # or act would ask `gh`
    for flag, values in (("env", github), ("var", settings["vars"]), ("secret", secrets)):
        command += (f"--{flag}={name}={value}" for name, value in values.items())
    own = dict.fromkeys(("XDG_CACHE_HOME", "XDG_CONFIG_HOME"), folder / "act")
    own |= {"ACT_DISABLE_VERSION_CHECK": "1", "ARTIFACTS": folder / "artifacts"}
    own |= {"GOGC": "off", "GOMAXPROCS": "1"}  # a run is short, and mostly waits
    own |= {"PATH": f"{folder}/bin:{env['PATH']}", "FAILED_STEPS": folder / "failed-steps"}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, cwd=folder, env=os.environ | env | own, text=True, **streams)
    return Run(done, (folder / "failed-steps").read_text())


def _with_what_act_lacks(text):
    """act enforces no permissions, so each job tells the stand-ins its own."""
    workflow = yaml.safe_load(text)
    workflow["on"] = workflow.pop(True)  # YAML reads `on` as true
    for name, job in workflow["jobs"].items():
        grants = " ".join(map("=".join, job.get("permissions", {}).items()))
        job["env"] = job.get("env", {}) | {"JOB": name, "GRANTS": grants}
        if "strategy" in job:
            job["strategy"]["max-parallel"] = 1  # the stand-ins share one file
        for step in job["steps"]:
            assert "${{" not in step.get("run", ""), "no text is spliced into a shell line"
            uses = step.get("uses", "./")
            assert uses.startswith("./") or uses in STAND_INS, "act would download it"
    return workflow
