"""Whether an image holds the pin, judged on real git. A dictionary is the image's /app."""

import pytest

from fork.context import Context
from fork.gate.images.release_files import read_release
from fork.gate.plan.builds import plan_gate
from tests.support.cli import write_overlay
from tests.support.repo import Repo, write_files

RELEASES = {
    "v1": {"app/main.py": "1", "app/util.py": "1", "app/_version.py": "1", "app/old.py": "old"},
    "v2": {"app/main.py": "2", "app/_version.py": "2"},
    "v3": {"app/main.py": "3", "app/_version.py": "3", "docs/news.txt": "3"}
    | {f"app/assets/{number}.ts": "3" for number in range(400)},
    "v4": {"app/plugin.py": "4"},
    "v5": {"app/old.py": None},
    "v6": {"app/test_main.py": "6", "app/tests/check.py": "6", "app/main.pyi": "6"},
    "v7": {"app/util.py": "7"},
}


@pytest.fixture(scope="module")
def releases(tmp_path_factory, sealed_session):
    repo = Repo(tmp_path_factory.mktemp("releases"))
    for tag, files in RELEASES.items():
        repo.commit(tag, files, tag=tag)
    return repo


def image_of(tag):
    """As a wheel is: with no tests, docs, stubs or front-end sources, and a stamped version."""
    files = {}
    for each in list(RELEASES)[: list(RELEASES).index(tag) + 1]:
        files |= RELEASES[each]
    kept = {p: text for p, text in files.items() if text and p.endswith(".py") and "test" not in p}
    return {path: text.encode() for path, text in kept.items()} | {"app/_version.py": b"stamped"}


def reading(folder, url, pin, image, installed=(("./", "/app"),)):
    settings = {"name": "app", "args": {"TAG": "{tag}"}, "installed": dict(installed)}
    write_overlay(folder, url, pin, image=settings, gate={"runtime": "docker"})
    write_files(folder, {"Dockerfile": "ARG TAG\nFROM base:$TAG\n"})
    spec = plan_gate(Context(folder)).plan.arms["candidate"].spec
    return read_release(spec.release_files, image.get, ())


@pytest.mark.parametrize(
    ("pin", "base", "wrong"),
    [
        ("v3", "v2", {"app/main.py": "is as v2 has it"}),
        ("v3", "v1", {"app/main.py": "is as v1 has it"}),
        ("v1", "v2", {"app/main.py": "is as v2 has it"}),
        ("v4", "v3", {"app/plugin.py": "is missing, as in v3"}),
        ("v5", "v4", {"app/old.py": "is left from v4"}),
    ],
)
def test_another_release_is_given_away(releases, tmp_path, pin, base, wrong):
    assert reading(tmp_path, releases.url, pin, image_of(base)).wrong == wrong


@pytest.mark.parametrize("pin", RELEASES)
def test_what_an_image_rightly_lacks_or_generates_is_no_alarm(releases, tmp_path, pin):
    wrong, doubt = reading(tmp_path, releases.path, pin, image_of(pin))
    before = {"v5": "v4", "v6": "v5"}.get(pin)
    assert wrong == {}
    assert (f"tells it from {before}" if before else "version of app/_version.py, which") in doubt


def test_a_file_left_over_from_an_upgrade_in_place_is_no_alarm(releases, tmp_path):
    image = image_of("v7") | {"app/old.py": b"old", "app/_version.py": b"3"}
    assert reading(tmp_path, releases.path, "v7", image) == ({}, None)


def test_a_build_from_near_the_pin_is_given_away_among_many_files_that_are_right(tmp_path):
    repo, images = Repo(tmp_path / "upstream"), {}
    files = dict.fromkeys([f"app/{number}.py" for number in range(200)], "1")
    repo.commit("v1", files, tag="v1")
    files = dict.fromkeys(files, "2")
    for name, change, tag in [
        ("before", {"app/99.py": "a hole"}, None),
        ("pin", {"app/99.py": "closed"}, "v2"),
        ("after", {"app/98.py": "unreleased"}, None),
    ]:
        files |= change
        commit = repo.commit(name, files, tag=tag)
        images[name] = commit[:12], {path: text.encode() for path, text in files.items()}
    assert reading(tmp_path / "fork", repo.url, "v2", images["pin"][1]) == ({}, None)
    for name, path in (("before", "app/99.py"), ("after", "app/98.py")):
        commit, image = images[name]
        wrong = reading(tmp_path / "fork", repo.url, "v2", image).wrong
        assert wrong == {path: f"is as upstream's commit {commit} has it"}


def test_a_pin_without_a_version_is_compared_with_the_tags_around_it(releases, tmp_path):
    clone = Repo(tmp_path / "clone")
    clone.git("fetch", "-q", str(releases.path), "v2:refs/tags/buster", "v3:refs/tags/trixie")
    found = reading(tmp_path / "fork", clone.path, "trixie", image_of("v2"))
    assert found.wrong == {"app/main.py": "is as buster has it"}


def test_a_clone_with_no_other_release_is_a_doubt(releases, tmp_path):
    releases.git("clone", "-q", "--depth=1", "--branch=v3", releases.url, str(tmp_path / "clone"))
    assert "shallow" in reading(tmp_path / "fork", tmp_path / "clone", "v3", image_of("v2")).doubt


@pytest.mark.parametrize(
    ("pin", "installed", "said"),
    [
        ("v3", {}, "`image.installed` names none"),
        ("v3", {"typo/": "/app"}, "`image.installed` names none"),
        ("v3", {"docs/": "/docs"}, "tells it from v2"),
        ("v1", {"app/": "/elsewhere"}, "none of upstream's files"),
    ],
)
def test_what_cannot_be_checked_is_a_doubt(releases, tmp_path, pin, installed, said):
    assert said in reading(tmp_path, releases.path, pin, {}, installed).doubt
