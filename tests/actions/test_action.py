"""action.yml's own steps, and the files that `init` writes around it."""

import json
import os
import re
import shutil
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import pytest
import yaml

from fork.operations.init.workflows import PINNED, installed_from, workflow_files
from tests.actions.private_server import private_server
from tests.actions.protocol import read_outputs
from tests.gate.engine import Registry
from tests.support.cli import fork
from tests.support.repo import Repo, contents, write_files

ROOT = Path(__file__).parents[2]
ECHO = """#!/bin/sh
[ "$1" != --version ] || exec echo forkgate 0
printf '<%s>' "$@"
echo && exit 4
"""
TELL = """#!/bin/sh -e
[ "$1" != --version ] || exec echo forkgate 0
test -e "$DOCKER_CONFIG/cli-plugins/x"
echo "the index is $INDEX"
exec >"$HUB/seen"
echo "$DOCKER_CONFIG"
jq -c . "$DOCKER_CONFIG/config.json"
env | grep -e s3cret -e ^INDEX=
"""


def run_action(hub, inputs, *, fails=False):
    outputs = {"OUTPUTS": "${{ steps.fork.outputs.exit-code }} ${{ steps.fork.outputs.history }}"}
    steps = [
        {"uses": PINNED["checkout"].split()[0], "with": {"persist-credentials": False}},
        {"id": "fork", "uses": "./tool", "with": inputs},
        {"env": outputs, "run": 'echo "outputs: $OUTPUTS"'},
        {"run": 'echo "logins left: $(ls "$RUNNER_TEMP/forkgate" | grep -c docker)"'},
    ]
    job = {"runs-on": "ubuntu-latest", "permissions": {"contents": "read"}, "steps": steps}
    workflow = yaml.safe_dump({True: ["workflow_dispatch"], "jobs": {"job": job}})
    action = (ROOT / "action.yml").read_text()
    hub.push("Use it", {".github/workflows/own.yml": workflow, "tool/action.yml": action})
    return hub.run("own.yml", fails=fails).log


def test_arguments_arrive_as_they_were_given(hub):
    write_files(hub.folder, {"bin/fork": ECHO})
    inputs = {"command": "drop --reason 'a $b'\n*", "arguments": "$(id) 'x\n\n-n\n"}
    log = run_action(hub, inputs | {"directory": "my fork", "accept": "1 4"})
    assert "<-C><my fork><drop><--reason><a $b><*><$(id) 'x><-n>" in log
    assert "outputs: 4" in log and "cached as forkgate-mirror-" in log
    run_action(hub, inputs | {"accept": "14"}, fails=True)


@pytest.mark.docker
def test_secrets_reach_the_command_and_leave_the_runner_as_it_was(hub, tmp_path):
    with Registry.running(tmp_path / "registry") as registry:
        own = json.dumps({"credsStore": "own", "auths": {registry.host: {}, "other.test": {}}})
        files = {"docker/config.json": own, "docker/cli-plugins/x": "", "bin/fork": TELL}
        write_files(hub.folder, files)
        key = '{\n  "key": "s3cret"\n}'
        inputs = {"registry": registry.host, "registry-user": "me", "registry-token": key}
        inputs |= {"variables": "\ufeffINDEX=a=b $(id)\r\n\r\n# why\r\nhome=/nowhere"}
        log = run_action(hub, {"command": "build"} | inputs)
    folder, seen, *variables = (hub.folder / "seen").read_text().splitlines()
    login = {"auth": b64encode(f"me:{key}".encode()).decode()}
    assert json.loads(seen) == {
        "auths": {
            "other.test": {},
            registry.host: login,
        },
        "credHelpers": {"other.test": "own"},
    }
    assert variables == ["INDEX=a=b $(id)"] and "the index is ***" in log
    assert "logins left: 0" in log and "/forkgate/docker-" in folder
    assert (hub.folder / "docker/config.json").read_text() == own
    assert "NAME=value" in run_action(hub, {"command": "build", "variables": "{"}, fails=True)


def test_without_a_source_it_says_what_to_fill_in(hub):
    write_files(hub.folder, {"bin/fork": "#!/bin/sh\necho another program\n"})
    assert "fill in 'source'" in run_action(hub, {"command": "check"}, fails=True)


def test_a_git_token_goes_to_its_own_server_only(hub, upstream):
    fix = upstream.commit("Fix", {"a": "1\n"}, tag="v1")
    with private_server(upstream, "t0ken") as server:
        inputs = {"command": f"contains {fix} v1 --upstream {server}/.git", "git-token": "t0ken"}
        assert "outputs: 3" in run_action(hub, inputs | {"accept": "3"})
        log = run_action(hub, inputs | {"git-server": server})
    assert "outputs: 0 ancestor" in log and "cached as" not in log


