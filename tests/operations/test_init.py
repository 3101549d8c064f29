import codecs
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.repo import contents, write_files
from tests.support.story import source

BASE_IMAGE = Path(__file__).parents[2] / "tools/base_image.py"


@pytest.fixture
def started(story):
    story.folder.mkdir()
    story.fork("init", story.upstream.path, "v1")
    return story


def test_with_an_empty_series_every_command_works(started, tmp_path):
    started.upstream.commit("Release", tag="v2")
    for command in (
        "check",
        "status",
        "releases",
        "refresh",
        "bump v2",
        "retire",
        "ledger",
        "check",
    ):
        started.fork(*command.split())
    for command in ("apply", "revert"):
        started.fork(command, started.upstream.path)
    for command in ("checkout", "export"):
        started.fork(command, tmp_path / "work")
    assert "ARG BASE_TAG=v2" in started.read("Dockerfile")


def test_nothing_is_replaced(story):
    theirs = {"Dockerfile": b"FROM theirs\n", "FORK.md": b"Ours\n", ".gitattributes": b"* text\r\n"}
    write_files(story.folder, theirs)
    story.fork("init", story.upstream.path, "v1")
    after = contents(story.folder)
    assert (after["Dockerfile"], after["FORK.md"]) == (theirs["Dockerfile"], theirs["FORK.md"])
    assert after[".gitattributes"] == b"* text\r\n/patches/** -text\r\n/ledger/** -text\r\n"
    story.fork("check")
    assert "already exists" in story.fork("init", story.upstream.path, "v1", expect=2).err
    assert contents(story.folder) == after


def test_a_wrong_tag_or_upstream_leaves_nothing_behind(story):
    story.folder.mkdir()
    story.fork("init", story.upstream.path, "v9", expect=2)
    story.fork("init", "file:///no/such/repository", "v1", expect=3)
    assert list(story.folder.iterdir()) == []


def test_the_commented_gate_is_valid(started):
    head, _, example = started.read("fork.yaml").partition("# image:")
    write_files(started.folder, {"fork.yaml": f"{head}image:" + example.replace("\n# ", "\n")})
    assert "gate " in started.fork("check").out


@pytest.mark.docker
def test_the_dockerfile_applies_exactly_the_series(started, tmp_path):
    def docker(*arguments):
        return subprocess.run(["docker", *arguments], capture_output=True, text=True)

    name = f"forkgate-test-{uuid.uuid4().hex[:12]}"
    base = subprocess.check_output([sys.executable, BASE_IMAGE], text=True).split()[-1]
    write_files(
        tmp_path / "base", {"Dockerfile": f"FROM {base}\nCOPY a.py /app/\n", "a.py": source("a")}
    )
    one = started.upstream.commit("One", {"a.py": source("a", l5="one = 1")})
    two = started.upstream.commit("Two", {"a.py": source("a", l5="one = 1", l25="two = 2")})
    patches = {
        "patches/1": started.upstream.patch(one),
        "patches/2": started.upstream.git_bytes("diff", "--no-prefix", two, one),
    }
    series = codecs.BOM_UTF8 + b"# ours\r\n1\r\n# retiring: gone\r\n\r\n2\t-p0 -R # why"
    write_files(started.folder, patches | {"series": series})
    build = ("build", "--force-rm", "--build-arg", f"BASE_IMAGE={name}", "-t", name, started.folder)
    try:
        assert docker("build", "-t", f"{name}:v1", tmp_path / "base").returncode == 0
        assert docker(*build).returncode == 0
        read = docker(
            "run", "--rm", name, "python3", "-c", "print(open('/app/a.py').read(), end='')"
        )
        assert read.stdout == source("a", l5="one = 1", l25="two = 2")
        docker("rmi", name)
        write_files(started.folder, {"series": "2 -p0\n1\n"})
        failed = docker(*build)
        assert "FAILED" in failed.stdout + failed.stderr
        assert failed.returncode != 0
    finally:
        docker("rmi", name, f"{name}:v1")
