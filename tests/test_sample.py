"""The sample upstream has the history and the bugs that the demo and FORK.md say it has."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fork.gate.http.endpoint import Endpoint
from fork.gate.probes.kinds import prepare
from fork.gate.probes.protocol import Target
from fork.overlay.config.file import ConfigFile
from tests.support.cli import fork

ROOT = Path(__file__).parents[1]
PROBES = {p.name: p for p in ConfigFile((ROOT / "fork.yaml").read_bytes()).config.gate.probes}
RELEASES = """\
v0.1.0 84405ba0eaa9da82b39f8f1c86ef212db7100f49
v0.2.0 93df0874c1a7daebb505ef11c3b4077e90ef5c06
v0.3.0 9ac4eb6bd46e4e91626de2a0a83c1422e0593008
"""
CRASH = "must have same reduction dim"


def generate(path, **env):
    command = [sys.executable, ROOT / "tools/sample-upstream", path]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "upstream.git"
    assert generate(path).stdout == RELEASES
    return path


@pytest.fixture
def parrot(sample, tmp_path):
    """Starts a release, with some of the overlay's patches."""
    with contextlib.ExitStack() as servers:

        def start(tag, *patches):
            tree = tmp_path / "-".join([tag, *patches])
            subprocess.run(["git", "clone", "-q", "-b", tag, sample, tree], check=True)
            for number in patches:
                [patch] = ROOT.glob(f"patches/{number}-*")
                subprocess.run(["git", "apply", patch], cwd=tree, check=True)
            server = subprocess.Popen(
                [sys.executable, "-m", "parrot", "--port", "0"],
                cwd=tree,
                env=os.environ | {"DRAFT_TOKENS": "4"},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            servers.enter_context(server)
            servers.callback(server.kill)
            server.greeting = server.stdout.readline()
            return server

        yield start


def failed_rounds(server, name):
    endpoint = Endpoint("127.0.0.1", int(server.greeting.split()[-1]))
    target = Target(endpoint, None, lambda: server.poll() is None)
    return prepare(PROBES[name], ROOT).send(target, PROBES[name].repeat).failed_rounds


def test_commit_ids_ignore_the_users_settings(tmp_path):
    (tmp_path / "gitconfig").write_text(
        "[core]\nautocrlf = true\n[i18n]\ncommitEncoding = latin1\n"
    )
    settings = {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"), "GIT_DEFAULT_HASH": "sha256"}
    for _ in ("made", "replaced"):
        assert generate(tmp_path / "é x", TZ="Asia/Tokyo", **settings).stdout == RELEASES


def test_a_folder_that_is_not_the_sample_is_left_alone(tmp_path):
    (tmp_path / "mine").touch()
    assert "is not the sample upstream" in generate(tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("patch", "at_second", "at_third"),
    [
        ("0001", "absent", "ancestor"),
        ("0002", "cherry-picked", "ancestor"),
        ("0003", "reverted", "relanded"),
    ],
)
def test_each_fix_takes_another_way_into_a_release(sample, tmp_path, patch, at_second, at_third):
    lines = (ROOT / "upstream.map").read_text().splitlines()
    [commit] = (line.split()[1] for line in lines if line.startswith(patch))
    for tag, history in {"v0.1.0": "absent", "v0.2.0": at_second, "v0.3.0": at_third}.items():
        ran = fork(tmp_path, "contains", commit, tag, "--upstream", sample, "--json", expect=None)
        assert ran.json["history"] == history


def test_the_crash_moves_from_the_boot_to_the_first_request(parrot):
    first, second = parrot("v0.1.0"), parrot("v0.2.0")
    assert first.greeting == ""
    assert failed_rounds(second, "first-decode") > 0
    for server in (first, second):
        assert CRASH in server.stderr.read()
        assert server.wait() == 1


@pytest.mark.parametrize(
    ("build", "failures"),
    [
        (["v0.1.0", "0001"], [0, 5, 4]),
        (["v0.1.0", "0001", "0002", "0003"], [0, 0, 0]),
        (["v0.2.0", "0001"], [0, 0, 4]),
        (["v0.3.0"], [0, 0, 0]),
    ],
)
def test_the_overlays_probes_see_each_bug_where_it_is(parrot, build, failures):
    server = parrot(*build)
    assert [failed_rounds(server, name) for name in PROBES] == failures