def test_it_installs_the_forkgate_beside_it(hub, upstream):
    fix = upstream.commit("Fix", {"a": "1\n"}, tag="v1")
    tool = hub.person.path / "tool"
    shutil.copytree(ROOT / "fork", tool / "fork", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tool)
    write_files(hub.folder, {"bin/fork": "#!/bin/sh\nexit 9\n"})
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    # No index: the libraries are lent by this environment. For pip, 0 turns these off.
    hub.env |= {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_DEPS": "1"}
    hub.env["PIP_NO_COMPILE"] = "0"
    hub.env |= {"PIP_IGNORE_INSTALLED": "1", "PYTHONPATH": os.pathsep.join(libraries)}
    command = f"contains {fix} v1 --upstream {upstream.url}"
    assert "outputs: 0 ancestor" in run_action(hub, {"command": command, "python": sys.executable})


def test_our_own_files_are_what_the_templates_give():
    files = workflow_files("", is_home=True)
    for path, (data, _) in files.items():
        assert (ROOT / path).read_bytes() == data, "run tools/write-workflows"
    ours = "".join(file.read_text() for file in ROOT.glob(".github/workflows/*.yml"))
    assert len(set(re.findall(r"actions/checkout@\S+", ours))) == 1


def test_who_may_write_and_what_starts_a_promotion():
    files = {Path(path).stem: yaml.safe_load(made[0]) for path, made in workflow_files("").items()}
    assert list(files["fork-promote"][True]) == ["workflow_dispatch"]
    del files["action"]
    for workflow in files.values():
        assert workflow["permissions"] == {}
        for job in workflow["jobs"].values():
            commands = [step.get("with", {}).get("command", "") for step in job["steps"]]
            if any(
                re.match(r"build|gate(?! --join| --list-arms)|bump.*--gate", text)
                for text in commands
            ):
                assert job["permissions"] == {"contents": "read"}
            if "outputs" in job:  # GitHub drops one that holds any line of a secret, such as `{`
                assert set(re.findall(r"secrets\.(\w+)", str(job))) == {"FORK_GIT_TOKEN"}


def test_init_puts_one_set_of_workflows_at_the_top_and_replaces_none(upstream, tmp_path):
    upstream.commit("Start", {"a": "1\n"}, tag="v1")
    top = Repo(tmp_path / "top").path
    write_files(top, {".github/workflows/fork-check.yml": "mine", "a/x": "", "b/x": "", "c/x": ""})
    first = fork(top / "a", "init", upstream.path, "v1", "--json").json
    assert first["left_alone"] == ["../.github/workflows/fork-check.yml"]
    before = contents(top / ".github")
    assert "no workflows" not in fork(top / "b", "init", upstream.path, "v1").text
    assert contents(top / ".github") == before and len(before) == 5
    assert before["workflows/fork-check.yml"] == b"mine" and not (top / "a/.github").exists()

    shutil.rmtree(top / ".github")
    write_files(top, {".github/workflows/fork-a-watch.yml": "env:\r\n  FORK_OVERLAY: a\r\n"})
    assert "wrote no workflows" in fork(top / "c", "init", upstream.path, "v1").text
    assert len(contents(top / ".github")) == 1


def test_each_overlay_has_a_branch_of_its_own(tmp_path):
    paths = [".", "a/b", "a-b", "A b", "lts", "é"]
    write_files(tmp_path, {f"{path}/fork.yaml": "damaged" for path in paths})
    listed = fork(tmp_path, "overlays", "--json").json["overlays"]
    branches = {each["path"]: each["bump_branch"] for each in listed}
    assert len(set(branches.values())) == len(paths)
    assert (branches["."], branches["lts"]) == ("forkgate/bump", "forkgate/bump-lts")
    for arguments in (["--one", branches["a/b"]], ["--one=main", "./a/b/"]):
        [chosen] = fork(tmp_path, "overlays", "--json", *arguments).json["overlays"]
        assert (chosen["path"], chosen["bump_branch"]) == ("a/b", branches["a/b"])
    assert "name its folder" in fork(tmp_path, "overlays", "--one=main", expect=2).err
    assert "is no overlay" in fork(tmp_path, "overlays", "a", expect=2).err
    refused = fork(tmp_path, "overlays", "--one", branches["lts"], "a/b", expect=2)
    assert "is the branch of lts" in refused.err

    copied = "version: 1\nupstream: {url: ../up, tag: v1}\nbranch: acme/v1\n"
    write_files(tmp_path, {"lts/fork.yaml": copied, "a/b/fork.yaml": copied})
    assert "several overlays have" in fork(tmp_path, "overlays", "lts").text
    assert fork(tmp_path, "overlays", "lts", "--json").json["overlays"][0]["branch"] is None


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
    action, _ = workflow_files(installed_from())[".github/actions/forkgate/action.yml"]
    assert yaml.safe_load(action)["inputs"]["source"]["default"] == source
    assert (b"FILL IN" in action) == (not source)


@pytest.mark.parametrize(("arms", "jobs"), [(0, 0), (3, 3), (256, 256), (257, 129), (1000, 250)])
def test_the_matrix_holds_every_arm_in_at_most_256_jobs(hub, arms, jobs):
    if not shutil.which("jq"):
        pytest.skip("the workflows need jq")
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
    assert " ".join(matrix).split() == names
