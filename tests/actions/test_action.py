"""action.yml's own steps, and the files that `init` writes around it."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import yaml

from fork.operations.init.workflows import installed_from, workflow_files
from tests.actions.protocol import read_commands, read_outputs
from tests.support.cli import fork
from tests.support.repo import Repo, write_files

ROOT = Path(__file__).parents[2]
ECHO = """#!/bin/sh
[ "$1" != --version ] || exec echo forkgate 0
printf '<%s>' "$@"
exit 4
"""


def run_action(hub, inputs, *, fails=False):
    """Returns the run; the job's outputs are those of the action."""
    outputs = {name: f"${{{{ steps.fork.outputs.{name} }}}}" for name in ("exit-code", "history")}
    steps = [
        {"uses": "actions/checkout@v7", "with": {"persist-credentials": False}},
        {"id": "fork", "uses": "./tool", "with": inputs},
    ]
    job = {"permissions": {"contents": "read"}, "outputs": outputs, "steps": steps}
    workflow = yaml.safe_dump({True: ["workflow_dispatch"], "jobs": {"job": job}})
    action = (ROOT / "action.yml").read_text()
    hub.push("Use it", {".github/workflows/own.yml": workflow, "tool/action.yml": action})
    return hub.run("own.yml", fails=fails)


def test_arguments_arrive_as_they_were_given(hub):
    write_files(hub.folder, {"bin/fork": ECHO})
    inputs = {"command": "drop --reason 'a $b'\n*", "arguments": "$(id) 'x\n\n-n\n"}
    run = run_action(hub, inputs | {"directory": "my fork", "accept": "1 4"})
    assert "<-C><my fork><drop><--reason><a $b><*><$(id) 'x><-n>" in run.log
    assert run.jobs["job"]["outputs"]["exit-code"] == "4"
    run_action(hub, inputs | {"accept": "14"}, fails=True)


def test_a_registry_token_reaches_only_the_login(hub):
    tell = '#!/bin/sh\n[ "$1" != --version ] || exec echo forkgate 0\nenv | grep -c s3cret\n'
    docker = '#!/bin/sh\necho "docker $* <$(cat)>"\n'
    write_files(hub.folder, {"bin/fork": tell, "bin/docker": docker})
    (hub.folder / "bin/docker").chmod(0o755)
    login = {"registry": "r.example.com", "registry-user": "me", "registry-token": "s3cret"}
    assert run_action(hub, {"command": "build"} | login, fails=True).log.splitlines()[-3:] == [
        "docker login --username me --password-stdin r.example.com <s3cret>",
        "0",
        "docker logout r.example.com <>",
    ]


def test_without_a_source_it_says_what_to_fill_in(hub):
    write_files(hub.folder, {"bin/fork": "#!/bin/sh\necho another program\n"})
    [(level, _, message)] = read_commands(run_action(hub, {"command": "check"}, fails=True).log)
    assert level == "error" and "fill in 'source'" in message


