"""forkgate as users get it: installed outside the checkout, with nothing of it on the path."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.repo import Repo, contents
from tests.support.story import source

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.mark.libraries
def test_an_installed_copy_runs_a_bump(story, tmp_path):
    project = Repo(tmp_path / "project")
    shutil.copytree(ROOT / "fork", project.path / "fork", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, project.path)
    project.commit("The project")
    for name, origin in {"dist": project.path, "git": f"git+{project.url}"}.items():
        subprocess.run([*PIP, "wheel", *OFFLINE, "-w", tmp_path / name, origin], check=True)
    assert contents(tmp_path / "dist") == contents(tmp_path / "git")
    shutil.rmtree(project.path)

    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    install = ["--python", home / "bin/python", "install", "--no-compile", *OFFLINE]
    subprocess.run([*PIP, *install, *(tmp_path / "dist").iterdir()], check=True)
    # The libraries come from our environment. Its link to the checkout is a .pth, and does not.
    [packages] = home.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    fix = story.fix("unused", {"a.py": source("a", l5="fixed = True")})
    story.upstream.git("tag", "v2")
    story.folder.mkdir()
    for arguments in (["init", story.upstream.url, "v1"], ["add", fix], ["bump", "v2"]):
        subprocess.run([home / "bin/fork", *arguments], cwd=story.folder, check=True)
    assert "# retiring: 0001-fix-for-unused.patch" in story.read("series")
    assert "ARG BASE_TAG=v2" in story.read("Dockerfile")