def test_it_installs_the_forkgate_beside_it(hub, upstream):
    fix = upstream.commit("Fix", {"a": "1\n"}, tag="v1")
    tool = hub.person.path / "tool"
    shutil.copytree(ROOT / "fork", tool / "fork", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tool)
    write_files(hub.folder, {"bin/fork": "#!/bin/sh\nexit 9\n"})
    # No index: the libraries are lent by this environment. For pip, 0 turns isolation off.
    hub.env |= {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_DEPS": "1"}
    hub.env |= {"PIP_IGNORE_INSTALLED": "1", "PYTHONPATH": sysconfig.get_path("purelib")}
    command = f"contains {fix} v1 --upstream {upstream.url}"
    run = run_action(hub, {"command": command, "python": sys.executable})
    assert run.jobs["job"]["outputs"] == {"exit-code": "0", "history": "ancestor"}
    assert list(hub.caches.glob("forkgate-mirror-*/mirrors/upstream-*.git"))


def test_our_own_files_are_what_the_templates_give():
    files = workflow_files("", "", is_home=True)
    for path, (data, _) in files.items():
        assert (ROOT / path).read_bytes() == data, "run tools/write-workflows"
    ours = "".join(file.read_text() for file in ROOT.glob(".github/workflows/*.yml"))
    assert len(set(re.findall(r"actions/checkout@\S+", ours))) == 1


def test_who_may_write_and_what_starts_a_promotion():
    files = {
        Path(path).stem: yaml.safe_load(made[0]) for path, made in workflow_files("", "").items()
    }
    assert list(files["fork-promote"][True]) == ["workflow_dispatch"]
    del files["action"]
    for workflow in files.values():
        assert workflow["permissions"] == {}
        for job in workflow["jobs"].values():
            commands = [step.get("with", {}).get("command", "") for step in job["steps"]]
            if any(re.match(r"build|gate(?! --join)|bump.*--gate", text) for text in commands):
                assert job["permissions"] == {"contents": "read"}


def test_init_puts_workflows_at_the_top_and_replaces_none(upstream, tmp_path):
    upstream.commit("Start", {"a": "1\n"}, tag="v1")
    top = Repo(tmp_path / "top").path
    write_files(top, {".github/workflows/fork-one-check.yml": "mine", "one/x": "", "two/x": ""})
    first = fork(top / "one", "init", upstream.path, "v1", "--json").json
    assert first["left_alone"] == ["../.github/workflows/fork-one-check.yml"]
    fork(top / "two", "init", upstream.path, "v1")
    assert (top / ".github/workflows/fork-one-check.yml").read_text() == "mine"
    assert len(list(top.glob(".github/workflows/*"))) == 8 and not (top / "one/.github").exists()


@pytest.mark.parametrize(
    ("url", "vcs", "source"),
    [
        ("https://me:pw@example.com/forkgate", True, "git+https://example.com/forkgate@abc123"),
        ("https://example.com/forkgate.whl", False, "https://example.com/forkgate.whl"),
        ("file:///home/me/forkgate", True, ""),
    ],
)
def test_the_action_installs_what_init_was_installed_from(tmp_path, monkeypatch, url, vcs, source):
    origin = {"url": url} | ({"vcs_info": {"vcs": "git", "commit_id": "abc123"}} if vcs else {})
    record = {"direct_url.json": json.dumps(origin), "METADATA": "Name: forkgate\n"}
    write_files(tmp_path / "forkgate-1.dist-info", record)
    monkeypatch.syspath_prepend(tmp_path)
    action, _ = workflow_files("", installed_from())[".github/actions/forkgate/action.yml"]
    assert yaml.safe_load(action)["inputs"]["source"]["default"] == source
    assert (b"FILL IN" in action) == (not source)


@pytest.mark.parametrize(("arms", "jobs"), [(0, 0), (3, 3), (256, 256), (257, 129), (1000, 250)])
def test_the_matrix_holds_every_arm_in_at_most_256_jobs(hub, arms, jobs):
    names = [f"arm-{n}" for n in range(arms)]
    listed = [{"name": name} for name in names]
    if arms:
        listed.append({"name": "timed", "runs_with": names[0]})
        names.insert(1, "timed")
    write_files(hub.folder, {"arms": json.dumps({"arms": listed})})
    plan = yaml.safe_load((ROOT / ".github/workflows/fork-gate.yml").read_text())["jobs"]["plan"]
    [script] = (step["run"] for step in plan["steps"] if step.get("id") == "matrix")
    env = os.environ | {"ARMS": "arms", "GITHUB_OUTPUT": "output"}
    subprocess.run(["bash", "-ec", script], cwd=hub.folder, env=env, check=True)
    matrix = json.loads(read_outputs((hub.folder / "output").read_text())["matrix"])
    assert len(matrix) == jobs
    assert [word for job in matrix for word in job["arguments"].split()] == [
        f"--arm={name}" for name in names
    ]
